"""Generated clusters and jobs, held against the reference scheduler and against what must never happen."""

import random
from collections import Counter
from dataclasses import replace

import msgspec
import pytest

from gridweb.scheduler import ranking
from gridweb.scheduler.engine import Scheduler
from gridweb.scheduler.model import Access, Host, Policy, QueueInstance
from gridweb.scheduler.types import HostStatus, Line, WaitingJob
from support.reference_scheduler import Reference
from support.scheduling import LOAD, NOW, PES, G, cluster_of, demand, grants, offer, queue, scheduler_of

USERS = ("ann", "bob", "cy")
STAFF = frozenset({"staff"})


def some(rng, chance, **choices):
    return {name: rng.choice(values) for name, values in choices.items() if rng.random() < chance}


def random_access(rng):
    return Access(**some(rng, 0.03, users=[STAFF], barred_users=[STAFF], projects=[frozenset({"wing"})]))


def random_host(rng, name, with_slots):
    values = some(
        rng, 0.6, ram=[4 * G, 9 * G], share=[0.3, 1.0], os=["Rocky8", "debian"], disk=[1, 3], excl=[1], rush=[1]
    )
    values |= some(rng, 0.3, gpu=[("a", "b"), ("a", "a", "b")], lic=[1, 2]) | some(rng, 0.05, secret=[1])
    values |= some(rng, 1 if with_slots else 0.3, slots=[2, 5, 8])
    return Host(name, offer(**values), random_access(rng), some(rng, 0.2, np_load_avg=[0.5, 2]))


def random_instance(rng, name, host, seq_no):
    return QueueInstance(
        name,
        host,
        slots=rng.choice([0, 1, 2, 3, 4, 4, 6]),
        seq_no=seq_no + rng.choice([0, 0, 0, 1, 15]),
        batch=rng.random() < 0.95,
        interactive=rng.random() < 0.6,
        pes=frozenset(pe for pe in PES if rng.random() < 0.85),
        offer=offer(**some(rng, 0.15, ram=[3 * G], share=[0.5], lic=[1], excl=[1])),
        access=random_access(rng),
        attributes=some(rng, 0.4, h_rt=[600, 3600], h_rss=[4 * G]),
        load_thresholds=some(rng, 0.4, np_load_avg=[0.75, 1.75]),
    )


def random_cluster(rng):
    formula = rng.choice([(("np_load_avg", 1),)] * 3 + [(("slots", 1),), (("slots", -0.25), ("np_load_avg", 2))])
    hosts = [random_host(rng, f"node{n}", formula[0][0] == "slots") for n in range(1, rng.randint(4, 8))]
    queues = [(name, rng.choice([0, 10, 20])) for name in ("a.q", "b.q", "c.q")[: rng.randint(1, 3)]]
    instances = [random_instance(rng, q, host.name, seq) for q, seq in queues for host in hosts if rng.random() < 0.8]
    policy = Policy(
        rng.choice(["load", "seqno"]),
        formula,
        some(rng, 0.6, np_load_avg=[0.5, 1]) | some(rng, 0.2, mem_free=[2 * G]),
        load_adjustment_decay_time=64,
        maxujobs=rng.choice([0, 0, 0, 4]),
        weight_waiting_time=rng.choice([0, 0, 40]),
    )
    pes = {name: replace(pe, slots=rng.choice([5, 12, 12]), access=random_access(rng)) for name, pe in PES.items()}
    everywhere = offer(**some(rng, 0.4, lic=[2, 5], share=[1.5], disk=[2, 7]) | some(rng, 0.1, slots=[12]))
    return cluster_of(instances, hosts, everywhere, policy, pes=pes, access_lists={"staff": frozenset({"ann"})})


def random_status(rng):
    load = LOAD | {"np_load_avg": rng.choice([0, 0, 0.25, 0.5, 1])} | some(rng, 0.6, heat=[20, 90])
    load |= some(rng, 0.2, arch=["lx-arm64"], mem_free=[3 * G], num_proc=[2])
    return HostStatus(load, rng.random() < 0.93, "bob" if rng.random() < 0.05 else None)


def random_demand(rng):
    hard = some(rng, 0.12, ram=[0.0, 2 * G], share=[0.1, 0.25], lic=[1, 2], disk=[1, 2], h_rt=[60, 1000])
    hard |= some(rng, 0.08, mem_free=[2 * G, 6 * G], h_rss=[3 * G, 5 * G], gpu=[1, 2], excl=[1], rush=[1])
    hard |= some(rng, 0.04, os=["ROCKY*"], arch=["*amd64"], hostname=["node[12]"], secret=[1], heat=[50], num_proc=[4])
    settings = some(rng, 0.2, queues=[("a.q@*",), ("*@node1", "b.q@*")], priority=[-100, 100])
    if rng.random() < 0.45:
        fewest = rng.randint(1, 6)
        settings["parallel"] = rng.choice([*PES, "*"]), fewest, rng.choice([fewest, fewest, fewest + 3, 9999999])
        settings |= some(rng, 0.2, master_queues=[("*@node2",), ("b.q@*",)])
    else:
        hard |= some(rng, 0.1, slots=[2, 3])
    soft = some(rng, 0.15, os=["debian"], heat=[50], hostname=["node3"])
    made = demand(rng.choice(USERS), soft=soft, **settings, **hard)
    return msgspec.structs.replace(made, **some(rng, 0.1, immediate=[True], project=["wing"]))


def as_shares(grant):
    return [(f"{part.queue}@{part.host}", part.slots) for part in grant.parts]


def everything_available(scheduler):
    return [scheduler.resources(each.queue, each.host) for each in scheduler.cluster.instances]


class Simulation:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.cluster = random_cluster(rng)
        self.scheduler, self.reference = Scheduler(self.cluster), Reference(self.cluster)
        self.demands = list(dict.fromkeys(random_demand(rng) for _ in range(7)))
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
                lines.append(Line(category, each, iter(own), rng.choice([None, own[0].submitted])))
        limit = rng.choice([3, 100, 100])
        plan = self.scheduler.plan(lines, self.now, limit)
        assert not plan.broken
        self.live += [(self.demands[each.category], each.grant, self.now) for each in plan.placements]
        placed = [(each.job, each.grant.pe, as_shares(each.grant)) for each in plan.placements]
        return placed, self.reference.plan(waiting, self.now, limit)

    def check_nothing_is_overbooked(self):
        for instance in self.cluster.instances:
            assert not any(
                self.reference.overbooked(each, self.reference.runs) for each in self.reference.holders(instance)
            )
        held = Counter()
        for wanted, grant, _ in self.live:
            for part in grant.parts:
                ids = dict(part.ids).get("gpu", ())
                assert len(ids) == dict(wanted.hard).get("gpu", 0) * part.slots
                held.update((part.host, each) for each in ids)
        assert all(count <= self.cluster.hosts[host].offer.ids["gpu"].count(id) for (host, id), count in held.items())


@pytest.mark.parametrize("seed", range(150))
def test_placements_are_the_reference_schedulers_and_overbook_nothing(seed, monkeypatch):
    monkeypatch.setattr(ranking, "WALK", (1, 2, ranking.WALK)[seed % 3])  # so that small clusters take both searches
    simulation = Simulation(seed)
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


@pytest.mark.parametrize("seed", range(1000, 1100))
def test_explanations_agree_with_placement(seed):
    simulation = Simulation(seed)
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
