"""Hosts that go silent, come back, are replaced, or speak another protocol."""

import time
from itertools import chain, repeat
from types import SimpleNamespace

import pytest

from gridweb.cluster.kinds.queues import PE, QUEUE
from gridweb.cluster.kinds.settings import GLOBAL, HOST_CONFIGURATION
from gridweb.dispatch import lost
from gridweb.dispatch.cycle import run_cycle
from gridweb.dispatch.vigil import Vigil, vigil
from gridweb.jobs import members
from gridweb.jobs.changes import changing
from gridweb.language.errors import Conflict, Denied, Unavailable
from gridweb.language.spec import Parallel
from gridweb.services import agents, alerts, configuration, control, queues
from gridweb_agent.wire import PROTOCOL, End, JoinRequest, JoinToken, Poll, Reports, RunKey, RunReport, Sender, Start
from support.cluster import ALICE, LOAD, ROOT, PlayedHost, targets


@pytest.fixture
def silence(played, wait):
    """Time passes in which only the other hosts report."""

    def of(host, seconds):
        wait(seconds)
        for other in set(played.hosts) - {host}:
            other.report(load=LOAD)
        lost.look()

    return of


@pytest.fixture
def moving(played):
    """Rerunnable jobs move after 300 + 60 s."""
    configuration.update(ROOT, GLOBAL, "global", {"reschedule_unknown": "0:1:0"})


def running(played, **fields):
    job = played.submit(**{"soft_queues": ["*@node1"], **fields})
    played.settle()
    assert [(run.host, run.state) for run in played.runs(job)] == [("node1", "running")]
    return job


def parallel(played, **fields):
    """Its script runs on node1, and a task on node2."""
    job = played.submit(parallel=Parallel("mpi", 6), master_queues=["*@node1"], **fields)
    played.settle()
    played.node1.obey()
    with changing() as ledger:
        members.add_task(ledger, played.runs(job)[0], "node2", True, None, '{"command": "true"}')
    played.node2.obey()
    return job


def fates(played, job):
    return [run.outcome.fate if run.outcome else run.state for run in played.runs(job)]


def letters():
    return {queue.host: queue.letters for queue in queues.queue_instances() if queue.letters}


def join(name, secret=None, **fields):
    secret = secret or JoinToken.parse(agents.create_join_token(ROOT).token).secret
    return agents.join(JoinRequest(secret, name, 4, **fields))


def test_by_default_even_a_rerunnable_job_stays_and_its_result_counts(played, silence):
    job = running(played, rerun=True)
    silence(played.node1, 100_000)
    assert (letters(), fates(played, job)) == ({"node1": "u"}, ["running"])
    played.end(job)
    assert played.job(job).state == "succeeded"


@pytest.mark.parametrize("before", [0, 301])
def test_an_owners_qdel_completes_once_the_host_is_unheard_and_the_host_is_told_later(played, silence, before):
    job = running(played)
    successor = played.submit(after=[str(job)])
    silence(played.node1, before)
    control.delete(ALICE, targets(job))
    silence(played.node1, 301 - before)
    assert (played.job(job).state, played.job(successor).state) == ("deleted", "waiting")
    silence(played.node1, 1000)
    played.node1.report(load=LOAD)
    assert [(order.run.job, order.wanted) for order in played.node1.obey()] == [(job, "kill")]
    assert fates(played, job) == ["deleted"]


@pytest.mark.parametrize("gone", [0, 1], ids=["master", "slave"])
def test_qdel_of_a_parallel_job_completes_whichever_host_is_lost(played, silence, gone):
    job, gone, other = parallel(played), played.hosts[gone], played.hosts[1 - gone]
    control.delete(ALICE, targets(job))
    other.obey()
    assert played.job(job).state == "running"
    silence(gone, 301)
    assert played.job(job).state == "deleted"
    gone.report(load=LOAD)
    assert {order.wanted for order in gone.obey()} == {"kill"}


