"""Signing in with a password, which is Gridweb's own or LDAP's, or through an OpenID Connect provider."""

import logging
import secrets
import time
from dataclasses import replace
from typing import NamedTuple

from django.contrib.auth.hashers import check_password, make_password
from django.db import transaction
from django.db.models import Q

from gridweb import slow_lane
from gridweb.accounts import credentials, throttle, ways
from gridweb.accounts.address import address
from gridweb.accounts.caller import Caller
from gridweb.accounts.credentials import USER_NAME, Kind
from gridweb.accounts.models import Password
from gridweb.language.errors import Denied, Invalid, NotFound
from gridweb.services.accounts import open_session
from gridweb.services.identity import local_user
from gridweb.services.permissions import require_manager

MIN_PASSWORD, MAX_PASSWORD = 12, 1024
RETURN_PATH = "/sign-in/oidc/return"
WRONG = "the name or the password is wrong"

log = logging.getLogger(__name__)


class Attempt(NamedTuple):
    """What the browser keeps while it is away at the provider."""

    state: str
    nonce: str
    verifier: str


def with_password(name: str, password: str) -> str:
    """Returns a session's secret."""
    slow_lane.enter("sign-in")
    offered, name = ways.configured(), " ".join(name.split())  # as LDAP reads it
    if not (offered.passwords or offered.ldap):
        raise Denied("this cluster takes no passwords")
    # Beyond ASCII, LDAP takes many spellings for one name, and each would have tries of its own.
    if not (USER_NAME.fullmatch(name) and name.isascii() and _is_typed(password)):
        raise Denied(WRONG)
    throttle.count_try(name)
    session = offered.passwords and _with_own_password(name, password)
    if not session and offered.ldap:
        from gridweb.accounts import ldap

        if account := ldap.account_for(offered.ldap, name, password):
            session = open_session(_mapped(account, offered.ldap.rule), "ldap")
    if not session:
        raise Denied(WRONG)
    throttle.forgive(name)
    return session


def _with_own_password(name: str, password: str) -> str | None:
    stored = Password.objects.filter(owner=name).first()
    if check_password(password, stored.hashed if stored else "!") and stored:  # "!" takes as long as a hash does
        with transaction.atomic():  # it may have been changed or revoked meanwhile
            if Password.objects.filter(owner=name, hashed=stored.hashed).exists():
                return open_session(stored.caller, "password")
    return None


def set_password(caller: Caller, name: str, password: str, own_session: str = "") -> None:
    """The caller's own, or for a manager anyone's. It signs in no more strongly than the caller is signed in now."""
    slow_lane.enter("sign-in")
    owner = caller
    if name != caller.name:
        require_manager(caller)
        owner = replace(caller, account=local_user(name).account)
    if not ways.configured().passwords:
        raise Denied("this cluster keeps no passwords")
    if not (len(password) >= MIN_PASSWORD and _is_typed(password)):
        raise Invalid(f"a password has {MIN_PASSWORD} to {MAX_PASSWORD} characters, on one line", "password")
    hashed = make_password(password)
    with transaction.atomic():
        credentials.check_enabled(owner.name)
        _drop_password(owner.name, own_session)
        Password.objects.create(hashed=hashed, created_at=time.time(), **credentials.standing(owner))
        throttle.forgive(owner.name)
    log.info("%s has set the password of %s", caller, owner.name)


def remove_password(caller: Caller, name: str, own_session: str = "") -> None:
    if name != caller.name:
        require_manager(caller)
    with transaction.atomic():
        if not (USER_NAME.fullmatch(name) and _drop_password(name, own_session)):
            raise NotFound(f'"{name}" has no password')


def _drop_password(name: str, own_session: str) -> bool:
    """And the sessions that it has opened."""
    credentials.end(Q(kind=Kind.SESSION, owner=name, label="password"), sparing=own_session)
    return bool(Password.objects.filter(owner=name).delete()[0])


def _is_typed(password: str) -> bool:
    return 0 < len(password) <= MAX_PASSWORD and password.isprintable()


def leave_for_provider() -> tuple[str, Attempt]:
    """Where to send the browser."""
    provider, attempt = _provider(), Attempt(*(secrets.token_urlsafe(32) for _ in Attempt._fields))
    from gridweb.accounts import oidc

    return oidc.authorization_url(provider, address.browser_url + RETURN_PATH, *attempt), attempt


def return_from_provider(attempt: Attempt | None, state: str, code: str) -> str:
    """Returns a session's secret."""
    provider = _provider()
    if not (attempt and secrets.compare_digest(attempt.state.encode(), state.encode())):
        raise Denied(f"this sign-in has expired, or did not begin in this browser at {address.browser_url}")
    if not code:
        raise Denied("the provider has not signed you in")
    from gridweb.accounts import oidc

    account = oidc.account_for(provider, address.browser_url + RETURN_PATH, code, attempt.nonce, attempt.verifier)
    return open_session(_mapped(account, provider.rule), "oidc")


def _provider() -> ways.Oidc:
    slow_lane.enter("sign-in")
    if not (provider := ways.configured().oidc):
        raise NotFound("this cluster has no single sign-on")
    return provider


def _mapped(account: str, rule: ways.Rule) -> Caller:
    caller = local_user(account)
    if caller.account.uid < max(rule.min_uid, 1):
        raise Denied(f'"{account}" is a system account, which nobody signs in to this way')
    return caller
