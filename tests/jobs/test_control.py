import pytest
from msgspec.structs import replace

from gridweb.dispatch.cycle import run_cycle
from gridweb.language.errors import Denied, Invalid
from gridweb.language.ranges import parse_ranges
from gridweb.services import alteration, control, queues
from gridweb.services.reasons import why_waiting
from support.cluster import ALICE, BOB, ROOT, targets


def effects(outcomes):
    return [outcome.effect for outcome in outcomes]


def test_delete_works_in_every_state(played):
    running = played.submit()
    played.settle()
    transferring = played.submit()
    run_cycle()
    waiting = played.submit()
    assert effects(control.delete(ALICE, targets(running, transferring, waiting))) == ["killing", "killing", "deleted"]
    played.settle()
    assert [played.job(job).state for job in (running, transferring, waiting)] == ["deleted"] * 3
    assert [played.runs(job)[0].outcome.never_ran for job in (running, transferring)] == [False, True]
    assert effects(control.delete(ALICE, targets(waiting))) == ["unknown_job"]


def test_a_job_that_ends_by_itself_before_the_kill_keeps_its_result(played):
    job = played.submit()
    played.settle()
    control.delete(ALICE, targets(job))
    played.end(job)
    assert played.job(job).state == "succeeded"


def test_a_deleted_job_is_not_requeued_by_exit_99(played):
    job = played.submit()
    played.settle()
    control.delete(ALICE, targets(job))
    played.end(job, exit_status=99)
    assert played.job(job).state == "deleted"


def test_a_forced_delete_ends_at_once_and_still_orders_the_kill(played):
    job = played.submit()
    played.settle()
    control.delete(ROOT, targets(job), force=True)
    assert played.job(job).state == "deleted"
    assert [order.wanted for order in played.node1.obey()] == ["kill"]
    assert played.runs(job)[0].order_serial is None


def test_nobody_changes_another_users_job(played):
    job = played.submit()
    for action in control.delete, control.set_holds, control.set_suspended, control.reschedule, control.clear_error:
        assert effects(action(BOB, targets(job))) == ["denied"]
    assert effects(control.delete(BOB, targets("*"))) == ["unknown_job"]
    with pytest.raises(Denied):
        control.set_holds(ALICE, targets(job), kinds=["system_hold"], on=False)


def test_holds_apply_task_by_task(played):
    job = played.submit(tasks="1-4", hold=True)
    control.set_holds(ROOT, targets(job, tasks=parse_ranges("2")), kinds=["operator_hold"])
    control.set_holds(ALICE, targets(job, tasks=parse_ranges("1-3")), on=False)
    played.settle()
    assert [run.task for run in played.runs(job)] == [1, 3]
    assert (
        why_waiting(played.job(job)).summary == "It is held by a user hold and an operator hold until it is released."
    )


def test_a_run_resumes_only_when_nothing_suspends_it(played):
    job = played.submit()
    played.settle()
    control.set_suspended(ALICE, targets(job))
    queues.change_state(ROOT, ["all.q"], "suspend")
    assert [order.wanted for order in played.node1.obey()] == ["suspend"]
    control.set_suspended(ALICE, targets(job), on=False)
    assert played.node1.obey() == []
    queues.change_state(ROOT, ["all.q"], "resume")
    assert [order.wanted for order in played.node1.obey()] == ["run"]


def test_the_old_attempt_is_dead_before_the_next_is_placed(played):
    job, fixed = played.submit(rerun=True), played.submit(rerun=False)
    played.settle()
    assert effects(control.reschedule(ALICE, targets(job, fixed))) == ["rescheduling", "not_rerunnable"]
    run_cycle()
    assert len(played.runs(job)) == 1
    played.settle()
    run_cycle()
    launches = [launch for host in played.hosts for launch in host.poll().launches]
    assert [launch.job_env["RESTARTED"] for launch in launches] == ["1"]


def test_an_altered_job_is_scheduled_by_its_new_requests(played):
    job = played.submit(resources={"mem_free": "1T"})
    played.settle()
    assert why_waiting(played.job(job)).standing == "never"
    alteration.alter(ALICE, targets(job), lambda spec: replace(spec, resources={}, queues=["*@node2"]))
    played.settle()
    assert [run.host for run in played.runs(job)] == ["node2"]


def test_a_manager_cannot_alter_what_runs_under_the_owners_account(played):
    job = played.submit()
    with pytest.raises(Denied):
        alteration.alter(ROOT, targets(job), lambda spec: replace(spec, env={"LD_PRELOAD": "/x"}))
    with pytest.raises(Invalid):
        alteration.alter(ALICE, targets(job), lambda spec: replace(spec, command="false"))


def test_only_the_failed_tasks_are_submitted_again(played):
    job = played.submit(tasks="1-6")
    played.settle()
    for task in range(1, 7):
        played.end(job, task, exit_status=int(task in (2, 5)))
    assert list(played.job(alteration.resubmit(ALICE, job, failed_only=True).id).progress.tasks) == [2, 5]
