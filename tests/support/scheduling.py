"""Small clusters for the scheduler's tests."""

from msgspec.structs import replace

from gridweb.cluster.policies import quota_rules
from gridweb.language.values import Complex
from gridweb.scheduler.engine import Scheduler
from gridweb.scheduler.model import Cluster, Host, Offer, ParallelEnvironment, Policy, QueueInstance
from gridweb.scheduler.types import Demand, HostStatus, Line, WaitingJob

G = 2.0**30
NOW = 1_800_000_000.0
NODES = ("node1", "node2", "node3")
LOAD = {"arch": "lx-amd64", "num_proc": 4.0, "np_load_avg": 0.0, "mem_total": 16 * G, "mem_free": 15 * G}
COMPLEXES = {
    name: Complex(name, name, type, relation, requestable, consumable, default, float(urgency))
    for name, type, relation, requestable, consumable, default, urgency in map(
        str.split,
        """slots INT <= YES YES 1 1000
        arch STRING == YES NO NONE 0
        hostname HOST == YES NO NONE 0
        qname STRING == YES NO NONE 0
        seq_no INT == NO NO 0 0
        h_rt TIME <= YES NO 0:0:0 0
        h_rss MEMORY <= YES NO 0 0
        num_proc INT == YES NO 0 0
        np_load_avg DOUBLE >= NO NO 0 0
        mem_total MEMORY <= YES NO 0 0
        mem_free MEMORY <= YES NO 0 0
        heat INT >= YES NO 0 0
        os CSTRING == YES NO NONE 0
        rush BOOL == YES NO 0 5000
        secret BOOL == FORCED NO 0 0
        excl BOOL EXCL YES YES 0 0
        ram MEMORY <= YES YES 1G 0
        share DOUBLE <= YES YES 0 0
        lic INT <= YES JOB 0 100
        disk INT <= YES HOST 0 0
        gpu RSMAP <= YES YES 0 0""".splitlines(),
    )
}
PES = {
    name: ParallelEnvironment(name, 999, rule)
    for name, rule in {"smp": "$pe_slots", "fill": "$fill_up", "spread": "$round_robin", "pairs": 2}.items()
}


def offer(**values):
    ids = {name: value for name, value in values.items() if isinstance(value, tuple)}
    return Offer(values | {name: len(each) for name, each in ids.items()}, ids)


def queue(name="all.q", hosts=NODES, **settings):
    return [QueueInstance(name, host, **{"slots": 4, "pes": frozenset(PES)} | settings) for host in hosts]


def cluster_of(instances=None, hosts=(), everywhere=None, policy=None, **rest):
    return Cluster(
        **{"complexes": COMPLEXES, "pes": PES} | rest,
        global_host=Host("global", everywhere or Offer()),
        hosts={name: Host(name) for name in NODES} | {host.name: host for host in hosts},
        instances=tuple(queue() if instances is None else instances),
        policy=policy or Policy(),
    )


def quota_sets(*sets):
    """Each is a list of rules as they are written. The sets are called a, b, c..."""
    return tuple(quota_rules(name, rules, COMPLEXES) for name, rules in zip("abcdef", sets, strict=False))


def scheduler_of(*arguments, **settings):
    scheduler = Scheduler(cluster_of(*arguments, **settings))
    scheduler.set_hosts(dict.fromkeys(scheduler.cluster.hosts, HostStatus(LOAD)), {})
    return scheduler


def report(scheduler, host, **load):
    scheduler.set_hosts({host: HostStatus(LOAD | load)}, {})


def demand(owner="ann", parallel=None, soft=None, priority=0, queues=(), master_queues=(), **hard):
    """`parallel` is (pe, slots) or (pe, fewest, most)."""
    pe = {"pe": parallel[0], "pe_slots": ((parallel[1], parallel[-1]),)} if parallel else {}
    requests = {"hard": tuple(sorted(hard.items())), "soft": tuple(sorted((soft or {}).items()))}
    return Demand(owner, priority=priority, queues=queues, master_queues=master_queues, **requests, **pe)


def reserving(wanted):
    return replace(wanted, reserve=True)


def serve(scheduler, *demands, now=NOW, tasks=1, submitted=NOW):
    """One pass over jobs 1, 2, 3... with these demands, in order of submission. Returns the placements."""
    lines = {}
    for job, wanted in enumerate(demands, 1):
        lines.setdefault(wanted, Line(job, wanted, [])).jobs.append(WaitingJob(job, submitted, tasks))
    plan = scheduler.plan(scheduler.lines(lines.values()), now, 1000)
    assert not plan.broken
    return plan.placements


def served(scheduler, *demands, **options):
    return [placement.job for placement in serve(scheduler, *demands, **options)]


def verdict(scheduler, wanted, now=NOW):
    explanation = scheduler.explain(wanted, now)
    return explanation.standing, explanation.summary.partition(": ")[2].removesuffix(".")


def grants(scheduler, wanted, tasks=1, now=NOW):
    plan = scheduler.plan(scheduler.lines([Line(1, wanted, [WaitingJob(1, now, tasks)])]), now, 1000)
    assert not plan.broken
    return [placement.grant for placement in plan.placements]


def hosts_given(scheduler, wanted, tasks=1, now=NOW):
    return [grant.parts[0].host for grant in grants(scheduler, wanted, tasks, now)]


def shares(scheduler, wanted):
    return [(f"{part.queue}@{part.host}", part.slots) for grant in grants(scheduler, wanted) for part in grant.parts]
