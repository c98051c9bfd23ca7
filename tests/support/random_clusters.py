"""Generated clusters and jobs, for the scheduler's property tests."""

from dataclasses import replace

import msgspec

from gridweb.scheduler.model import Access, Entitlement, Host, Policy, QueueInstance, Sharing
from gridweb.scheduler.types import HostStatus
from support.scheduling import (
    LOAD,
    PES,
    G,
    cluster_of,
    demand,
    offer,
    quota_sets,
)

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


def random_rule(rng):
    filters = some(rng, 0.5, users=["{*}", "*", "@staff", "{!bob}", "ann,cy"], hosts=["{*}", "@fast", "{@fast,!node1}"])
    filters |= some(rng, 0.2, projects=["*", "!*", "{*}"], pes=["*", "{*}", "!fill"], queues=["{*}", "a.q", "!a.q"])
    limits = some(rng, 0.2, ram=["3G", "8G"], lic=[1, 3], disk=[2], share=[0.3], h_rt=[600])
    limits["slots"] = rng.choice([0, 1, 2, 3, 5, 8, *["$num_proc*0.5"] * 3 * filters.get("hosts", "").startswith("{")])
    written = ",".join(f"{name}={limit}" for name, limit in limits.items())
    return " ".join([*(f"{kind} {scope}" for kind, scope in filters.items()), "to", written])


def with_policies(rng, cluster):
    sets = ([random_rule(rng) for _ in range(rng.randint(1, 3))] for _ in range(rng.randint(1, 2)))
    entitled = {name: Entitlement(rng.choice([0, 0, 700]), rng.choice([0, 10, 30])) for name in (*USERS, "wing")}
    weights = {"user": 0.5, "project": 0.25, "department": 0.25, "job": 0}
    sharing = Sharing(entitled, projects=entitled, functional_tickets=1000, weights=weights, hierarchy="")
    subordinates = some(rng, 0.4, **{"b.q": [0, 1, 2], "c.q": [1]})
    return replace(
        cluster,
        instances=tuple(replace(e, subordinates=subordinates) if e.queue == "a.q" else e for e in cluster.instances),
        # The search on the roomiest hosts, which a global per-host consumable calls for, takes no notice of quotas.
        global_host=Host("global", offer(**{k: v for k, v in cluster.global_host.offer.values.items() if k != "disk"})),
        host_groups={"@fast": frozenset({"node1", "node2", "node4"})},
        quota_sets=quota_sets(*sets),
        sharing=rng.choice([sharing, Sharing()]),
        policy=replace(cluster.policy, weight_ticket=rng.choice([0.01, 1])),
    )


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
