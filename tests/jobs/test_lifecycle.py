import time

import pytest

from gridweb.cluster.kinds.settings import GLOBAL
from gridweb.dispatch import tasks
from gridweb.language.errors import Conflict, Denied, Invalid, LimitReached
from gridweb.language.spec import JobSpec
from gridweb.services import accounting, configuration, control, jobs, queues, submission
from gridweb.services.reasons import why_each_waits, why_waiting
from support.cluster import ALICE, BOB, ROOT, targets


def steps(job):
    return [step.kind for step in jobs.history(job)]


def test_each_step_of_a_task_is_in_its_history(played):
    job = played.submit()
    played.settle()
    played.end(job)
    assert steps(job) == ["pending", "transferring", "running", "finished"]
    assert played.job(job).state == "succeeded"
    assert [record.run.outcome.exit_status for record in accounting.records(accounting.RecordFilter())] == [0]


def test_an_array_fills_the_free_slots_and_goes_on_as_they_free(played):
    job = played.submit(tasks="1-20")
    played.settle()
    assert (str(played.job(job).progress.live), str(played.job(job).progress.waiting)) == ("1-8:1", "9-20:1")
    played.end(job, task=3, exit_status=1)
    played.settle()
    progress = played.job(job).progress
    assert (str(progress.live), progress.failed) == ("1,2,4-9:1", 1)


def test_max_running_caps_an_array(played):
    job = played.submit(tasks="1-6", max_running=2)
    played.settle()
    assert len(played.runs(job)) == 2
    assert why_waiting(played.job(job)).standing == "limited"


def test_max_aj_instances_caps_every_array_and_holds_up_no_other_job(played):
    array, behind = played.submit(tasks="1-6"), played.submit()
    configuration.update(ROOT, GLOBAL, "global", {"max_aj_instances": 3})
    played.settle()
    played.settle()
    assert [len(played.runs(job)) for job in (array, behind)] == [3, 1]
    assert why_waiting(played.job(array)).summary == "3 of its tasks are running, and max_aj_instances allows 3."


def test_an_array_at_max_aj_instances_lends_its_reason_to_no_other_job(played):
    configuration.update(ROOT, GLOBAL, "global", {"max_aj_instances": 3})
    array = played.submit(tasks="1-6")
    played.settle()
    behind = played.submit()
    assert [why.standing for why in why_each_waits([played.job(array), played.job(behind)])] == ["limited", "runnable"]


@pytest.mark.parametrize(
    ("end", "state", "failed", "status"),
    [
        ({"exit_status": 7}, "failed", 0, 7),
        ({"signal": 11, "core_dumped": True}, "failed", 100, 139),
        ({"exit_status": 99}, "waiting", 25, 99),
        ({"exit_status": 100}, "error", 30, 100),
        ({"failure": "workdir", "reason": "can't chdir"}, "error", 28, 1),
        ({"failure": "limit", "signal": 9, "reason": "over h_rt"}, "failed", 37, 137),
        ({"failure": "lost", "reason": "lost"}, "failed", 22, 1),
        ({"failure": "prolog", "hook_status": 1, "reason": "the prolog failed"}, "waiting", 8, 1),
    ],
)
def test_an_end_decides_the_fate_of_its_task(played, end, state, failed, status):
    job = played.submit()
    played.settle()
    played.end(job, **end)
    result = played.runs(job)[0].outcome
    assert (played.job(job).state, result.failed, result.shell_status) == (state, failed, status)


def test_a_failing_prolog_closes_the_queue_and_the_job_goes_elsewhere(played):
    job = played.submit()
    played.settle()
    played.end(job, failure="prolog", hook_status=1, reason="the prolog failed")
    played.settle()
    assert [(run.host, run.attempt) for run in played.runs(job)] == [("node1", 1), ("node2", 2)]
    broken = queues.queue_instances()[0]
    assert (broken.letters, broken.conditions[0].reason) == ("E", "job 1 failed there: the prolog failed")


def test_a_cleared_error_lets_the_task_run_again(played):
    job = played.submit()
    played.settle()
    played.end(job, failure="output", reason="can't open output file")
    played.settle()
    assert "can't open output file" in why_waiting(played.job(job)).summary
    control.clear_error(ALICE, targets(job))
    played.settle()
    assert [run.state for run in played.runs(job)] == ["finished", "running"]


def test_a_deferred_job_is_admitted_by_the_timer(played, monkeypatch):
    job, later = played.submit(start_after=time.time() + 100), time.time() + 101
    played.settle()
    assert why_waiting(played.job(job)).standing == "deferred"
    monkeypatch.setattr(time, "time", lambda: later)
    tasks.sweep_deadlines()
    played.settle()
    assert played.job(job).state == "running"


def test_an_immediate_job_starts_at_once_or_is_deleted(played):
    first = played.submit(immediate=True)
    played.settle()
    queues.change_state(ROOT, ["all.q"], "disable")
    second = played.submit(immediate=True)
    played.settle()
    assert (played.job(first).state, played.job(second).state) == ("running", "deleted")


def test_an_immediate_array_starts_whole_or_not_at_all(played):
    large, small = played.submit(immediate=True, tasks="1-9"), played.submit(tasks="1-2")
    played.settle()
    fitting = played.submit(immediate=True, tasks="1-6")
    played.settle()
    assert [len(played.runs(job)) for job in (large, small, fitting)] == [0, 2, 6]
    assert played.job(large).state == "deleted"


def test_a_repeated_key_makes_one_job(played):
    spec = JobSpec(command="true")
    assert [submission.submit(ALICE, [spec, spec], "key")[1].id for _ in range(2)] == [2, 2]
    assert submission.submit(BOB, [spec], "key")[0].id == 3
    with pytest.raises(Conflict):
        submission.submit(ALICE, [JobSpec(command="false")], "key")


def test_one_bad_job_refuses_the_whole_request(played):
    with pytest.raises(Invalid) as refusal:
        submission.submit(ALICE, [JobSpec(command="true"), JobSpec(command="true", queues=["nowhere.q"])])
    assert refusal.value.field == "[1].queues"
    assert played.submit() == 1


def test_limits_on_the_number_of_jobs(played):
    configuration.update(ROOT, GLOBAL, "global", {"max_u_jobs": 1, "max_jobs": 2})
    first = played.submit()
    with pytest.raises(LimitReached, match="per user"):
        played.submit()
    played.submit(BOB)
    with pytest.raises(LimitReached, match="per cluster"):
        played.submit(ROOT)
    control.delete(ALICE, targets(first))
    assert played.submit() == 3


def test_only_an_operator_may_ask_for_a_high_priority(played):
    with pytest.raises(Denied):
        played.submit(priority=1)
    assert played.submit(ROOT, priority=1) == 1


@pytest.mark.parametrize(
    "runs", [{"script": "echo secret"}, {"command": "curl -u secret"}, {"command": "KEY=secret run"}]
)
def test_what_a_job_runs_is_for_the_owner_and_managers(played, runs):
    job = played.submit(**runs, name="job", args=["secret"], env={"KEY": "secret"}, submit_env={"PATH": "/secret"})
    assert ["secret" in repr(jobs.get_job(caller, job).spec) for caller in (ALICE, ROOT, BOB)] == [True, True, False]
