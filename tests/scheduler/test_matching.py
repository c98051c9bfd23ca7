from dataclasses import replace

import pytest

from gridweb.scheduler import shapes
from gridweb.scheduler.engine import Scheduler
from gridweb.scheduler.model import Access, Host, Policy
from gridweb.scheduler.types import Demand, Grant, HostStatus, Part, Use
from support.scheduling import (
    COMPLEXES,
    LOAD,
    NODES,
    NOW,
    PES,
    G,
    cluster_of,
    demand,
    grants,
    hosts_given,
    offer,
    queue,
    report,
    scheduler_of,
    shares,
)

ONE_HOST = queue(hosts=["node1"], slots=10)
ADJUSTED = Policy(load_adjustments={"np_load_avg": 0.5}, load_adjustment_decay_time=100)


def left(scheduler, name, queue="all.q", host="node1"):
    return next((each.source, each.value) for each in scheduler.resources(queue, host) if each.attribute.name == name)


def test_consumables_are_charged_per_slot_per_job_per_host_and_by_default():
    scheduler = scheduler_of(hosts=[Host("node1", offer(ram=10 * G))], everywhere=offer(lic=3, disk=9))
    grants(scheduler, demand(parallel=("fill", 6), lic=2, disk=2))
    assert [left(scheduler, name) for name in ("ram", "lic", "disk")] == [("hc", 6 * G), ("gc", 1), ("gc", 5)]


def test_fractions_add_up_exactly():
    scheduler = scheduler_of(ONE_HOST, everywhere=offer(share=0.3))
    given = grants(scheduler, demand(share=0.1), tasks=5)
    assert len(given) == 3
    for grant in given:
        scheduler.release(demand(share=0.1), grant, NOW)
    assert left(scheduler, "share") == ("gc", 0.3)
    assert shares(scheduler, demand(parallel=("fill", 1, 9), share=0.1)) == [("all.q@node1", 3)]


def test_memory_requests_are_booked_against_real_memory_by_the_larger_of_the_two():
    assert len(grants(scheduler_of(ONE_HOST), demand(mem_free=5 * G, h_rss=3 * G), tasks=9)) == 3
    assert len(grants(scheduler_of(ONE_HOST), demand(h_rss=8 * G), tasks=9)) == 2


def test_an_admins_own_memory_consumable_takes_over_and_is_held_against_load_too():
    complexes = COMPLEXES | {"mem_free": replace(COMPLEXES["mem_free"], consumable="YES")}
    scheduler = scheduler_of(ONE_HOST, [Host("node1", offer(mem_free=40 * G))], complexes=complexes)
    assert not grants(scheduler, demand(parallel=("smp", 2), mem_free=8 * G))
    assert len(grants(scheduler, demand(mem_free=8 * G), tasks=9)) == 5


def test_resource_maps_hand_out_ids_that_survive_a_rebuild():
    cluster = cluster_of(ONE_HOST, [Host("node1", offer(gpu=("a", "b", "c")))])
    before, after = Scheduler(cluster), Scheduler(cluster)
    report(before, "node1")
    report(after, "node1")
    _, second = grants(before, demand(gpu=1), tasks=2)
    after.book(demand(gpu=1), second, NOW)
    assert [grant.parts[0].ids for grant in grants(after, demand(gpu=2), tasks=2)] == [(("gpu", ("a", "c")),)]


def test_an_exclusive_job_has_its_host_alone():
    scheduler = scheduler_of(queue() + queue("other.q"), [Host(name, offer(excl=1)) for name in NODES[:2]])
    assert hosts_given(scheduler, demand()) == ["node1"]
    assert hosts_given(scheduler, demand(excl=1), tasks=2) == ["node2"]
    assert not grants(scheduler, demand(hostname="node2"))


def test_a_forced_value_must_be_asked_for():
    scheduler = scheduler_of(hosts=[Host("node1", offer(secret=1))])
    assert hosts_given(scheduler, demand()) == ["node2"]
    assert hosts_given(scheduler, demand(secret=1)) == ["node1"]


