from django.db import models


class HostState(models.Model):
    """What an execution host's agent last said. The row named "global" holds the sensors' global load values."""

    name = models.CharField(primary_key=True, max_length=255)
    only_user = models.CharField(max_length=255, default="")  # set if its agent has no root
    load = models.TextField(default="{}")
    heard_at = models.FloatField(default=0)
    heard = models.BooleanField(default=False)  # within max_unheard
    serial = models.BigIntegerField(db_index=True)  # rises with each change, so that a cycle reads only those


class QueueState(models.Model):
    """A reason why a queue instance takes no jobs."""

    class Letter(models.TextChoices):
        DISABLED = "d"
        SUSPENDED = "s"
        ERROR = "E"

    queue = models.CharField(max_length=255)
    host = models.CharField(max_length=255)
    letter = models.CharField(max_length=1, choices=Letter)
    actor = models.CharField(max_length=512)
    reason = models.TextField()
    since = models.FloatField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["queue", "host", "letter"], name="one_queue_state")]
