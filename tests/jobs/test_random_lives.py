"""Random users, admins and hosts, with orders and reports lost and repeated."""

import random
import time
from collections import Counter

import pytest

from gridweb.dispatch import delivery
from gridweb.dispatch.cycle import run_cycle
from gridweb.dispatch.invariants import violations
from gridweb.jobs import rows
from gridweb.language.spec import Parallel
from gridweb.services import control, jobs, queues
from gridweb_agent.wire import End, RunReport
from support.cluster import ROOT, targets

ENDS = [{"exit_status": 0}] * 4 + [{"exit_status": 1}, {"exit_status": 99}, {"exit_status": 100}, {"signal": 9}]
ACTIONS = [
    control.delete,
    control.set_holds,
    control.set_suspended,
    control.clear_error,
    lambda *whom: control.delete(*whom, force=True),
    lambda *whom: control.set_holds(*whom, on=False),
    lambda *whom: control.reschedule(*whom, force=True),
]


@pytest.mark.parametrize("seed", range(12))
def test_no_job_is_lost_or_doubled_and_usage_returns_to_zero(played, monkeypatch, seed):
    chance, clock, submitted = random.Random(seed), [time.time()], [played.submit()]
    monkeypatch.setattr(time, "time", lambda: clock[0])

    def submit():
        shape = chance.choice(
            [{}, {"tasks": "1-7"}, {"tasks": "2-9:3", "max_running": 1}, {"parallel": Parallel("mpi", 5)}]
        )
        wait = chance.choice(
            [{}, {}, {"after": [chance.choice(submitted)]}, {"after_success": [chance.choice(submitted)]}]
        )
        submitted.append(played.submit(**shape, **wait))

    def act():
        tasks = chance.choice([None, [range(chance.randint(1, 4), 8, chance.randint(1, 2))]])
        chance.choice(ACTIONS)(ROOT, targets(chance.choice(submitted[-6:]), tasks=tasks))

    def end_or_repeat():
        for run in chance.sample(known := rows.runs_where("TRUE ORDER BY id DESC LIMIT 12"), min(3, len(known))):
            host = played.node1 if run.host == "node1" else played.node2
            host.report(RunReport(run.key, end=End(clock[0], **chance.choice(ENDS))))

    def resend():
        clock[0] += 11
        delivery.resend_overdue()

    moves = [
        submit,
        act,
        run_cycle,
        run_cycle,
        end_or_repeat,
        resend,
        played.node1.obey,
        played.node2.obey,
        played.node1.poll,
    ]
    for _ in range(150):
        chance.choice(moves)()
        booked = Counter()
        for run in rows.runs_where(rows.LIVE):
            booked.update({part.host: part.slots for part in run.grant.parts})
        assert [queue.used for queue in queues.queue_instances()] == [booked["node1"], booked["node2"]]
        assert max(booked.values(), default=0) <= 4
    assert violations() == []

    while unfinished := jobs.unfinished_jobs(["*"]).jobs:
        control.set_holds(ROOT, targets("*"), ["*"], on=False)
        control.clear_error(ROOT, targets("*"), ["*"])
        resend()
        played.settle()
        for job in unfinished:
            played.end(job.id)
    assert [queue.used for queue in queues.queue_instances()] == [0, 0]
