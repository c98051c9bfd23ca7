from functools import cached_property

from django.db import models

from gridweb.accounts.caller import Caller
from gridweb_agent.wire import Account, decode


class Proof(models.Model):
    """Stands for a caller, and is never stronger than the one who made it."""

    account = models.TextField(default="")
    host = models.CharField(max_length=255)
    vouched = models.BooleanField(default=False)
    unproven = models.BooleanField(default=False)
    created_at = models.FloatField()

    class Meta:
        abstract = True

    @cached_property
    def caller(self) -> Caller:
        return Caller(decode(self.account, Account), self.host, self.vouched, self.unproven)


class Credential(Proof):
    """A secret that stands for a user or a host. Only its digest is kept."""

    class Kind(models.TextChoices):
        TOKEN = "token"  # for the REST API and remote q-commands
        LINK = "link"  # signs a browser in, once
        SESSION = "session"  # a signed-in browser's cookie
        JOIN = "join"  # lets hosts join
        HOST = "host"  # one agent's own

    kind = models.CharField(max_length=8, choices=Kind)
    digest = models.CharField(max_length=64, unique=True)
    # Of a join token: the only host that may use it. Of a session: how it was signed in.
    label = models.CharField(max_length=100, default="")
    owner = models.CharField(max_length=255)  # of a host's credential: the only user it may vouch for, or empty
    expires_at = models.FloatField(null=True)


class Password(Proof):
    owner = models.CharField(primary_key=True, max_length=255)
    hashed = models.TextField()


class Throttle(models.Model):
    """The tries at one name's password since the last that was right."""

    name = models.CharField(primary_key=True, max_length=255)
    tries = models.IntegerField()
    last_at = models.FloatField(db_index=True)  # for forgetting


class DisabledUser(models.Model):
    name = models.CharField(primary_key=True, max_length=255)
    by = models.TextField()
    since = models.FloatField()
