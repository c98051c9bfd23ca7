from django.db import models

from gridweb.accounts.caller import Caller
from gridweb_agent.wire import Account, decode


class Credential(models.Model):
    """A secret that stands for a user or a host. Only its digest is kept."""

    class Kind(models.TextChoices):
        TOKEN = "token"  # for the REST API and remote q-commands
        LINK = "link"  # signs a browser in, once
        SESSION = "session"  # a signed-in browser's cookie
        JOIN = "join"  # lets hosts join
        HOST = "host"  # one agent's own

    kind = models.CharField(max_length=8, choices=Kind)
    digest = models.CharField(max_length=64, unique=True)
    label = models.CharField(max_length=100, default="")  # of a join token: the only host that may use it
    owner = models.CharField(max_length=255)  # of a host's credential: the only user it may vouch for, or empty
    account = models.TextField(default="")
    host = models.CharField(max_length=255)
    vouched = models.BooleanField(default=False)
    unproven = models.BooleanField(default=False)
    created_at = models.FloatField()
    expires_at = models.FloatField(null=True)

    @property
    def caller(self) -> Caller:
        return Caller(decode(self.account, Account), self.host, self.vouched, self.unproven)
