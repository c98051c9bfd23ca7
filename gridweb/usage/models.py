"""The tables. Times are seconds since 1970."""

from django.db import models


class ClusterUse(models.Model):
    """The sums of the samples that fell in `step` seconds from `at`."""

    step = models.IntegerField()
    at = models.BigIntegerField()
    samples = models.IntegerField()
    slots = models.BigIntegerField()
    used = models.BigIntegerField()
    waiting = models.BigIntegerField()  # jobs

    class Meta:
        constraints = [models.UniqueConstraint(fields=["step", "at"], name="one_cluster_use")]


class RunSample(models.Model):
    """What a live run had used at one of its host's load reports."""

    run_id = models.BigIntegerField()
    at = models.FloatField(db_index=True)  # for pruning
    cpu = models.FloatField()  # seconds so far
    rss = models.FloatField()
    vmem = models.FloatField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run_id", "at"], name="one_run_sample")]
