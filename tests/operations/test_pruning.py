import time

import pytest
from django.db import transaction
from django.db.models import F

from gridweb.cluster.current import current
from gridweb.dispatch import mirror
from gridweb.exports.tasks import EXPORTS
from gridweb.jobs.models import Event, Job, Receipt, Run, Submission
from gridweb.language.errors import Conflict
from gridweb.language.spec import JobSpec
from gridweb.services import accounting, control, submission, usage
from gridweb.summaries.tasks import add_up
from gridweb.upkeep import pruning
from support.cluster import ALICE, BOB, ROOT, targets
from support.commands import command
from support.history import copy_jobs
from support.settings import set_global
from tests.support.statements import sqlite

DAY = 86400


def age(days):
    with transaction.atomic():
        Job.objects.update(finished_at=F("finished_at") - days * DAY)
        Run.objects.update(started_at=F("started_at") - days * DAY, ended_at=F("ended_at") - days * DAY)
        Event.objects.update(at=F("at") - days * DAY)


def finished(played, *arguments, **fields):
    job = played.submit(*arguments, **fields)
    played.settle()
    played.end(job, exit_status=0, usage={"cpu": 2.5})
    return job


def left():
    pruning.prune(60)
    return list(Job.objects.order_by("id").values_list("id", flat=True))


def sums():
    return command("qacct -o").out, accounting.totals(accounting.RecordFilter()), usage.use_by("day", usage.UseFilter())


@pytest.fixture
def keeping_a_month(played):
    set_global(keep_history_days=30, reporting_params="accounting=false")


def test_nothing_is_pruned_unless_an_admin_says_so(played):
    jobs = [finished(played), finished(played)]
    age(5000), add_up()
    set_global(reporting_params="accounting=false")
    assert left() == jobs


def test_old_jobs_go_whole_and_the_totals_stay(played, keeping_a_month):
    finished(played), finished(played, BOB, tasks="1-3")
    waiting = played.submit(hold=True)
    age(40)
    recent = finished(played)
    add_up()
    before = sums()
    assert left() == [waiting, recent]
    assert [{row.job_id for row in model.objects.all()} for model in (Run, Submission, Event)] == [
        *({recent}, {waiting, recent}, {waiting, recent})
    ]
    assert sums() == before
    assert before[1][0].cpu == 12.5
    assert played.submit() == recent + 1


def test_a_period_that_reaches_into_what_is_pruned_is_refused_and_never_summed_short(played, keeping_a_month):
    finished(played), age(40), finished(played), add_up(), left()
    assert accounting.totals(accounting.RecordFilter(ended_after=time.time() - 39 * DAY))[0].runs == 1
    with pytest.raises(Conflict, match="have been pruned"):
        accounting.totals(accounting.RecordFilter(ended_after=time.time() - 41 * DAY))
    assert "have been pruned" in command("qacct -d 50").err


def test_a_job_stays_until_the_sums_and_the_exports_have_it(played):
    set_global(keep_history_days=30)
    old = finished(played)
    age(40)
    new = played.submit(hold=True)
    assert left() == [old, new]
    add_up()
    assert left() == [old, new]
    EXPORTS[0].flush(current().settings.reporting)
    assert left() == [new]


def test_a_job_stays_while_its_host_has_yet_to_hear_of_its_kill(played, keeping_a_month):
    job = played.submit()
    played.settle()
    control.delete(ROOT, targets(job), force=True)
    age(40)
    new = played.submit(hold=True)
    add_up()
    assert left() == [job, new]
    played.settle()
    assert left() == [new]


def test_a_standby_that_has_not_looked_since_before_the_pruning_frees_the_slots(played, keeping_a_month, monkeypatch):
    job = played.submit()
    played.settle()
    with mirror.up_to_date() as standby:
        assert len(standby.live) == 1
    monkeypatch.setattr(mirror, "_mirror", None)
    played.end(job), age(40)
    new = played.submit(hold=True)
    add_up()
    assert left() == [new]
    standby.caught_up_at = time.time() - 40 * DAY
    monkeypatch.setattr(mirror, "_mirror", standby)
    with mirror.up_to_date() as taking_over:
        assert taking_over.live == {}


def test_a_key_is_forgotten_with_its_job(played, keeping_a_month):
    def submit():
        return submission.submit(ALICE, [JobSpec(command="true")], "nightly")[0].id

    control.delete(ALICE, targets(first := submit()))
    age(40), played.submit(hold=True), add_up(), left()
    assert not Receipt.objects.exists()
    assert submit() == first + 2


@pytest.mark.sqlite
def test_a_batch_costs_the_same_however_long_the_history_is(played, keeping_a_month):
    def steps_of_a_batch():
        steps = []
        sqlite().set_progress_handler(lambda: steps.append(1), 1000)
        pruning.prune(0)
        sqlite().set_progress_handler(None, 0)
        return len(steps)

    job = finished(played)
    copy_jobs([job], 1000), age(40)
    short = steps_of_a_batch()
    copy_jobs([Job.objects.latest("id").id], 10_000)
    assert 0 < steps_of_a_batch() < 2 * short
    assert Job.objects.count() == 11_001 - 2 * pruning.BATCH