def test_slots_without_a_parallel_environment_come_from_one_instance():
    scheduler = scheduler_of(queue(slots=2) + queue("wide.q", ["node3"]))
    assert shares(scheduler, demand(slots=3)) == [("wide.q@node3", 3)]


def test_every_level_that_has_a_value_must_agree_but_a_configured_value_replaces_a_reported_one():
    scheduler = scheduler_of(hosts=[Host("node1", offer(os="A", arch="vax"))], everywhere=offer(os="b"))
    assert hosts_given(scheduler, demand(os="B")) == ["node2"]
    assert not grants(scheduler, demand(os="a"))
    assert not grants(scheduler, demand(arch="lx*", hostname="node1"))
    assert not grants(scheduler, demand(arch="vax", os="b"))
    assert hosts_given(scheduler, demand(arch="vax")) == ["node1"]


def test_access_lists_take_unix_groups_and_barring_wins():
    access = Access(users=frozenset({"staff"}), barred_users=frozenset({"guests"}))
    lists = {"staff": frozenset({"@lab"}), "guests": frozenset({"bob"})}
    scheduler = scheduler_of(hosts=[Host("node1", access=access)], access_lists=lists)
    assert hosts_given(scheduler, Demand("ann", ("lab",))) == ["node1"]
    assert hosts_given(scheduler, Demand("bob", ("lab",))) == ["node2"]
    assert scheduler.admitting("cy", []) == {"all.q@node2", "all.q@node3"}


def test_soft_queues_go_first_but_keep_nobody_waiting():
    scheduler = scheduler_of(queue(slots=1))
    assert hosts_given(scheduler, Demand("ann", soft_queues=("*@node3",)), tasks=2) == ["node3", "node1"]


def test_load_adjustments_spread_a_burst_decay_and_end_with_the_job():
    scheduler = scheduler_of(policy=ADJUSTED)
    report(scheduler, "node2", np_load_avg=0.1)
    report(scheduler, "node3", np_load_avg=0.9)
    first, second = grants(scheduler, demand(), tasks=2)
    assert (first.parts[0].host, second.parts[0].host) == ("node1", "node2")
    scheduler.release(demand(), second, NOW)
    assert hosts_given(scheduler, demand(), now=NOW + 1) == ["node2"]
    assert hosts_given(scheduler, demand(), now=NOW + 500) == ["node1"]


def test_adjusted_load_counts_against_thresholds_within_a_pass():
    scheduler = scheduler_of(queue(hosts=["node1"], load_thresholds={"np_load_avg": 0.25}), policy=ADJUSTED)
    assert len(grants(scheduler, demand(), tasks=4)) == 2


def test_a_threshold_on_a_global_consumable_closes_every_instance_at_once():
    scheduler = scheduler_of(queue(load_thresholds={"lic": 3}), everywhere=offer(lic=5))
    assert len(grants(scheduler, demand(lic=1), tasks=5)) == 2


def test_reports_take_effect_for_demands_seen_before():
    scheduler, wanted = scheduler_of(), demand(arch="arm", heat=50)
    assert not grants(scheduler, wanted)
    report(scheduler, "node2", arch="arm", heat=90)
    assert not grants(scheduler, wanted)
    report(scheduler, "node2", arch="arm", heat=20)
    assert hosts_given(scheduler, wanted) == ["node2"]
    scheduler.set_hosts({"stranger": HostStatus(LOAD)}, {"heat": 60})
    assert not grants(scheduler, wanted)


def test_ordinary_reports_do_not_make_it_work_out_demands_again(monkeypatch):
    scheduler, wanted = scheduler_of(), demand(arch="lx*", mem_free=G)
    grants(scheduler, wanted)
    monkeypatch.delattr(shapes.Shapes, "_work_out")
    report(scheduler, "node1", np_load_avg=0.7, mem_free=2 * G, heat=3)
    assert hosts_given(scheduler, wanted) == ["node2"]


