import pytest

from gridweb.cluster.kinds.hosts import HOST_GROUP
from gridweb.cluster.kinds.queues import QUEUE
from gridweb.cluster.kinds.settings import GLOBAL
from gridweb.database import sql
from gridweb.dispatch import cycle, delivery, hosts, simulation, thresholds
from gridweb.dispatch.cycle import run_cycle
from gridweb.jobs import rows
from gridweb.jobs.rows import RUN_IDS
from gridweb.language.spec import Parallel
from gridweb.services import configuration, control, jobs, pe_tasks, queues
from gridweb_agent.wire import End, RunKey, RunReport, Start
from support.cluster import ALICE, LOAD, ROOT, PlayedHost, targets
from support.statements import statements


def test_an_order_is_resent_until_it_is_acknowledged(played, wait):
    job = played.submit()
    run_cycle()
    assert len(played.node1.poll().orders) == 1
    delivery.resend_overdue()
    assert played.node1.poll().orders == []
    wait(11)
    delivery.resend_overdue()
    assert [order.run for order in played.node1.obey()] == [RunKey(job, 1, 1)]
    wait(11)
    delivery.resend_overdue()
    assert played.node1.poll().orders == []
    assert [step.kind for step in jobs.history(job)] == ["pending", "transferring", "resent", "running"]


def test_a_kill_is_resent_and_an_older_acknowledgement_does_not_settle_it(played, wait):
    job = played.submit()
    run_cycle()
    (start,) = played.node1.poll().orders
    control.delete(ALICE, targets(job))
    played.node1.poll()
    played.node1.report(RunReport(start.run, start.serial, Start(1, "/o", "/e")))
    wait(11)
    delivery.resend_overdue()
    assert [(order.wanted, order.launch) for order in played.node1.poll().orders] == [("kill", None)]


def test_an_unheard_host_gets_nothing_until_it_reports_again(played, wait):
    job = played.submit(queues=["*@node1"])
    run_cycle()
    wait(301)
    played.node2.report(load=LOAD)
    hosts.mark_unheard()
    delivery.resend_overdue()
    assert [queue.letters for queue in queues.queue_instances()] == ["u", ""]
    assert played.node1.poll().orders == []
    second = played.submit(queues=["*@node1"])
    run_cycle()
    assert played.job(second).state == "waiting"
    played.node1.report(load=LOAD)
    played.settle()
    assert [played.runs(each)[0].state for each in (job, second)] == ["running", "running"]


def test_late_repeated_unknown_and_foreign_reports_change_nothing(played):
    job = played.submit()
    played.settle()
    key, start = RunKey(job, 1, 1), Start(5, "/x", "/x")
    played.node2.report(RunReport(key, 99, end=End(9, exit_status=1)))
    played.node1.report(RunReport(RunKey(job, 1, 2), end=End(9, exit_status=2)), RunReport(RunKey(77, 1, 1), 1, start))
    played.node1.report(*[RunReport(key, end=End(9, exit_status=3))] * 2)
    before = played.runs(job), jobs.history(job)
    played.node1.report(RunReport(key, 99, start, End(10, exit_status=4)))
    assert (played.runs(job), jobs.history(job)) == before
    assert played.runs(job)[0].outcome.exit_status == 3


def test_a_restarted_agent_loses_only_what_it_has_no_record_of(played):
    kept, forgotten = (played.submit(queues=["*@node1"]) for _ in range(2))
    played.settle()
    undelivered = played.submit(queues=["*@node1"])
    run_cycle()
    played.node1.report(holding=[RunKey(kept, 1, 1)])
    assert [played.runs(job)[0].state for job in (kept, forgotten, undelivered)] == [
        "running",
        "finished",
        "transferring",
    ]
    assert played.runs(forgotten)[0].outcome.failed == 22


def test_large_scripts_are_delivered_a_few_at_a_time(played):
    for _ in range(4):
        played.submit(script="#" * 3 * 2**20, queues=["*@node1"])
    run_cycle()
    assert [len(played.node1.poll().orders) for _ in range(3)] == [2, 2, 0]


