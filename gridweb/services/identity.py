"""Who sent a request to the API or to a q-command. It comes from the kernel or a credential, never from the body."""

import socket
import time
from dataclasses import replace
from functools import lru_cache

from django.http import HttpRequest
from msgspec import structs

from gridweb.accounts import credentials
from gridweb.accounts.caller import Caller
from gridweb.accounts.credentials import Agent, Kind
from gridweb.cluster.current import current
from gridweb.language.errors import Denied, Refusal
from gridweb.language.hostnames import host_key
from gridweb_agent.accounts import account_of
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
        return _mapped(agent.vouch(decode(request.META[VOUCH_KEY], Account)))
    if PEER_UID in request.META:
        return _mapped(local_caller(request.META[PEER_UID]))
    raise Unauthenticated('send "Authorization: Bearer TOKEN"; `gridweb token` makes a token')


def _mapped(caller: Caller) -> Caller:
    name = current().user_map(caller.host).user_of(caller.name)
    return caller if name == caller.name else replace(caller, account=structs.replace(caller.account, name=name))


def identify_user(request: HttpRequest) -> Caller:
    caller = identify(request)
    if not isinstance(caller, Caller):
        raise Denied("a host's credential is not a user's")
    return caller


def local_caller(uid: int) -> Caller:
    return _local_caller(uid, time.monotonic() // ACCOUNT_SECONDS)


@lru_cache(maxsize=256)
def _local_caller(uid: int, _period: float) -> Caller:
    try:
        return Caller(account_of(uid), host_key(socket.gethostname()))
    except KeyError:
        raise Denied(f"denied: the user id {uid} has no account") from None
