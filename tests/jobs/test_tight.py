import time
from unittest import mock

import pytest
from django.db import connection

from gridweb.dispatch import hosts, slaves, streams
from gridweb.dispatch.cycle import run_cycle
from gridweb.dispatch.invariants import violations
from gridweb.jobs import members
from gridweb.language.errors import Denied, LimitReached
from gridweb.language.spec import Parallel
from gridweb.services import accounting, control, pe_tasks, queues
from gridweb.services import streams as attached
from gridweb_agent.wire import SEAT, End, Output, RunKey, RunReport, Start
from support.cluster import ALICE, BOB, LOAD, ROOT, PlayedHost, targets
from support.commands import command
from support.settings import qconf


def place(played):
    job = played.submit(parallel=Parallel("mpi", 6), master_queues=["*@node1"], rerun=True)
    run_cycle()
    return job


@pytest.fixture
def job(played):
    """Its script runs on node1, where it has four slots, and it has two on node2."""
    job = place(played)
    played.node2.obey()
    played.node1.obey()
    return job


def inherit(job, host="node2", *options, **fields):
    return command("qrsh -inherit", *options, host, "true", env={"JOB_ID": str(job)}, **fields)


def end_task(host, job, number, **end):
    host.report(RunReport(RunKey(job, 1, 1, number), end=End(time.time(), **(end or {"exit_status": 0}))))


def wanted(host):
    return [(order.run.member, order.wanted) for order in host.poll().orders]


def later(monkeypatch, seconds):
    then = time.time() + seconds
    monkeypatch.setattr(time, "time", lambda: then)


def test_the_master_gets_the_job_only_after_every_slave_has_acknowledged_it(played, monkeypatch):
    job = place(played)
    assert wanted(played.node2) == [(SEAT, "run")]
    played.node1.report(holding=[])
    assert wanted(played.node1) == []
    assert [share.state for share in pe_tasks.shares(played.runs(job)[0])][1] == "has yet to acknowledge"
    later(monkeypatch, 11)
    slaves.resend_overdue()
    assert len(played.node2.obey()) == 1
    assert wanted(played.node1) == [(0, "run")]


def test_a_slave_that_stays_silent_frees_everything_and_the_job_waits_again(played, monkeypatch):
    job = place(played)
    later(monkeypatch, 301)
    played.node1.report(load=LOAD)
    hosts.mark_unheard()
    slaves.resend_overdue()
    assert (played.job(job).state, wanted(played.node1)) == ("waiting", [])
    assert "node2 did not take it" in played.runs(job)[0].outcome.reason
    played.node2.report(load=LOAD)
    assert wanted(played.node2) == [(SEAT, "kill")]


def test_a_slave_that_fails_has_its_own_queue_blamed(played):
    job = place(played)
    end_task(played.node2, job, SEAT, failure="host", reason="no room")
    assert played.job(job).state == "waiting"
    assert {info.host: info.letters for info in queues.queue_instances()} == {"node1": "", "node2": "E"}


def test_a_job_that_is_deleted_on_its_way_never_reaches_its_master(played):
    job = place(played)
    control.delete(ALICE, targets(job))
    assert (played.job(job).state, wanted(played.node1), wanted(played.node2)) == ("deleted", [], [(SEAT, "kill")])


def test_a_task_needs_the_owner_a_granted_host_and_a_free_slot(played, job):
    assert "not the owner" in inherit(job, caller=BOB).err
    assert "does not exist" in inherit(99).err
    assert 'no slot on host "node3"' in inherit(job, "node3").err
    assert "cannot go with -inherit" in inherit(job, "node2", "-l", "h_rt=5").err
    assert [inherit(job, "NODE2.example.org").status for _ in range(3)] == [0, 0, 1]
    assert [inherit(job, "node1").status for _ in range(4)] == [0, 0, 0, 1]  # the script is the first task
    end_task(played.node2, job, 1)
    assert inherit(job).status == 0


def test_a_repeated_request_starts_one_task(played, job):
    assert [inherit(job, key="once").status for _ in range(3)] == [0, 0, 0]
    assert wanted(played.node2) == [(1, "run")]


def test_a_loose_job_reaches_only_its_master_and_has_no_tasks(played):
    qconf("-mattr", "pe", "control_slaves", "FALSE", "mpi")
    job = place(played)
    assert (wanted(played.node2), len(played.node1.obey())) == ([], 1)
    assert "control_slaves" in inherit(job).err


def test_suspension_and_deletion_reach_the_tasks(played, job):
    inherit(job)
    played.node2.obey()
    for on, order in (True, "suspend"), (False, "run"):
        control.set_suspended(ALICE, targets(job), on=on)
        assert wanted(played.node2) == [(1, order)]
    control.delete(ALICE, targets(job))
    assert wanted(played.node2) == [(1, "kill")]
    assert "is ending" in inherit(job).err


