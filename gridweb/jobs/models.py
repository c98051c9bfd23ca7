"""The tables. Times are seconds since 1970. `rows` has the typed copies that the code works on."""

from django.db import models
from django.db.models import Q
from django.db.models.functions import Coalesce


class Category(models.Model):
    """A demand that jobs share."""

    id = models.BigIntegerField(primary_key=True)  # a digest of the demand
    demand = models.TextField()
    project = models.CharField(max_length=255, default="")


class Job(models.Model):
    """Narrow, since it is rewritten at every step and read by every listing."""

    id = models.BigIntegerField(primary_key=True)
    owner = models.CharField(max_length=255)
    name = models.CharField(max_length=512)
    is_array = models.BooleanField()
    mail_when = models.CharField(max_length=4)
    submitted_at = models.FloatField()
    category = models.ForeignKey(Category, models.PROTECT, db_index=False)
    tasks = models.TextField()  # a Progress
    start_after = models.FloatField(null=True)  # while it is deferred
    finished_at = models.FloatField(null=True)
    # These two follow from the Progress, and are columns to be indexed.
    state = models.CharField(max_length=10)
    ready = models.BooleanField()

    class Meta:
        indexes = [
            # A cycle reads the head of each category.
            models.Index(fields=["category", "id"], condition=Q(ready=True), name="job_line"),
            models.Index(fields=["name"], condition=Q(finished_at__isnull=True), name="job_by_name"),  # -hold_jid
            models.Index(fields=["name"], condition=Q(finished_at__isnull=False), name="job_ended_by_name"),  # qacct
            models.Index(fields=["finished_at"], name="job_by_end"),  # NULL lists the unfinished, in order of id
            models.Index(fields=["start_after"], condition=Q(start_after__isnull=False), name="job_deferred"),
            models.Index(fields=["owner", "id"], name="job_by_owner"),
            models.Index(fields=["owner", "state", "id"], name="job_by_owner_and_state"),
            models.Index(fields=["state", "id"], name="job_by_state"),
        ]


