"""One table for each kind of configuration object, and the record of changes to them."""

from django.db import models


class Configured(models.Model):
    name = models.CharField(primary_key=True, max_length=256)
    version = models.BigIntegerField()  # the id of the change that last wrote it
    # JSON in the shape that the kind describes. It is text because the order of its keys is part of it.
    settings = models.TextField()

    class Meta:
        abstract = True


class Queue(Configured):
    pass


class Host(Configured):
    pass


class AdminHost(Configured):
    pass


class SubmitHost(Configured):
    pass


class HostGroup(Configured):
    pass


class Complex(Configured):
    pass


class ParallelEnvironment(Configured):
    pass


class AccessList(Configured):
    pass


class Project(Configured):
    pass


class User(Configured):
    pass


class Manager(Configured):
    pass


class Operator(Configured):
    pass


class GlobalConfiguration(Configured):
    pass


class HostConfiguration(Configured):
    pass


class SchedulerConfiguration(Configured):
    pass


class QuotaSet(Configured):
    pass


class Calendar(Configured):
    pass


class Checkpoint(Configured):
    pass


class ShareTree(Configured):
    pass


class Stamp(models.Model):
    """One row, which every change rewrites. It is random, so a change that rolled back never lends its value."""

    value = models.CharField(max_length=32)


class Change(models.Model):
    time = models.FloatField()
    who = models.TextField()
    reverts = models.ForeignKey("self", null=True, on_delete=models.SET_NULL, related_name="+")


class ChangedObject(models.Model):
    """What a change did to one object, which is named in text so that the record outlives it."""

    change = models.ForeignKey(Change, on_delete=models.CASCADE, related_name="objects_changed")
    kind = models.CharField(max_length=32)
    name = models.CharField(max_length=256)
    action = models.CharField(max_length=8)
    edits = models.TextField()  # JSON: a list of differences.Edit

    class Meta:
        indexes = [models.Index(fields=["kind", "name"], name="history_of_an_object")]