def test_a_new_attempt_waits_until_the_tasks_of_the_old_one_are_dead(played, job):
    inherit(job)
    played.node2.obey()
    control.reschedule(ALICE, targets(job))
    played.node1.obey()
    run_cycle()
    assert [run.phase for run in played.runs(job)] == ["closing"]
    played.node2.obey()
    run_cycle()
    assert [run.phase for run in played.runs(job)] == ["closed", "gathering"]


def test_a_forced_delete_waits_for_no_host_but_tells_each(played, job):
    inherit(job)
    control.delete(ROOT, targets(job), force=True)
    assert played.job(job).state == "deleted"
    assert (wanted(played.node1), sorted(wanted(played.node2))) == ([(0, "kill")], [(SEAT, "kill"), (1, "kill")])


def test_an_agent_that_has_forgotten_a_task_loses_it_and_no_other_host_can_end_it(played, job):
    inherit(job)
    played.node2.obey()
    end_task(played.node1, job, 1)
    assert pe_tasks.tasks_of(job, 0, 10)[0].end is None
    played.node2.report(holding=[])
    assert pe_tasks.tasks_of(job, 0, 10)[0].end.failed == 22
    assert played.job(job).state == "running"


@pytest.mark.parametrize(("summary", "cpus"), [(False, [5, 2]), (True, [7])])
def test_usage_is_accounted_by_task_or_in_sum(played, job, summary, cpus):
    qconf("-mattr", "pe", "accounting_summary", str(summary).upper(), "mpi")
    inherit(job)
    end_task(played.node2, job, 1, exit_status=3, usage={"cpu": 5})
    played.node1.end(job, exit_status=0, usage={"cpu": 2})

    def shown(options):
        lines = command(f"qacct {options} -j {job}").out.splitlines()
        return [float(line.split()[1][:-1]) for line in lines if line.startswith("cpu ")]

    assert (shown(""), shown("-m")) == (cpus, cpus[-1:])
    assert accounting.totals(accounting.RecordFilter())[0].cpu == 7


def test_a_stream_is_for_the_owner_alone(played, job):
    inherit(job)
    for caller in BOB, ROOT:
        with pytest.raises(Denied):
            attached.exchange(caller, attached.Exchange((job, 1, 1, 1), hang_up=True))


def test_an_interactive_job_whose_qrsh_has_vanished_is_deleted(played, monkeypatch):
    for key in streams._calls.notes():
        streams.forget(key)
    job = played.submit(attachment="pipes", queues=["*@node1"])
    run_cycle()
    (order,) = played.node1.poll().orders
    played.node1.report(RunReport(order.run, order.serial, Start(1, "", ""), output=Output()))
    streams.sweep()
    assert wanted(played.node1) == []
    monkeypatch.setattr(streams, "SILENT_SECONDS", -1)
    streams.sweep()
    assert (wanted(played.node1), played.runs(job)[0].ending) == ([(0, "kill")], "delete")


def test_the_check_finds_a_task_that_has_outlived_its_job(played, job):
    inherit(job)
    control.delete(ROOT, targets(job), force=True)
    task = members.find(RunKey(job, 1, 1, 1))
    connection.cursor().execute("UPDATE jobs_member SET ended_at = NULL, result = '' WHERE id = %s", [task.id])
    assert violations() == [f"job {job} has finished a run that still has a task or a seat"]
    members.save([task])


def test_silence_ends_a_shell_but_no_parallel_task(played, job, monkeypatch):
    for key in streams._calls.notes():
        streams.forget(key)
    monkeypatch.setattr(streams, "SILENT_SECONDS", -1)
    inherit(job, "node1")
    pe_tasks.open_shell(ALICE, job, 1, {})
    for order in played.node1.obey():
        played.node1.report(RunReport(order.run, output=Output()))
    streams.sweep()
    assert wanted(played.node1) == [(2, "kill")]


def test_a_shell_is_for_the_owner_takes_no_slot_and_ends_with_any_job(played):
    job = played.submit(queues=["*@node1"])
    played.settle()
    with pytest.raises(Denied):
        pe_tasks.open_shell(ROOT, job, 1, {})
    for _ in range(pe_tasks.MAX_SHELLS):
        pe_tasks.open_shell(ALICE, job, 1, {})
    with pytest.raises(LimitReached):
        pe_tasks.open_shell(ALICE, job, 1, {})
    assert "control_slaves" in inherit(job, "node1").err
    played.node1.end(job)
    assert {order.wanted for order in played.node1.obey()} == {"kill"}
    assert played.job(job).state == "succeeded"


def test_each_host_of_a_wide_run_reports_without_a_read_of_all_the_others(played):
    slave_hosts = [PlayedHost(f"slave{number}") for number in range(12)]
    job = played.submit(parallel=Parallel("mpi", 4 * 14), master_queues=["*@node1"])
    run_cycle()
    for host in played.node2, *slave_hosts, played.node1:
        report = [RunReport(order.run, order.serial, Start(time.time(), "", "")) for order in host.poll().orders]
        with mock.patch.object(members, "Member", wraps=members.Member) as read:
            host.report(*report)
        assert read.call_count <= 2
    assert played.runs(job)[0].state == "running"
