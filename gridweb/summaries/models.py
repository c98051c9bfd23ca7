from django.db import models

KEYS = "host", "queue", "group", "owner", "project", "department", "account", "pe", "slots"


class Summary(models.Model):
    """The runs that agree in all of the keys."""

    host = models.CharField(max_length=255)
    queue = models.CharField(max_length=255)
    group = models.CharField(max_length=255)
    owner = models.CharField(max_length=255)
    project = models.CharField(max_length=255)
    department = models.CharField(max_length=255)
    account = models.CharField(max_length=512)
    pe = models.CharField(max_length=255)
    slots = models.IntegerField()

    first_run = models.BigIntegerField()
    last_run = models.BigIntegerField()
    runs = models.BigIntegerField()
    wallclock = models.FloatField()
    ru_utime = models.FloatField()
    ru_stime = models.FloatField()
    cpu = models.FloatField()
    mem = models.FloatField()
    io = models.FloatField()
    iow = models.FloatField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=KEYS, name="one_summary")]


class DailyUse(models.Model):
    """The sums of the runs that ended on one day."""

    day = models.IntegerField()  # since 1970, in UTC
    owner = models.CharField(max_length=255)
    project = models.CharField(max_length=255)
    queue = models.CharField(max_length=255)
    runs = models.BigIntegerField()
    failed = models.BigIntegerField()
    wallclock = models.FloatField()
    slot_time = models.FloatField()
    cpu = models.FloatField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["day", "owner", "project", "queue"], name="one_daily_use")]


class Block(models.Model):
    """Runs with neighbouring ids."""

    block = models.BigIntegerField(primary_key=True)
    last_end = models.FloatField()
