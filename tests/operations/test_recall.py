"""The database is put back in time under hosts that the test plays."""

import time
from contextlib import contextmanager, suppress

import pytest
from django.db import transaction

from gridweb.dispatch import hosts, mirror, recall
from gridweb.dispatch.cycle import run_cycle
from gridweb.language.spec import Parallel
from gridweb.services import agents, doctor
from gridweb.upkeep import restoring
from gridweb_agent.wire import SEAT, End, Recalled, Reports, RunKey, RunReport, Start
from support.cluster import BOB, LOAD, ROOT, PlayedHost
from support.commands import command

pytestmark = pytest.mark.sqlite  # as a backup is, while it is prepared
HERE = {"resources": {"hostname": "node1"}}


class Undo(Exception):
    pass


@contextmanager
def forgotten_by_a_restore():
    with suppress(Undo), transaction.atomic():
        yield
        raise Undo
    mirror._mirror = None  # as in a new process
    restoring.prepare(time.time(), 1000)


def launched(host):
    """What the host would keep of the runs that a cycle now gives it."""
    run_cycle()
    answer, start = host.poll(), Start(time.time(), "/out", "/err")
    host.report(*(RunReport(order.run, order.serial, start) for order in answer.orders))
    return [Recalled(RunReport(order.run, start=start), answer.launches[order.launch].memo) for order in answer.orders]


def ended(recalled, status=0):
    recalled.report.end = End(time.time(), status, usage={"cpu": 3})
    return recalled


def tell(host, past=(), held=()):
    assert agents.report(host.agent, Reports(load=LOAD, holding=[])).recall_since
    for _ in range(2):  # as after a lost answer
        host.report(recalled=list(past))
    assert not hosts.is_heard(host.name)
    host.report(recalled=list(held), holding=[each.report.run for each in held])
    assert agents.report(host.agent, Reports(load=LOAD)).recall_since is None


def states(played, *jobs):
    return [played.job(job).state for job in jobs]


def test_what_ran_meanwhile_is_recorded_and_only_the_rest_runs_after_the_release(played):
    first = played.submit(**HERE)
    (running,) = launched(played.node1)
    array, successor = played.submit(tasks="1-5", **HERE), played.submit(after_success=[first], **HERE)
    with forgotten_by_a_restore():
        one, two, three = launched(played.node1)
    tell(played.node1, [ended(running), ended(one), ended(two, 1)], [three])
    assert "yet to tell what they ran since the backup: node2" in str(doctor.diagnose(ROOT))
    tell(played.node2)
    assert "qrls -h s" in str(doctor.diagnose(ROOT))
    assert launched(played.node1) == []
    assert states(played, first, array, successor) == ["succeeded", "running", "held"]
    assert command("qrls -h s -u *", caller=ROOT).status == 0
    assert [each.report.run for each in launched(played.node1)] == [
        *(RunKey(array, 4, 1), RunKey(array, 5, 1), RunKey(successor, 1, 1))
    ]
    played.end(array)
    assert [run.outcome.exit_status for run in played.runs(array)] == [0, 1, 0, 0, 0]


def test_a_job_that_the_backup_lacks_gets_a_stand_in_which_holds_its_slots_and_can_be_deleted(played):
    with forgotten_by_a_restore():
        array = played.submit(BOB, name="late", tasks="1-8")
        on_one, on_two = launched(played.node1), launched(played.node2)
    tell(played.node1, map(ended, on_one))
    assert states(played, array) == ["succeeded"]
    tell(played.node2, held=on_two)
    assert (played.job(array).owner, played.job(array).name, len(played.runs(array))) == ("bob", "late", 8)
    assert played.submit(resources={"hostname": "node2"}) == 1001
    assert launched(played.node2) == []
    assert command(f"qdel {array}", caller=BOB).status == 0
    assert [order.wanted for order in played.node2.obey()] == ["kill"] * 4
    assert states(played, array) == ["deleted"]
    assert command(f"qacct -j {array}").out.count("jobname      late") == 8


