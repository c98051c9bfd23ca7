"""Signing in, and API tokens."""

import time

import msgspec
from django.db import transaction
from django.db.models import Q

from gridweb.accounts import credentials
from gridweb.accounts.caller import Caller
from gridweb.accounts.credentials import Kind
from gridweb.accounts.models import Credential
from gridweb.language.errors import Denied, Invalid, NotFound
from gridweb.services.permissions import is_manager

DAY = 86400
LINK_SECONDS = 15 * 60
SESSION_SECONDS = 14 * DAY
MAX_LABEL, MAX_DAYS = 100, 3650


class TokenInfo(msgspec.Struct):
    id: int
    label: str
    owner: str
    created_at: float
    expires_at: float | None
    token: str | None = None  # only when it is made


def sign_in_path(caller: Caller) -> str:
    """The path of a link that signs a browser in as the caller, once."""
    return f"/sign-in/{credentials.issue(Kind.LINK, caller, LINK_SECONDS)[1]}"


def sign_in(secret: str) -> str:
    """Exchange a link's secret for a session's."""
    with transaction.atomic():
        if link := credentials.redeem(secret, Kind.LINK):
            return credentials.issue(Kind.SESSION, link.caller, SESSION_SECONDS)[1]
    raise Denied("this sign-in link has been used, or has expired")


def signed_in(session: str) -> Caller | None:
    found = credentials.find(session, Kind.SESSION)
    return found.caller if found else None


def sign_out(session: str) -> None:
    credentials.redeem(session, Kind.SESSION)


def create_token(caller: Caller, label: str, days: int | None = None) -> TokenInfo:
    if not (0 < len(label) <= MAX_LABEL and label.isprintable()):
        raise Invalid(f"a token's label is 1 to {MAX_LABEL} characters on one line", "label")
    if days is not None and not 0 < days <= MAX_DAYS:
        raise Invalid(f"a token lasts 1 to {MAX_DAYS} days, or for ever", "days")
    return _describe(*credentials.issue(Kind.TOKEN, caller, days and days * DAY, label))


def list_tokens(caller: Caller) -> list[TokenInfo]:
    """The caller's own; for a manager, everyone's."""
    live = Q(expires_at=None) | Q(expires_at__gt=time.time())
    return [_describe(token) for token in Credential.objects.filter(_within_reach(caller), live).order_by("id")]


def revoke_token(caller: Caller, token_id: int) -> None:
    with transaction.atomic():
        if not Credential.objects.filter(_within_reach(caller), id=token_id).delete()[0]:
            raise NotFound(f"you have no token {token_id}")


def _within_reach(caller: Caller) -> Q:
    return Q(kind=Kind.TOKEN) if is_manager(caller) else Q(kind=Kind.TOKEN, owner=caller.name)


def _describe(token: Credential, secret: str | None = None) -> TokenInfo:
    return TokenInfo(token.id, token.label, token.owner, token.created_at, token.expires_at, secret)
