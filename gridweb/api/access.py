"""Who I am, passwords, and shutting users and hosts out."""

from typing import Annotated, Literal

import msgspec
from django.http import HttpResponse
from django.urls import path
from msgspec import Meta
from rest_framework.request import Request

from gridweb.api.base import Endpoint, body, reply
from gridweb.api.schema import documented
from gridweb.services import access, accounts, sign_in


class NewPassword(msgspec.Struct, forbid_unknown_fields=True):
    password: Annotated[str | None, Meta(description="Null removes it.")]
    user: Annotated[str | None, Meta(description="Managers only: someone other than you.")] = None


class UserChange(msgspec.Struct, forbid_unknown_fields=True):
    action: Literal["disable", "enable"]
    user: str


class Revocation(msgspec.Struct, forbid_unknown_fields=True):
    host: str


class Done(msgspec.Struct):
    pass


class Me(Endpoint):
    @documented("who_am_i", accounts.Identity)
    def get(self, request: Request) -> HttpResponse:
        """Who the server takes you for, and the role that you have with this credential."""
        return reply(accounts.who_am_i(self.caller))


class Passwords(Endpoint):
    @documented("set_password", Done, NewPassword)
    def post(self, request: Request) -> HttpResponse:
        """Set or remove a password for the dashboard. The sessions that the old one opened end."""
        wanted = body(request, NewPassword)
        user = self.caller.name if wanted.user is None else wanted.user
        if wanted.password is None:
            sign_in.remove_password(self.caller, user)
        else:
            sign_in.set_password(self.caller, user, wanted.password)
        return reply(Done())


class DisabledUsers(Endpoint):
    @documented("list_disabled_users", list[access.Disabled])
    def get(self, request: Request) -> HttpResponse:
        """Managers only."""
        return reply(access.disabled_users(self.caller))


class UserActions(Endpoint):
    @documented("act_on_user", Done, UserChange)
    def post(self, request: Request) -> HttpResponse:
        """Managers only. Disabling ends the user's sessions, tokens and password, and leaves their jobs alone."""
        wanted = body(request, UserChange)
        (access.disable_user if wanted.action == "disable" else access.enable_user)(self.caller, wanted.user)
        return reply(Done())


class HostCredentials(Endpoint):
    @documented("list_host_credentials", list[access.HostCredential])
    def get(self, request: Request) -> HttpResponse:
        """Managers only: the hosts that have joined."""
        return reply(access.host_credentials(self.caller))


class Revocations(Endpoint):
    @documented("revoke_host", Done, Revocation)
    def post(self, request: Request) -> HttpResponse:
        """Managers only: end a host's credential, all that was made on its word, and join tokens that fit it."""
        access.revoke_host(self.caller, body(request, Revocation).host)
        return reply(Done())


urlpatterns = [
    path("me", Me.as_view()),
    path("passwords", Passwords.as_view()),
    path("users/disabled", DisabledUsers.as_view()),
    path("users/actions", UserActions.as_view()),
    path("host-credentials", HostCredentials.as_view()),
    path("host-credentials/revoke", Revocations.as_view()),
]
