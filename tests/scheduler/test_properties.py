"""Generated clusters and jobs, held against the reference scheduler and against what must never happen."""

import math
import random
from collections import Counter
from dataclasses import replace
from itertools import islice

import msgspec
import pytest

from gridweb.scheduler import ranking
from gridweb.scheduler.engine import Scheduler
from gridweb.scheduler.model import Host, Policy
from gridweb.scheduler.timeline import MARGIN
from gridweb.scheduler.types import HostStatus, Line, WaitingJob, Window
from support.random_clusters import random_cluster, random_demand, random_status, some, with_policies
from support.reference_scheduler import Reference
from support.scheduling import (
    LOAD,
    NOW,
    demand,
    grants,
    queue,
    reserving,
    scheduler_of,
    serve,
)


def as_shares(grant):
    return [(f"{part.queue}@{part.host}", part.slots) for part in grant.parts]


def everything_available(scheduler):
    return [scheduler.resources(each.queue, each.host) for each in scheduler.cluster.instances]


class Simulation:
    def __init__(self, seed, policies=False, **policy):
        self.rng = rng = random.Random(seed)
        self.cluster = with_policies(rng, random_cluster(rng)) if policies else random_cluster(rng)
        self.cluster = replace(self.cluster, policy=replace(self.cluster.policy, **policy))
        self.scheduler, self.reference = Scheduler(self.cluster), Reference(self.cluster)
        self.demands = list(dict.fromkeys(random_demand(rng) for _ in range(7)))
        if policies:
            extras = (some(rng, 0.15, deadline=[NOW + 150, NOW + 3600], override_tickets=[90]) for _ in self.demands)
            self.demands = [msgspec.structs.replace(each, **next(extras)) for each in self.demands]
        self.live = []  # in step with the reference's runs
        self.now = NOW

    def change(self):
        """Time passes, hosts report, queues open and close, runs end, and now and then the scheduler is made anew."""
        rng, reference = self.rng, self.reference
        self.now += rng.choice([0, 8, 16, 100])
        for position in reversed(range(len(self.live))):
            if rng.random() < 0.4:
                del reference.runs[position]
                self.scheduler.release(*self.live.pop(position))
        chance = 0.3 if reference.statuses else 0.95
        reports = {host: random_status(rng) for host in self.cluster.hosts if rng.random() < chance}
        if self.cluster.quota_sets:  # a limit that shrinks would be exceeded with no fault of the scheduler's
            reports = {host: each._replace(load=each.load | {"num_proc": 4}) for host, each in reports.items()}
        reference.statuses |= reports
        if rng.random() < 0.2:
            self.scheduler, reports = Scheduler(self.cluster), reference.statuses
            for run in self.live:
                self.scheduler.book(*run)
        self.scheduler.set_hosts(reports, {})
        reference.closed = {(each.queue, each.host): "d" for each in self.cluster.instances if rng.random() < 0.08}
        self.scheduler.set_closed(reference.closed)

    def cycle(self):
        rng = self.rng
        jobs = [WaitingJob(id, self.now - 40 + id // 2 * 5, rng.choice([1, 1, 1, 3])) for id in range(10)]
        waiting = [(rng.choice(self.demands), job) for job in jobs]
        lines = []
        for category, each in enumerate(self.demands):
            if own := [job for wanted, job in waiting if wanted is each]:
                lines.append(Line(category, each, own))
        limit = rng.choice([3, 100, 100])
        plan = self.scheduler.plan(self.scheduler.lines(lines), self.now, limit)
        assert not plan.broken
        self.live += [(self.demands[each.category], each.grant, self.now) for each in plan.placements]
        placed = [(each.job, each.grant.pe, as_shares(each.grant)) for each in plan.placements]
        return placed, self.reference.plan(waiting, self.now, limit)

    def check_nothing_is_overbooked(self):
        for instance in self.cluster.instances:
            assert not any(
                self.reference.overbooked(each, self.reference.runs) for each in self.reference.holders(instance)
            )
        assert not self.reference.over_quota(self.reference.runs)
        held = Counter()
        for wanted, grant, _ in self.live:
            for part in grant.parts:
                ids = dict(part.ids).get("gpu", ())
                assert len(ids) == dict(wanted.hard).get("gpu", 0) * part.slots
                held.update((part.host, each) for each in ids)
        assert all(count <= self.cluster.hosts[host].offer.ids["gpu"].count(id) for (host, id), count in held.items())


@pytest.mark.parametrize("seed", range(220))
def test_placements_are_the_reference_schedulers_and_overbook_nothing(seed, monkeypatch):
    monkeypatch.setattr(ranking, "WALK", (1, 2, ranking.WALK)[seed % 3])  # so that small clusters take both searches
    simulation = Simulation(seed, policies=seed >= 150)
    for _ in range(4):
        simulation.change()
        placed, expected = simulation.cycle()
        assert placed == expected
        simulation.check_nothing_is_overbooked()
    for run in simulation.live:
        simulation.scheduler.release(*run)
    fresh = Scheduler(simulation.cluster)
    fresh.set_hosts(simulation.reference.statuses, {})
    assert everything_available(simulation.scheduler) == everything_available(fresh)
    assert simulation.scheduler.instance_status(simulation.now) == fresh.instance_status(simulation.now)
    assert not simulation.scheduler.quota_use()


@pytest.mark.parametrize("seed", range(1000, 1130))
def test_explanations_agree_with_placement(seed):
    simulation = Simulation(seed, policies=seed >= 1100)
    for _ in range(3):
        simulation.change()
        scheduler, now = simulation.scheduler, simulation.now
        for wanted in simulation.demands:
            explanation = scheduler.explain(wanted, now)
            given = grants(scheduler, wanted, now=now)
            assert bool(given) == (explanation.standing == "runnable")
            assert given or any(cause.text in explanation.summary for cause in explanation.causes)
            for grant in given:
                assert {name for name, _ in as_shares(grant)} <= set(explanation.candidates)
                scheduler.release(wanted, grant, now)
            if explanation.standing == "never":
                empty = Scheduler(simulation.cluster)
                empty.set_hosts({h: s._replace(heard=True) for h, s in simulation.reference.statuses.items()}, {})
                assert not grants(empty, wanted)
        simulation.cycle()


class Backfilling:
    """A cluster in which jobs run for as long as they said, or for some time if they did not."""

    def __init__(self, seed):
        policy = {"max_reservation": 3, "maxujobs": 0, "weight_priority": 99, "load_adjustments": {}}
        simulation = Simulation(seed, policies=seed % 2, **policy)
        self.rng, self.reference, self.now = simulation.rng, simulation.reference, NOW
        # A reservation does not keep a queue's superior from suspending it.
        instances = tuple(replace(each, subordinates={}) for each in simulation.cluster.instances)
        self.scheduler = Scheduler(replace(simulation.cluster, instances=instances))
        self.reference.statuses = dict.fromkeys(simulation.cluster.hosts, HostStatus(LOAD))
        self.scheduler.set_hosts(self.reference.statuses, {})
        self.run_times = self.rng.choice([[100, 300, 500], [100, 300, 500, None]])
        self.live = []  # each with its true end

    def some_job(self, **fields):
        made, seconds = random_demand(self.rng), self.rng.choice(self.run_times)
        hard = {name: value for name, value in made.hard if name != "h_rt"} | ({"h_rt": seconds} if seconds else {})
        return msgspec.structs.replace(made, hard=tuple(sorted(hard.items())), immediate=False, **fields)

    def cycle(self, *first):
        """Returns whether the first job started."""
        return any(placement.job == 1 for placement in self.start([*first, *(self.some_job() for _ in range(12))]))

    def start(self, jobs):
        placements = serve(self.scheduler, *jobs, now=self.now, submitted=self.now)
        for placement in placements:
            wanted = jobs[placement.job - 1]
            self.live.append((wanted, placement.grant, self.now, self.now + dict(wanted.hard).get("h_rt", 450)))
        return placements

    def go_to_next_end(self):
        self.now = min(end for *_, end in self.live)
        for *run, _ in (run for run in self.live if run[-1] == self.now):
            self.scheduler.release(*run)
        self.live = [run for run in self.live if run[-1] > self.now]

    def check_reservations_fit(self):
        booked = [run[:3] for run in self.live] + [each[1:] for each in self.scheduler.reservations() if each.start]
        for moment in (each.start for each in self.scheduler.reservations() if each.start):
            runs = []
            for wanted, grant, start in booked:
                limit = self.reference.instances[as_shares(grant)[0][0]].attributes.get("h_rt", math.inf)
                if start <= moment < start + dict(wanted.hard).get("h_rt", limit) + MARGIN:
                    runs.append((wanted, grant.pe, dict(as_shares(grant)), start))
            holders = (holder for each in self.reference.instances.values() for holder in self.reference.holders(each))
            assert not any(self.reference.overbooked(holder, runs) for holder in holders)
            assert not self.reference.over_quota(runs)
            for name, pe in self.scheduler.cluster.pes.items():
                assert sum(sum(run[2].values()) for run in runs if run[1] == name) <= pe.slots


@pytest.mark.parametrize("seed", range(2000, 2060))
def test_no_stream_of_later_jobs_delays_a_reserved_one(seed):
    cluster = Backfilling(seed)
    for _ in range(3):
        cluster.cycle()
        cluster.now += 20
    candidates = (reserving(cluster.some_job(priority=1000)) for _ in range(60))
    blocked = (
        each for each in candidates if cluster.scheduler.explain(each, cluster.now).standing in ("busy", "limited")
    )
    waiting = [
        msgspec.structs.replace(each, priority=1000 - 200 * rank) for rank, each in zip(range(3), blocked, strict=False)
    ]
    last_end, promised = max((end for *_, end in cluster.live), default=0), []
    while waiting and not cluster.cycle(*waiting):
        cluster.check_reservations_fit()
        promised += [each.start - MARGIN for each in cluster.scheduler.reservations() if each.job == 1 and each.start]
        cluster.go_to_next_end()
        assert cluster.now <= min(promised, default=last_end)


@pytest.mark.parametrize("seed", range(3000, 3030))
def test_an_advance_reservation_always_has_room_for_the_job_that_it_was_made_for(seed):
    cluster = Backfilling(seed)
    cluster.cycle()
    scheduler, start = cluster.scheduler, NOW + 600
    found = ((each, scheduler.find_room(each, start, start + 900, NOW)) for each in iter(cluster.some_job, None))
    for wanted, grant in islice((each for each in islice(found, 30) if each[1]), 1):
        scheduler.set_windows([Window(1, grant, start, start + 900)])
        inside = msgspec.structs.replace(wanted, advance_reservation=1)
        while cluster.now < start:
            assert not cluster.cycle(inside)
            if cluster.live:
                cluster.go_to_next_end()
            else:
                cluster.now = start
        cluster.cycle()
        (given,) = grants(scheduler, inside, now=cluster.now)
        assert sorted(as_shares(given)) == sorted(as_shares(grant))


@pytest.mark.parametrize("seed", range(60))
def test_a_parallel_job_uses_up_the_lower_seq_no_on_all_hosts_first(seed):
    rng = random.Random(seed)
    hosts = [f"node{n}" for n in range(1, 9)]
    names = rng.sample(["a.q", "b.q", "c.q"], 3)  # in the order of their seq_no, which also differs by host
    instances = [
        instance
        for rank, name in enumerate(names)
        for host in rng.sample(hosts, rng.randint(1, 8))
        for instance in queue(name, [host], slots=rng.randint(1, 4), seq_no=10 * rank + rng.randint(0, 9))
    ]
    scheduler = scheduler_of(instances, map(Host, hosts), policy=Policy("seqno"))
    scheduler.set_hosts({host: HostStatus(LOAD | {"np_load_avg": rng.random()}) for host in hosts}, {})
    free = Counter()
    for instance in instances:
        free[instance.queue] += instance.slots
    while free.total():
        (grant,) = grants(scheduler, demand(parallel=(rng.choice(["fill", "spread"]), rng.randint(1, free.total()))))
        for part in grant.parts:
            free[part.queue] -= part.slots
        last = max(names.index(part.queue) for part in grant.parts)
        assert not any(free[name] for name in names[:last])


@pytest.mark.parametrize("seed", range(3000, 3060))
def test_earlier_passes_do_not_change_what_is_reserved(seed):
    cluster = Backfilling(seed)
    waiting = []
    for step in range(8):
        fresh = Scheduler(cluster.scheduler.cluster)
        fresh.set_hosts(cluster.reference.statuses, {})
        for *run, _ in cluster.live:
            fresh.book(*run)
        jobs = [*waiting, *(cluster.some_job() for _ in range(6))]
        expected = serve(fresh, *jobs, now=cluster.now, submitted=cluster.now)
        assert cluster.start(jobs) == expected
        assert cluster.scheduler.reservations() == fresh.reservations()
        waiting.append(reserving(cluster.some_job(priority=1000)))
        if cluster.live and step % 3 == 2:
            cluster.go_to_next_end()