def test_only_rerunnable_jobs_move_and_only_after_their_host_has_stopped_them(played, moving, silence):
    configuration.update(ROOT, QUEUE, "all.q", {"rerun": True})
    fixed, job = running(played, rerun=False), played.submit(soft_queues=["*@node1"])
    run_cycle()
    assert played.node1.poll().launches[0].lease == 330
    silence(played.node1, 331)
    assert fates(played, job) == ["transferring"]
    silence(played.node1, 30)
    played.settle()
    assert (fates(played, job), fates(played, fixed)) == (["rescheduled", "running"], ["running"])
    played.node1.report(RunReport(RunKey(job, 1, 1), end=End(1, exit_status=0)), load=LOAD)
    assert (fates(played, job), played.node1.poll().orders) == (["rescheduled", "running"], [])


def test_a_job_that_its_host_was_not_told_to_stop_never_moves(played, silence):
    job = running(played, rerun=True)
    configuration.update(ROOT, GLOBAL, "global", {"reschedule_unknown": "0:1:0"})
    silence(played.node1, 1000)
    assert fates(played, job) == ["running"]


def test_a_job_that_its_host_stopped_waits_again_though_the_host_is_back_in_time(played, moving):
    job = running(played, rerun=True)
    played.end(job, signal=9, failure="cut_off")
    assert (played.job(job).state, played.runs(job)[0].outcome.failed) == ("waiting", 25)


def test_switching_it_off_frees_the_jobs_that_run_for_good(played, moving, silence):
    job = running(played, rerun=True)
    held = Reports(load=LOAD, leased=True)
    assert not agents.report(played.node1.agent, held).leases_withdrawn
    configuration.create(ROOT, HOST_CONFIGURATION, {"node1": {"reschedule_unknown": "0:0:0"}})
    assert agents.report(played.node1.agent, held).leases_withdrawn
    configuration.update(ROOT, HOST_CONFIGURATION, "node1", {"reschedule_unknown": "0:0:1"})
    silence(played.node1, 1000)
    assert fates(played, job) == ["running"]


@pytest.mark.parametrize("gone", [0, 1], ids=["master", "slave"])
def test_a_parallel_job_moves_once_its_part_on_the_other_host_is_dead(played, moving, silence, gone):
    job, gone, other = parallel(played, rerun=True), played.hosts[gone], played.hosts[1 - gone]
    silence(gone, 361)
    silence(gone, 1)
    assert fates(played, job) == ["running"]
    assert "kill" in {order.wanted for order in other.obey()}
    silence(gone, 1)
    assert fates(played, job) == ["rescheduled"]


def test_a_script_that_fails_because_its_task_was_cut_off_is_run_again(played, moving):
    job = parallel(played, rerun=True)
    played.node2.report(RunReport(RunKey(job, 1, 1, 1), end=End(1, signal=9, failure="cut_off", attached=True)))
    played.end(job, exit_status=137)
    assert fates(played, job) == ["rescheduled"]


def test_a_loosely_integrated_job_gets_no_lease(played, moving):
    configuration.update(ROOT, PE, "mpi", {"control_slaves": False})
    played.submit(parallel=Parallel("mpi", 6), master_queues=["*@node1"], rerun=True)
    run_cycle()
    assert played.node1.poll().launches[0].lease is None


def test_a_server_that_was_away_blames_no_host_and_gives_no_name_away(played, moving, wait, monkeypatch):
    job = running(played, rerun=True)
    monkeypatch.setattr(vigil, "_last_tick", time.time())
    monkeypatch.setattr(vigil, "_since", 0)
    wait(1000)
    lost.look()
    assert (letters(), fates(played, job)) == ({}, ["running"])
    with pytest.raises(Unavailable, match="to be sure"):
        join("node2")


def test_a_reimaged_host_rejoins_once_it_is_unheard_and_nothing_starts_twice(played, silence):
    started, on_its_way = running(played), played.submit(queues=["*@node1"])
    run_cycle()
    with pytest.raises(Conflict, match="already running"):
        join("node1.example.org")
    silence(played.node1, 100)
    with pytest.raises(Unavailable, match=r"has running jobs \(1, 2\)"):
        join("node1")
    silence(played.node1, 201)
    assert PlayedHost("node1").poll().orders == []
    assert [played.runs(job)[0].outcome.failed for job in (started, on_its_way)] == [22, 22]
    assert (letters(), alerts.list_alerts(ROOT)) == ({}, [])


