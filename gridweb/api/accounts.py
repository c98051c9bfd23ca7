"""Tokens and sign-in links."""

import msgspec
from django.http import HttpResponse
from django.urls import path
from rest_framework.request import Request

from gridweb.accounts.address import address
from gridweb.api.base import Endpoint, body, reply
from gridweb.api.schema import documented
from gridweb.services import accounts


class NewToken(msgspec.Struct, forbid_unknown_fields=True):
    label: str
    days: int | None = None


class SignInLink(msgspec.Struct):
    url: str


class Tokens(Endpoint):
    @documented("list_tokens", list[accounts.TokenInfo])
    def get(self, request: Request) -> HttpResponse:
        """Your tokens; for a manager, everyone's."""
        return reply(accounts.list_tokens(self.caller))

    @documented("create_token", accounts.TokenInfo, NewToken, status=201)
    def post(self, request: Request) -> HttpResponse:
        """The token itself is shown this once."""
        wanted = body(request, NewToken)
        return reply(accounts.create_token(self.caller, wanted.label, wanted.days), 201)


class Token(Endpoint):
    @documented("revoke_token", status=204)
    def delete(self, request: Request, token: int) -> HttpResponse:
        accounts.revoke_token(self.caller, token)
        return HttpResponse(status=204)


class SignInLinks(Endpoint):
    @documented("create_sign_in_link", SignInLink, status=201)
    def post(self, request: Request) -> HttpResponse:
        """A link that signs a browser in as you, once, within 15 minutes."""
        return reply(SignInLink(address.browser_url + accounts.sign_in_path(self.caller)), 201)


urlpatterns = [
    path("tokens", Tokens.as_view()),
    path("tokens/<int:token>", Token.as_view()),
    path("sign-in-links", SignInLinks.as_view()),
]
