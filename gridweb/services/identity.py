"""Who sent a request to the API or to a q-command. It comes from the kernel or a credential, never from the body."""

import time
from dataclasses import replace
from functools import lru_cache

from django.http import HttpRequest
from msgspec import structs

from gridweb.accounts import credentials
from gridweb.accounts.address import server_host
from gridweb.accounts.caller import Caller
from gridweb.accounts.credentials import Agent, Kind
from gridweb.cluster.current import current
from gridweb.language.errors import Denied, Invalid, Refusal
from gridweb_agent.accounts import account_named, account_of
from gridweb_agent.wire import VOUCH_HEADER, Account, decode

PEER_UID = "gridweb.peer_uid"  # set by the server for the local socket; a header cannot make this key
VOUCH_KEY = f"HTTP_{VOUCH_HEADER.upper().replace('-', '_')}"
ACCOUNT_SECONDS = 2  # for which the name service's answer is reused


class Unauthenticated(Refusal):
    code = "unauthenticated"


def identify(request: HttpRequest) -> Caller | Agent:
    if "HTTP_AUTHORIZATION" in request.META:
        found = credentials.find(request.META["HTTP_AUTHORIZATION"].partition(" ")[2].strip(), Kind.TOKEN, Kind.HOST)
        if found is None:
            raise Unauthenticated("this token is unknown, has expired or was revoked")
        if found.kind == Kind.TOKEN:
            return found.caller
        agent = Agent(found.host, found.owner or None, found.unproven)
        if VOUCH_KEY not in request.META:
            return agent
        return _admitted(agent.vouch(_named_by_host(request.META[VOUCH_KEY])))
    if PEER_UID in request.META:
        return _admitted(local_caller(request.META[PEER_UID]))
    raise Unauthenticated('send "Authorization: Bearer TOKEN"; `gridweb token` makes a token')


def _named_by_host(header: str) -> Account:
    try:
        return decode(header, Account)
    except ValueError as error:
        raise Invalid(f"{VOUCH_HEADER} is not an account: {error}") from None


def _admitted(caller: Caller) -> Caller:
    name = current().user_map(caller.host).user_of(caller.name)
    credentials.check_enabled(name)
    return caller if name == caller.name else replace(caller, account=structs.replace(caller.account, name=name))


def identify_user(request: HttpRequest) -> Caller:
    caller = identify(request)
    if not isinstance(caller, Caller):
        raise Denied("a host's credential is not a user's")
    return caller


def local_user(name: str) -> Caller:
    """One of the Unix accounts that the server's host knows."""
    try:
        return _admitted(Caller(account_named(name), server_host()))
    except (KeyError, ValueError):
        raise Denied(f'there is no Unix account "{name}" on {server_host()}') from None


def local_caller(uid: int) -> Caller:
    return _local_caller(uid, time.monotonic() // ACCOUNT_SECONDS)


@lru_cache(maxsize=256)
def _local_caller(uid: int, _period: float) -> Caller:
    try:
        return Caller(account_of(uid), server_host())
    except KeyError:
        raise Denied(f"denied: the user id {uid} has no account") from None
