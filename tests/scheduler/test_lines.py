"""Bundles of lines spare a pass its work, and change nothing that it decides."""

import math
import random
from dataclasses import replace
from unittest import mock

import msgspec
import pytest

from gridweb.scheduler import lines, ordering, shapes
from gridweb.scheduler.engine import Scheduler
from gridweb.scheduler.model import Policy, Sharing
from gridweb.scheduler.types import Line, WaitingJob
from support.random_clusters import USERS, random_cluster, random_demand, random_status, with_policies
from support.scheduling import NOW, G, demand, grants, queue, quota_sets, reserving, scheduler_of, served, verdict

MANY = 4000
AMOUNTS = {"ram": [G / 2, G, 3 * G, 10 * G], "h_rt": [30, 200, 1000], "mem_free": [G, 6 * G, 20 * G], "disk": [1, 2]}
RESERVING = Policy(max_reservation=8, reserve_after=600)


def huge(number):
    return demand(mem_free=99 * G - number)


def large(number):
    return demand(mem_free=9 * G + number * 7919 % MANY, h_rt=3600)


def long(number):
    return demand(h_rt=7200 + number)


OVER_QUOTA = {"quota_sets": quota_sets(["users {*} to slots=1"])}
BACKLOGS = {
    "too large": (huge, {}),
    "too large, and overdue": (huge, {"policy": RESERVING}),
    "too large, and reserving": (lambda number: reserving(huge(number)), {"policy": RESERVING}),
    "each host takes one": (large, {}),
    "each host takes one, and they are overdue": (large, {"policy": RESERVING}),
    "each host takes one, and they reserve": (lambda number: reserving(large(number)), {"policy": RESERVING}),
    "waiting time counts": (large, {"policy": Policy(weight_waiting_time=1)}),
    "tickets count": (large, {"sharing": Sharing(functional_tickets=1000)}),
    "over a quota": (long, OVER_QUOTA),
    "over a quota, and overdue": (long, OVER_QUOTA | {"policy": RESERVING}),
    "at maxujobs": (long, {"policy": Policy(maxujobs=1)}),
    "wide": (lambda number: demand(parallel=("fill", 7), h_rt=7200 + number), {}),
}


@pytest.mark.parametrize(("wanted", "cluster"), BACKLOGS.values(), ids=BACKLOGS)
def test_a_pass_looks_at_few_of_the_lines_that_cannot_start(wanted, cluster):
    scheduler = scheduler_of(**cluster)
    demands = [*map(wanted, range(MANY)), demand("bob", h_rt=60, mem_free=G)]
    waiting = scheduler.lines(
        Line(job, each, [WaitingJob(job, NOW - 9000 + job, 1)]) for job, each in enumerate(demands)
    )
    with mock.patch.object(ordering, "_entry", wraps=ordering._entry) as looked_at:
        placements = scheduler.plan(waiting, NOW, 100).placements
    assert MANY in {each.job for each in placements}
    assert looked_at.call_count < 120


def test_a_job_in_a_bundle_that_was_turned_away_is_told_of_the_reservation():
    scheduler = scheduler_of(queue(hosts=["node1"]), policy=replace(RESERVING, weight_urgency=0))
    grants(scheduler, demand(h_rt=1800))
    wide, short = reserving(demand(parallel=("smp", 4))), demand("bob", h_rt=60)
    assert served(scheduler, wide, short, *map(long, range(40))) == [2]
    assert scheduler.outlook.bundles_behind
    assert verdict(scheduler, long(39))[1].startswith("what is free is reserved for job 1")
    assert scheduler.explain(demand(h_rt=60), NOW).standing == "runnable"


def test_no_run_time_is_not_the_least_run_time():
    scheduler = scheduler_of(queue(hosts=["node1"]), policy=replace(RESERVING, weight_urgency=0))
    grants(scheduler, demand(h_rt=1800))
    wide, short = reserving(demand(parallel=("smp", 4))), demand("bob", h_rt=60)
    assert served(scheduler, wide, short, demand(h_rt=0), demand(h_rt=60)) == [2, 4]


