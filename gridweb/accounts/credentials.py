"""Making and recognising credentials."""

import hashlib
import re
import secrets
import time
from dataclasses import dataclass
from functools import lru_cache

from django.db import transaction
from django.db.models import Q

from gridweb import wake
from gridweb.accounts.caller import Caller
from gridweb.accounts.models import Credential
from gridweb.database import sql
from gridweb.language.errors import Denied
from gridweb_agent.wire import Account, encode

Kind = Credential.Kind
FIELDS = [field.attname for field in Credential._meta.fields]
COLUMNS = sql.quoted(FIELDS)
USER_NAME = re.compile(r"[^\x00-\x1f\x7f\ud800-\udfff]{1,255}")


@dataclass(frozen=True, slots=True)
class Agent:
    """A joined host, calling with its own credential."""

    host: str
    only_user: str | None
    unproven: bool = False

    def vouch(self, account: Account) -> Caller:
        if account.uid == 0 or account.name == "root":
            raise Denied(f'denied: host "{self.host}" cannot vouch for root; use an ordinary account or a token')
        if not USER_NAME.fullmatch(account.name):
            raise Denied(f"denied: {account.name[:80]!a} is not a user's name")
        if self.only_user not in (None, account.name):
            raise Denied(f'denied: the agent on "{self.host}" vouches only for "{self.only_user}"')
        return Caller(account, self.host, vouched=True, unproven=self.unproven)


def issue(kind: Kind, caller: Caller, lifetime: float | None, label: str = "") -> tuple[Credential, str]:
    """A credential exactly as strong as the caller, and its secret."""
    with transaction.atomic():
        check_enabled(caller.name)
        return _create(lifetime, kind=kind, label=label, **standing(caller))


def standing(caller: Caller) -> dict[str, object]:
    """The fields of a proof that stands for this caller."""
    origin = {"host": caller.host, "vouched": caller.vouched, "unproven": caller.unproven}
    return {"owner": caller.name, "account": encode(caller.account).decode(), **origin}


def check_enabled(user: str) -> None:
    if sql.select("SELECT 1 FROM accounts_disableduser WHERE name = %s", [user]):
        raise Denied(f'denied: a manager has disabled the account "{user}"')


def end(chosen: Q, sparing: str = "") -> int:
    """Open pages and waiting requests look at their credential again. Returns how many have ended."""
    with transaction.atomic():
        wake.on_commit(wake.CREDENTIALS)
        return Credential.objects.filter(chosen).exclude(digest=_digest(sparing)).delete()[0]


def issue_to_host(agent: Agent) -> str:
    with transaction.atomic():
        revoke_host(agent.host)
        return _create(None, kind=Kind.HOST, owner=agent.only_user or "", host=agent.host, unproven=agent.unproven)[1]


def revoke_host(host: str) -> None:
    Credential.objects.filter(kind=Kind.HOST, host=host).delete()


def find(secret: str, *kinds: Kind) -> Credential | None:
    for row in sql.select(f"SELECT {COLUMNS} FROM accounts_credential WHERE digest = %s", [_digest(secret)]):
        found = _instance(row)
        if found.kind in kinds and (found.expires_at is None or found.expires_at > time.time()):
            return found
    return None


@lru_cache(maxsize=4096)
def _instance(row: tuple[object, ...]) -> Credential:
    """Shared between requests, so never to be changed."""
    return Credential.from_db(None, FIELDS, row)


def redeem(secret: str, kind: Kind) -> Credential | None:
    """Find a credential and end it."""
    with transaction.atomic():
        if found := find(secret, kind):
            Credential.objects.filter(pk=found.pk).delete()
        return found


def _create(lifetime: float | None, **fields: object) -> tuple[Credential, str]:
    secret, now = f"gw_{secrets.token_urlsafe(32)}", time.time()
    with transaction.atomic():
        Credential.objects.filter(expires_at__lt=now).delete()
        expires_at = None if lifetime is None else now + lifetime
        made = Credential.objects.create(digest=_digest(secret), created_at=now, expires_at=expires_at, **fields)
    return made, secret


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