def test_one_token_serves_many_hosts_until_it_expires_and_a_join_may_be_repeated(played, wait):
    secret = JoinToken.parse(agents.create_join_token(ROOT, days=3).token).secret
    for name, instance in ("a", "1"), ("b", "2"), ("b", "2"):
        join(name, secret, instance=instance)
        with pytest.raises(Conflict):
            join(name, secret, instance="3")
    wait(3 * 86400 - 60)
    join("c", secret)
    wait(120)
    with pytest.raises(Denied, match="expired"):
        join("d", secret)


def test_a_host_that_joins_disabled_takes_no_job_until_it_is_enabled(played):
    join("new", disabled=True)
    agents.report(agents.Agent("new", None), Reports(load=LOAD))
    job = played.submit(queues=["*@new"])
    run_cycle()
    assert (letters(), fates(played, job)) == ({"new": "d"}, [])
    queues.change_state(ROOT, ["all.q@new"], "enable")
    run_cycle()
    assert fates(played, job) == ["transferring"]


def test_a_copy_of_an_agent_waits_and_is_refused_once_the_first_has_spoken(played, wait):
    job = running(played)
    wait(10)
    with pytest.raises(Unavailable, match="to be sure"):
        played.node1.report(load=LOAD, holding=[], sender=Sender("c", 5, 1))
    played.node1.report(load=LOAD)
    with pytest.raises(Conflict, match="already running"):
        played.node1.report(load=LOAD, holding=[], sender=Sender("c", 6, 2))
    played.submit(queues=["*@node1"])
    run_cycle()
    assert agents.orders(played.node1.agent, Poll(0, "", "c")).orders == []
    assert fates(played, job) == ["running"]


def test_a_rebooted_host_takes_its_name_back_and_its_jobs_are_lost(played, wait):
    job = running(played)
    wait(81)
    played.node1.report(load=LOAD, holding=[], sender=Sender("b", 30, 1))
    assert (played.job(job).state, played.runs(job)[0].outcome.failed) == ("failed", 22)


def test_a_repeated_first_report_does_not_give_up_what_has_started_since(played):
    first = {"load": LOAD, "holding": [], "sender": Sender("", 5, 0)}
    played.node1.report(**first)
    job = running(played)
    played.node1.report(**first)
    assert fates(played, job) == ["running"]


@pytest.mark.parametrize("skew", [-3600, 0, 3600])
def test_a_hosts_wrong_clock_moves_no_run_out_of_its_time(played, wait, skew):
    wait(0)
    job, began = played.submit(), time.time()
    run_cycle()
    wait(10)
    report = RunReport(RunKey(job, 1, 1), 1, Start(began + 1 + skew, "", ""), End(began + 8 + skew, 0))
    played.node1.report(report, sender=Sender("", 1, 1))
    (run,) = played.runs(job)
    assert (run.started_at - began, run.ended_at - run.started_at) == ({-3600: 0, 0: 1, 3600: 3}[skew], 7)


def test_another_protocol_raises_an_alert_and_moves_no_job(played, moving, silence):
    job = running(played, rerun=True)
    assert agents.protocol_complaint(played.node1.agent, str(PROTOCOL)) is None
    assert "upgrade the server" in agents.protocol_complaint(played.node1.agent, str(PROTOCOL + 1))
    assert "upgrade the agent" in agents.protocol_complaint(played.node1.agent, "rubbish")
    assert "node1 speaks protocol 0" in alerts.list_alerts(ROOT)[0].message
    silence(played.node1, 1000)
    played.node1.report(load=LOAD)
    assert (fates(played, job), alerts.list_alerts(ROOT)) == (["running"], [])


@pytest.mark.parametrize("readings", range(4))
def test_a_pause_at_any_point_of_a_tick_is_seen(monkeypatch, readings):
    clock = chain([100] * readings, repeat(200))
    monkeypatch.setattr("gridweb.dispatch.vigil.time", SimpleNamespace(time=clock.__next__))
    watch = Vigil()
    watch._last_tick = 100
    for _ in range(2):
        watch.tick()
    assert watch.listening_since() == 200