class Submission(models.Model):
    """The wide part of a job."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True)
    group = models.CharField(max_length=255)
    department = models.CharField(max_length=255)
    account = models.CharField(max_length=512)
    host = models.CharField(max_length=255)
    submitter = models.TextField()  # an Account
    spec = models.TextField()  # a JobSpec


class Receipt(models.Model):
    """Which jobs a request made, so that its repeat makes none."""

    owner = models.CharField(max_length=255)
    key = models.CharField(max_length=255)
    digest = models.CharField(max_length=64)
    first_job = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["owner", "key"], name="one_receipt")]


class Dependency(models.Model):
    """Exists until its predecessor has finished."""

    class Kind(models.TextChoices):
        END = "end"
        SUCCESS = "success"
        FAILURE = "failure"
        TASKS = "tasks"

    job = models.ForeignKey(Job, models.CASCADE, related_name="+", db_index=False)
    predecessor = models.ForeignKey(Job, models.CASCADE, related_name="+")
    kind = models.CharField(max_length=8, choices=Kind)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["job", "kind", "predecessor"], name="one_dependency")]


class Run(models.Model):
    """One attempt at one task. Once finished, it is the accounting record."""

    id = models.BigIntegerField(primary_key=True)
    job = models.ForeignKey(Job, models.CASCADE, db_index=False)
    task = models.IntegerField()
    attempt = models.IntegerField()
    category = models.ForeignKey(Category, models.PROTECT, db_index=False)
    queue = models.CharField(max_length=255)  # the master's
    host = models.CharField(max_length=255)
    granted = models.TextField()  # a Grant
    why = models.TextField()
    dispatched_at = models.FloatField()
    state = models.CharField(max_length=12)
    # What is wanted of it stands apart from the state that was observed.
    suspension = models.CharField(max_length=5)  # a letter of control.SUSPENSIONS for each ground
    ending = models.CharField(max_length=10)  # "delete" or "reschedule", once it is to be killed
    order_serial = models.BigIntegerField(null=True)  # until the host has acknowledged what is wanted
    due_at = models.FloatField(null=True)  # when to resend that order; on a simulated host, when to end
    started_at = models.FloatField(null=True)
    ended_at = models.FloatField(null=True)
    stdout = models.TextField()  # a JSON string, since a path need not be UTF-8
    stderr = models.TextField()
    measured = models.TextField()  # its usage, as a JSON object
    result = models.TextField()  # a Result
    binding = models.TextField(db_default="")  # what came of -binding, as its host told it
    phase = models.CharField(max_length=9, db_default="")  # if it may have members; see `tight`
    own_end = models.TextField(db_default="")  # its script's End, unless its tasks are accounted in sum
    lease = models.FloatField(db_default=0)  # the seconds of a host's silence after which it moves; 0 for never
    nice = models.SmallIntegerField(null=True)  # once its tickets have changed that

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["job", "task", "attempt"], name="one_attempt"),
            models.CheckConstraint(
                condition=Q(state="finished", ended_at__isnull=False)
                | Q(state__in=["transferring", "running"], ended_at__isnull=True),
                name="run_state",
            ),
        ]
        indexes = [
            models.Index(fields=["job"], condition=Q(ended_at__isnull=True), name="run_live"),
            models.Index(fields=["ended_at"], condition=Q(ended_at__isnull=False), name="run_ended"),
            models.Index(Coalesce("started_at", "ended_at"), condition=Q(ended_at__isnull=False), name="run_began"),
            # An agent's poll.
            models.Index(fields=["host", "order_serial"], condition=Q(order_serial__isnull=False), name="run_order"),
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="run_due"),
            models.Index(fields=["suspension"], condition=Q(suspension__gt=""), name="run_suspended"),
        ]


class Member(models.Model):
    """A slave host's seat in a tightly integrated run, or a task or a shell within a run."""

    id = models.BigIntegerField(primary_key=True)
    run = models.ForeignKey(Run, models.DO_NOTHING, db_index=False, db_constraint=False)  # as for an event
    job = models.ForeignKey(Job, models.CASCADE, db_index=False)
    task = models.IntegerField()  # this and the next are its run's
    attempt = models.IntegerField()
    number = models.IntegerField()  # SEAT, or counted from 1
    queue = models.CharField(max_length=255)
    host = models.CharField(max_length=255)
    takes_slot = models.BooleanField()  # neither a seat nor a shell that looks into the job does
    receipt = models.CharField(max_length=255, null=True)  # noqa: DJ001 (the idempotency key; NULLs never collide)
    request = models.TextField()  # a JobSpec, until it has ended
    wanted = models.CharField(max_length=7)
    order_serial = models.BigIntegerField(null=True)  # as for a run, like the rest
    due_at = models.FloatField(null=True)
    started_at = models.FloatField(null=True)
    ended_at = models.FloatField(null=True)
    measured = models.TextField()
    result = models.TextField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["job", "task", "attempt", "number", "host"], name="one_member"),
            models.UniqueConstraint(fields=["job", "receipt"], name="one_member_for_a_request"),
        ]
        indexes = [
            models.Index(fields=["run"], condition=Q(ended_at__isnull=True), name="member_live"),
            models.Index(fields=["host", "order_serial"], condition=Q(order_serial__isnull=False), name="member_order"),
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="member_due"),
        ]


class Event(models.Model):
    """A step in a job's history. Writers take turns, so ids are committed in order."""

    job = models.ForeignKey(Job, models.CASCADE)
    # It goes with its job. With no index here, a constraint would read this whole table for each run that is pruned.
    run = models.ForeignKey(Run, models.DO_NOTHING, null=True, db_index=False, db_constraint=False)
    at = models.FloatField()
    kind = models.CharField(max_length=12)
    actor = models.CharField(max_length=512)  # empty if Gridweb itself
    detail = models.TextField()


class Mail(models.Model):
    """Written with the change that it tells of, and deleted once it is sent."""

    job = models.ForeignKey(Job, models.CASCADE, db_index=False)
    occasion = models.CharField(max_length=1)  # a letter of -m
    due_at = models.FloatField()
    tries = models.IntegerField()
