"""Making and recognising credentials."""

import hashlib
import secrets
import time
from dataclasses import dataclass

from django.db import transaction

from gridweb.accounts.caller import Caller
from gridweb.accounts.models import Credential
from gridweb.database import sql
from gridweb.language.errors import Denied
from gridweb_agent.wire import Account, encode

Kind = Credential.Kind
FIELDS = [field.attname for field in Credential._meta.fields]
COLUMNS = sql.quoted(FIELDS)


@dataclass(frozen=True, slots=True)
class Agent:
    """A joined host, calling with its own credential."""

    host: str
    only_user: str | None
    unproven: bool = False

    def vouch(self, account: Account) -> Caller:
        if account.uid == 0 or account.name == "root":
            raise Denied(f'denied: host "{self.host}" cannot vouch for root; use an ordinary account or a token')
        if self.only_user not in (None, account.name):
            raise Denied(f'denied: the agent on "{self.host}" vouches only for "{self.only_user}"')
        return Caller(account, self.host, vouched=True, unproven=self.unproven)


def issue(kind: Kind, caller: Caller, lifetime: float | None, label: str = "") -> tuple[Credential, str]:
    """A credential exactly as strong as the caller, and its secret."""
    standing = {"host": caller.host, "vouched": caller.vouched, "unproven": caller.unproven}
    account = encode(caller.account).decode()
    return _create(lifetime, kind=kind, label=label, owner=caller.name, account=account, **standing)


def issue_to_host(agent: Agent) -> str:
    with transaction.atomic():
        revoke_host(agent.host)
        return _create(None, kind=Kind.HOST, owner=agent.only_user or "", host=agent.host, unproven=agent.unproven)[1]


def revoke_host(host: str) -> None:
    Credential.objects.filter(kind=Kind.HOST, host=host).delete()


def find(secret: str, *kinds: Kind) -> Credential | None:
    for row in sql.select(f"SELECT {COLUMNS} FROM accounts_credential WHERE digest = %s", [_digest(secret)]):
        found = Credential.from_db(None, FIELDS, row)
        if found.kind in kinds and (found.expires_at is None or found.expires_at > time.time()):
            return found
    return None


def redeem(secret: str, kind: Kind) -> Credential | None:
    """Find a credential and end it."""
    with transaction.atomic():
        if found := find(secret, kind):
            found.delete()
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