def test_nothing_is_left_of_lines_that_have_gone():
    waiting = scheduler_of().lines()
    demands = [*map(long, range(300)), demand(parallel=("(smp", 1)), msgspec.structs.replace(demand(), immediate=True)]
    for jobs in [WaitingJob(1, NOW, 1)], []:
        for category, each in enumerate(demands):
            waiting.put(Line(category, each, jobs))
        held = waiting.fronts, waiting.families, waiting.faults, waiting.immediate
        assert list(map(len, held)) == ([302, 2, 1, 1] if jobs else [0, 0, 0, 0])


def test_shapes_are_kept_for_the_lines_that_still_wait(monkeypatch):
    monkeypatch.setattr(shapes, "SPARE_DEMANDS", 2)
    scheduler, waits = scheduler_of(), [demand(hostname=f"other{number}") for number in range(5)]
    work_out = shapes.Shapes._work_out
    with mock.patch.object(shapes.Shapes, "_work_out", autospec=True, side_effect=work_out) as worked_out:
        for still_waiting in waits, waits, waits[:3], waits[:3], waits:
            served(scheduler, *still_waiting)
    assert [call.args[1] for call in worked_out.call_args_list] == waits + waits[3:]


def decisions(seed):
    """Of six passes, between which jobs come and go."""
    rng = random.Random(seed)
    cluster = with_policies(rng, random_cluster(rng)) if seed % 2 else random_cluster(rng)
    reserve = {"max_reservation": rng.choice([0, 1, 3, 32]), "reserve_after": rng.choice([0, 60, math.inf])}
    scheduler = Scheduler(replace(cluster, policy=replace(cluster.policy, **reserve)))
    scheduler.set_hosts({host: random_status(rng) for host in cluster.hosts}, {})
    kinds = [random_demand(rng), random_demand(rng), *(demand(rng.choice(USERS)) for _ in range(2))]
    kinds = [(rng.choice([each, reserving(each)]), rng.sample(sorted(AMOUNTS), rng.randint(1, 2))) for each in kinds]
    kept, by_demand, live, ids, now = scheduler.lines(), {}, [], iter(range(1, 999)), NOW
    for _ in range(6):
        for _ in range(rng.choice([0, 5, 30])):
            kind, names = rng.choice(kinds)
            hard = dict(kind.hard) | {name: rng.choice(AMOUNTS[name]) + rng.randint(0, 1) for name in names}
            wanted = msgspec.structs.replace(kind, hard=tuple(sorted(hard.items())))
            line = by_demand.setdefault(wanted, Line(len(by_demand), wanted, []))
            line.jobs.append(WaitingJob(next(ids), now, rng.choice([1, 1, 3])))
            kept.put(line)
        placements = scheduler.plan(kept, now, rng.choice([3, 100])).placements
        for each in placements:
            line = list(by_demand.values())[each.category]
            line.jobs[:] = (job for job in line.jobs if job.id != each.job)
            kept.put(line)
            live.append((line.demand, each.grant, now))
        firsts = [(line.demand, job.submitted, job.id) for line in by_demand.values() for job in line.jobs[:1]]
        ranks = scheduler.priorities(kept, now)
        yield placements, scheduler.reservations(), [ranks.waiting(*first) for first in firsts]
        now += rng.choice([1, 30, 100])
        rng.shuffle(live)
        for _ in range(len(live) // 2):
            scheduler.release(*live.pop())


@pytest.mark.parametrize("seed", range(60))
def test_the_decisions_are_those_without_bundles(seed, monkeypatch):
    monkeypatch.setattr(lines, "WIDTH_BITS", (1, 2, lines.WIDTH_BITS)[seed % 3])
    bundled = list(decisions(seed))
    monkeypatch.setattr(lines, "without_amounts", lambda wanted, complexes: wanted)
    assert bundled == list(decisions(seed))
