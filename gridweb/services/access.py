"""Shutting a user or a host out. All of it is for managers."""

import logging
import os
import time

import msgspec
from django.db import transaction
from django.db.models import Q

from gridweb import wake
from gridweb.accounts import credentials
from gridweb.accounts.caller import Caller
from gridweb.accounts.credentials import USER_NAME, Kind
from gridweb.accounts.models import Credential, DisabledUser, Password
from gridweb.dispatch import hosts
from gridweb.language.errors import Conflict, Invalid, NotFound
from gridweb.language.hostnames import parse_host
from gridweb.services.identity import local_caller
from gridweb.services.permissions import require_manager

log = logging.getLogger(__name__)


class Disabled(msgspec.Struct):
    name: str
    by: str
    since: float


class HostCredential(msgspec.Struct):
    host: str
    only_user: str | None  # its agent has no root
    joined_at: float


def disabled_users(caller: Caller) -> list[Disabled]:
    require_manager(caller)
    return [Disabled(*row) for row in DisabledUser.objects.order_by("name").values_list(*Disabled.__struct_fields__)]


def disable_user(caller: Caller, name: str) -> None:
    """Ends their sessions, links, tokens and password, and refuses their commands. Their jobs are left alone."""
    require_manager(caller)
    _check_name(name)
    if name == caller.name:
        raise Conflict("you cannot disable your own account")
    if name == local_caller(os.geteuid()).name:
        raise Conflict(f'the server runs as "{name}", so that account cannot be disabled')
    with transaction.atomic():
        DisabledUser.objects.get_or_create(name=name, defaults={"by": str(caller), "since": time.time()})
        Password.objects.filter(owner=name).delete()
        credentials.end(Q(owner=name) & ~Q(kind=Kind.HOST))
    log.warning("%s has disabled the account %s", caller, name)


def enable_user(caller: Caller, name: str) -> None:
    require_manager(caller)
    _check_name(name)
    with transaction.atomic():
        if not DisabledUser.objects.filter(name=name).delete()[0]:
            raise NotFound(f'the account "{name}" is not disabled')
    log.warning("%s has enabled the account %s", caller, name)


def _check_name(name: str) -> None:
    if not USER_NAME.fullmatch(name):
        raise Invalid(f"{name[:80]!a} is not a user's name", "name")


def host_credentials(caller: Caller) -> list[HostCredential]:
    require_manager(caller)
    found = Credential.objects.filter(kind=Kind.HOST).order_by("host")
    return [HostCredential(each.host, each.owner or None, each.created_at) for each in found]


def revoke_host(caller: Caller, name: str) -> None:
    """Also ends all that was made on that host's word, and each join token with which it could come back."""
    require_manager(caller)
    host = parse_host(name)
    on_its_word = Q(host=host, vouched=True)
    with transaction.atomic():
        passwords, _ = Password.objects.filter(on_its_word).delete()
        if not credentials.end(on_its_word | Q(kind=Kind.HOST, host=host)) + passwords:
            raise NotFound(f'the host "{host}" has no credential')
        credentials.end(Q(kind=Kind.JOIN, label__in=("", host)))
        hosts.shut_out(host)
        wake.on_commit(wake.host(host), wake.CLUSTER)
    log.warning("%s has revoked the credential of the host %s", caller, host)