def test_a_run_whose_queue_is_gone_still_counts_against_its_host_and_the_cluster():
    scheduler = scheduler_of(hosts=[Host("node1", offer(slots=4))], everywhere=offer(lic=3))
    parts = Part("gone.q", "node1", 3, (("gone", ("x",)),)), Part("all.q", "gone", 1)
    grant = Grant(parts, (Use("lic", 2, "job"), Use("gone", 1, "slot")), "gone")
    scheduler.book(demand(gone=1), grant, NOW)
    assert (left(scheduler, "slots"), left(scheduler, "lic")) == (("hc", 1), ("gc", 1))
    scheduler.release(demand(gone=1), grant, NOW)
    assert (left(scheduler, "slots"), left(scheduler, "lic")) == (("hc", 4), ("gc", 3))


@pytest.mark.parametrize(
    ("parallel", "expected"),
    [
        (("smp", 3), [3]),
        (("smp", 2, 9999999), [4]),
        (("fill", 6), [4, 2]),
        (("spread", 5), [2, 2, 1]),
        (("pairs", 3, 5), [2, 2]),
        (("fill", 1, 9999999), [4, 4, 4]),
        (("smp", 5), []),
        (("pairs", 3), []),
        (("pairs", 8), []),
        (("fill", 13), []),
    ],
)
def test_allocation_rules_spread_slots(parallel, expected):
    assert [slots for _, slots in shares(scheduler_of(), demand(parallel=parallel))] == expected


def test_a_list_of_slot_counts_gets_the_largest_that_fits():
    (grant,) = grants(scheduler_of(), Demand("ann", pe="fill", pe_slots=((2, 2), (8, 8), (16, 16))))
    assert grant.slots == 8


def test_a_wildcard_job_stays_within_one_parallel_environment_and_its_limit():
    pes = {name: replace(PES["fill"], name=name, slots=7) for name in ("rack1", "rack2")}
    instances = queue(hosts=NODES[:1], pes=frozenset({"rack1"})) + queue(hosts=NODES[1:], pes=frozenset({"rack2"}))
    given = grants(scheduler_of(instances, pes=pes), demand(parallel=("rack*", 1, 99)), tasks=3)
    assert [(grant.pe, grant.slots) for grant in given] == [("rack2", 7), ("rack1", 4)]


def test_a_slot_is_held_back_for_the_master_queue_which_takes_slaves_only_if_asked_for():
    wanted = demand(parallel=("fill", 3), master_queues=("*@node3",))
    assert shares(scheduler_of(), wanted) == [("all.q@node3", 1), ("all.q@node1", 2)]
    wanted = demand(parallel=("fill", 1, 99), master_queues=("*@node1",), queues=("*@node2",))
    assert shares(scheduler_of(), wanted) == [("all.q@node1", 1), ("all.q@node2", 4)]


def test_a_job_that_may_use_few_hosts_is_not_stuck_on_small_ones():
    scheduler = scheduler_of(queue(hosts=NODES[:1], slots=1) + queue(hosts=NODES[1:]), everywhere=offer(disk=2))
    assert shares(scheduler, demand(parallel=("fill", 8), disk=1)) == [("all.q@node2", 4), ("all.q@node3", 4)]


@pytest.mark.parametrize(
    ("parallel", "expected"),
    [
        (("fill", 5), "primary@node3=2 primary@node2=2 secondary@node1=1"),
        (("spread", 3), "primary@node3=2 primary@node2=1"),
        (("pairs", 6), "primary@node3=2 primary@node2=2 secondary@node1=2"),
        (("smp", 3), "primary@node2=2 secondary@node2=1"),
    ],
)
def test_the_queue_with_the_lower_seq_no_is_used_up_first(parallel, expected):
    seq_nos = {"primary": {"node2": 11, "node3": 10}, "secondary": {"node1": 20, "node2": 21, "node3": 22}}
    instances = [
        each for name in seq_nos for host, n in seq_nos[name].items() for each in queue(name, [host], slots=2, seq_no=n)
    ]
    given = shares(scheduler_of(instances, policy=Policy("seqno")), demand(parallel=parallel))
    assert [f"{name}={slots}" for name, slots in given] == expected.split()
