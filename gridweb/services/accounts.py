"""Who I am, my sessions, and my API tokens."""

import logging
import time
from typing import Annotated, Literal

import msgspec
from django.db import transaction
from django.db.models import Q
from msgspec import Meta

from gridweb.accounts import credentials
from gridweb.accounts.caller import Caller
from gridweb.accounts.credentials import Kind
from gridweb.accounts.models import Credential, Password
from gridweb.language.errors import Denied, Invalid, NotFound
from gridweb.services.permissions import is_manager, is_operator

DAY = 86400
LINK_SECONDS = 15 * 60
SESSION_SECONDS = 14 * DAY
MAX_LABEL, MAX_DAYS = 100, 3650

log = logging.getLogger(__name__)


class Identity(msgspec.Struct):
    name: str
    role: Literal["user", "operator", "manager"]
    uid: int
    group: str
    groups: list[str]
    host: Annotated[str, Meta(description="Where the call, or its credential, comes from.")]
    vouched: Annotated[bool, Meta(description="By that host's agent. A role then counts only on an admin host.")]
    has_password: bool


class TokenInfo(msgspec.Struct):
    id: int
    label: str
    owner: str
    created_at: float
    expires_at: float | None
    token: str | None = None  # only when it is made


def who_am_i(caller: Caller) -> Identity:
    account = caller.account
    return Identity(
        name=account.name,
        role="manager" if is_manager(caller) else "operator" if is_operator(caller) else "user",
        uid=account.uid,
        group=account.group,
        groups=account.groups,
        host=caller.host,
        vouched=caller.vouched,
        has_password=Password.objects.filter(owner=caller.name).exists(),
    )


def sign_in_path(caller: Caller) -> str:
    """The path of a link that signs a browser in as the caller, once."""
    return f"/sign-in/{credentials.issue(Kind.LINK, caller, LINK_SECONDS)[1]}"


def sign_in(secret: str) -> str:
    """Exchange a link's secret for a session's."""
    with transaction.atomic():
        if link := credentials.redeem(secret, Kind.LINK):
            return open_session(link.caller, "link")
    raise Denied("this sign-in link has been used, or has expired")


def open_session(caller: Caller, way: Literal["link", "password", "ldap", "oidc"]) -> str:
    log.info("%s has signed in by %s", caller, way)
    return credentials.issue(Kind.SESSION, caller, SESSION_SECONDS, way)[1]


def signed_in(session: str) -> Caller | None:
    found = credentials.find(session, Kind.SESSION)
    return found.caller if found else None


def sign_out(session: str) -> None:
    if found := credentials.find(session, Kind.SESSION):
        credentials.end(Q(id=found.id))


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
    if not credentials.end(_within_reach(caller) & Q(id=token_id)):
        raise NotFound(f"you have no token {token_id}")


def _within_reach(caller: Caller) -> Q:
    return Q(kind=Kind.TOKEN) if is_manager(caller) else Q(kind=Kind.TOKEN, owner=caller.name)


def _describe(token: Credential, secret: str | None = None) -> TokenInfo:
    return TokenInfo(token.id, token.label, token.owner, token.created_at, token.expires_at, secret)