def test_simulated_jobs_end_even_if_the_simulation_is_switched_off(played, wait):
    configuration.update(ROOT, HOST_GROUP, "@allhosts", {"hostlist": ["made-up"]})
    configuration.update(ROOT, GLOBAL, "global", {"qmaster_params": "SIMULATE_EXECDS=true"})
    job = played.submit(command="sleep", args=["60"])
    run_cycle()
    configuration.update(ROOT, GLOBAL, "global", {"qmaster_params": "none"})
    for seconds, state in (0, "running"), (59, "running"), (2, "succeeded"):
        wait(seconds)
        simulation.play_hosts()
        assert played.job(job).state == state


def test_a_simulated_parallel_job_is_not_said_to_lack_its_slave_hosts(played):
    configuration.update(ROOT, GLOBAL, "global", {"qmaster_params": "SIMULATE_EXECDS=true"})
    job = played.submit(command="sleep", args=["60"], parallel=Parallel("mpi", 8))
    run_cycle()
    simulation.play_hosts()
    assert (played.job(job).state, pe_tasks.shares(played.runs(job)[0])) == ("running", [])


def test_an_agent_without_root_gets_only_its_own_users_jobs(played):
    PlayedHost("desk", only_user="bob")
    job = played.submit(queues=["*@desk"])
    run_cycle()
    assert played.job(job).state == "waiting"


def test_an_instance_removed_under_a_job_in_transfer_still_starts_it(played):
    job = played.submit(queues=["*@node2"])
    run_cycle()
    configuration.update(ROOT, HOST_GROUP, "@allhosts", {"hostlist": []})
    played.settle()
    assert [(queue.name, queue.letters, queue.used) for queue in queues.queue_instances()] == [("all.q@node2", "o", 1)]
    played.end(job)
    assert queues.queue_instances() == []


@pytest.mark.parametrize(
    "interference",
    [
        lambda: control.set_holds(ALICE, targets(1)),
        lambda: control.delete(ALICE, targets(1)),
        lambda: queues.change_state(ROOT, ["all.q"], "disable"),
        lambda: configuration.update(ROOT, QUEUE, "all.q", {"seq_no": 5}),
        lambda: sql.advance(RUN_IDS),  # as another scheduler would
    ],
)
def test_a_plan_that_was_overtaken_is_not_committed(played, monkeypatch, interference):
    job, commit = played.submit(), cycle._commit

    def late_commit(*arguments):
        interference()
        return commit(*arguments)

    monkeypatch.setattr(cycle, "_commit", late_commit)
    assert not run_cycle()
    assert played.runs(job) == []
    assert [queue.used for queue in queues.queue_instances()] == [0, 0]


def test_a_suspend_threshold_stops_the_newest_job_and_lets_it_go_on(played, wait):
    configuration.update(ROOT, QUEUE, "all.q", {"suspend_thresholds": "np_load_avg=2", "suspend_interval": "0:0:10"})
    job = played.submit(tasks="1-3", queues=["*@node1"])
    played.settle()
    for load, seconds, suspended in (
        (3, 11, ["", "", "T"]),
        (3, 1, ["", "", "T"]),
        (3, 11, ["", "T", "T"]),
        (0, 11, ["", "", "T"]),
    ):
        played.node1.report(load=LOAD | {"np_load_avg": float(load)})
        wait(seconds)
        thresholds.step()
        assert [run.suspension for run in played.runs(job)] == suspended


def test_a_cycle_asks_no_more_queries_however_many_jobs_wait(played):
    def queries():
        with statements() as asked:
            run_cycle()
        return len(asked)

    played.submit(tasks="1-9")
    played.settle()
    run_cycle()
    played.submit()
    few = queries()
    for _ in range(200):
        played.submit()
    assert queries() <= few


def test_reported_runs_are_read_together_and_only_those_named(played):
    array, *plain = played.submit(tasks="1-4"), *(played.submit() for _ in range(4))
    played.settle()
    named = [RunKey(array, task, 1) for task in (1, 2, 4)] + [RunKey(job, 1, 1) for job in plain[1:]]
    with statements() as asked:
        found = rows.runs_by_key([*named, RunKey(plain[0], 2, 1), RunKey(array, 3, 2), RunKey(99, 1, 1)])
    assert (set(found), len(asked)) == (set(named), 4)
