from django.db import models


class HostState(models.Model):
    """What a host's agent last said. The row named "global" holds the sensors' global load values."""

    name = models.CharField(primary_key=True, max_length=255)
    only_user = models.CharField(max_length=255, default="")  # set if its agent has no root
    load = models.TextField(default="{}")
    heard_at = models.FloatField(default=0)
    heard = models.BooleanField(default=False)  # within max_unheard
    instance = models.CharField(max_length=32, db_default="")  # these two as in its newest heartbeat's Sender
    clock = models.FloatField(db_default=0)
    owes_recall = models.BooleanField(db_default=False)  # from a restore until it has told what it ran meanwhile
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


class ShareUsage(models.Model):
    """What one owner's finished runs in one project have used, faded to the time `at`."""

    owner = models.CharField(max_length=255)
    project = models.CharField(max_length=255)
    at = models.FloatField()
    cpu = models.FloatField()
    mem = models.FloatField()
    io = models.FloatField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["owner", "project"], name="one_share_usage")]


class AdvanceReservation(models.Model):
    id = models.BigIntegerField(primary_key=True)
    starts_at = models.FloatField()
    ends_at = models.FloatField()
    details = models.TextField()  # an advance.AdvanceReservation


class AdvanceSubmission(models.Model):
    """What accounting needs of an advance reservation after it has gone."""

    id = models.BigIntegerField(primary_key=True)
    submitted_at = models.FloatField()