def test_a_run_that_was_on_its_way_is_never_launched_again(played):
    job = played.submit(**HERE)
    run_cycle()
    with forgotten_by_a_restore():
        pass
    tell(played.node1)
    assert played.node1.poll().launches == []
    assert played.runs(job)[0].outcome.reason.startswith("lost")


def test_each_attempt_is_recorded_and_a_task_that_waits_again_stays_on_hold(played):
    twice, once = played.submit(**HERE), played.submit(**HERE)
    with forgotten_by_a_restore():
        past = [ended(each, 99) for each in launched(played.node1)]
        played.end(twice, exit_status=99)
        past += map(ended, launched(played.node1))
    tell(played.node1, past)
    assert states(played, twice, once) == ["succeeded", "held"]
    assert [run.attempt for run in played.runs(twice)] == [1, 2]


@pytest.mark.parametrize("began_before_the_backup", [True, False])
@pytest.mark.parametrize("first_to_tell", ["node1", "node2"])
@pytest.mark.parametrize("failure", ["cut_off", "killed", "lost"])
def test_a_task_that_moved_is_known_where_it_now_runs(played, began_before_the_backup, first_to_tell, failure):
    job = played.submit(**HERE)
    old = launched(played.node1) if began_before_the_backup else []
    with forgotten_by_a_restore():
        old = old or launched(played.node1)
        assert command(f"qalter -l hostname=node2 {job}").status == 0
        played.end(job, exit_status=99)
        (new,) = launched(played.node2)
    old[0].report.end = End(time.time(), failure=failure)
    for host in sorted(played.hosts, key=lambda host: host.name != first_to_tell):
        tell(host, *((old, []) if host is played.node1 else ([], [new])))
    assert (played.runs(job)[-1].key, played.runs(job)[-1].state) == (new.report.run, "running")
    command("qrls -h s -u *", caller=ROOT)
    run_cycle()
    assert played.node1.poll().launches == played.node2.poll().launches == []
    played.end(job)
    assert states(played, job) == ["succeeded"]


def test_a_host_recalls_why_it_killed_a_run(played):
    moved, deleted = played.submit(**HERE), played.submit(**HERE)
    with forgotten_by_a_restore():
        past = launched(played.node1)
    for each, ending in zip(past, ("reschedule", "delete"), strict=True):
        each.ending, each.report.end = ending, End(time.time(), failure="killed")
    tell(played.node1, past)
    assert states(played, moved, deleted) == ["held", "deleted"]


def test_a_host_recalls_only_its_own_runs_and_only_when_it_is_asked(played):
    job = played.submit(**HERE)
    with forgotten_by_a_restore():
        (run,) = map(ended, launched(played.node1))
    tell(played.node2, [run, Recalled(RunReport(RunKey(5, 1, 1)), "rubbish")])
    tell(played.node1)
    played.node1.report(recalled=[run])
    assert (played.runs(job), recall.owing()) == ([], [])


@pytest.mark.parametrize("has_begun", [True, False])
def test_a_parallel_job_that_was_gathering_its_hosts_is_never_launched_again(played, has_begun):
    running = played.submit(parallel=Parallel("mpi", 5))
    played.settle(), played.settle()
    gathering = played.submit(parallel=Parallel("mpi", 6))
    played.hosts += (PlayedHost("node3"),)
    run_cycle()
    assert [played.runs(job)[0].phase for job in (running, gathering)] == ["open", "gathering"]
    with forgotten_by_a_restore():
        pass
    jobs = [running, gathering] if has_begun else [running]
    held = [Recalled(RunReport(RunKey(job, 1, 1), start=Start(time.time(), "/out", "/err")), "") for job in jobs]
    holding = [RunKey(job, 1, 1, member) for job in jobs for member in (0, SEAT)]
    for host in played.hosts:
        agents.report(host.agent, Reports(recalled=held, holding=holding))
        host.report(load=LOAD)
    command("qrls -h s -u *", caller=ROOT)
    played.settle(), played.settle()
    assert states(played, running, gathering) == ["running", "running" if has_begun else "failed"]
    assert len(played.runs(gathering)) == 1
    played.end(running), played.settle()
    assert states(played, running) == ["succeeded"]
