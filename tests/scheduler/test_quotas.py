import pytest
from msgspec.structs import replace

from gridweb.scheduler.model import Host
from support.scheduling import (
    NODES,
    NOW,
    G,
    demand,
    grants,
    hosts_given,
    offer,
    queue,
    quota_sets,
    report,
    scheduler_of,
    shares,
    verdict,
)


def limited_by(*sets, instances=None):
    return scheduler_of(
        instances,
        [Host(name, offer(disk=9)) for name in NODES],
        offer(lic=9, ram=99 * G),
        quota_sets=quota_sets(*sets),
        access_lists={"staff": frozenset({"ann", "@wheel"})},
        host_groups={"@fast": frozenset({"node1", "node2"})},
    )


def count(scheduler, wanted):
    return len(grants(scheduler, wanted, tasks=99))


@pytest.mark.parametrize(
    ("rule", "ann", "bob"),
    [
        ("to slots=5", 5, 0),
        ("users * to slots=5", 5, 0),
        ("users {*} to slots=5", 5, 5),
        ("users !ann to slots=1", 12, 0),
        ("users {!bob} to slots=1", 1, 11),
        ("users @staff to slots=2", 2, 10),
        ("users a* to slots=2", 2, 10),
        ("projects * to slots=1", 12, 0),
        ("projects !* to slots=1", 1, 0),
        ("pes * to slots=1", 12, 0),
        ("hosts {*} to slots=2", 6, 0),
        ("hosts @fast to slots=1", 5, 0),
        ("hosts {@fast,!NODE2.example.org} to slots=1", 9, 0),
        ("users {*} hosts {*} to slots=1", 3, 3),
        ("queues other.q to slots=0", 12, 0),
        ("hosts {*} to slots=$num_proc*0.5+1", 9, 0),
        ("users {*} to ram=3G", 3, 3),
    ],
)
def test_filters_decide_who_is_counted_and_where(rule, ann, bob):
    scheduler = limited_by([rule])
    assert [count(scheduler, demand(user)) for user in ("ann", "bob")] == [ann, bob]


def test_an_access_list_takes_in_its_unix_groups():
    assert count(limited_by(["users @staff to slots=2"]), replace(demand("cy"), groups=("wheel",))) == 2


def test_the_first_matching_rule_of_every_set_applies():
    scheduler = limited_by(["hosts node1 to slots=3", "to slots=1"], ["hosts node1 to slots=2"])
    assert sorted(hosts_given(scheduler, demand(), 99)) == ["node1", "node1", "node2"]


def test_a_formula_follows_the_reports():
    scheduler = limited_by(["hosts {*} to slots=$num_proc*0.25"])
    assert count(scheduler, demand()) == 3
    report(scheduler, "node2", num_proc=12.0)
    assert hosts_given(scheduler, demand(), 99) == ["node2", "node2"]


@pytest.mark.parametrize(
    ("rule", "wanted", "given"),
    [
        ("users {*} to slots=5", demand(parallel=("fill", 2, 99)), [4, 1]),
        ("hosts {*} to slots=2", demand(parallel=("fill", 5)), [2, 2, 1]),
        ("hosts {*} to slots=3", demand(parallel=("smp", 1, 99)), [3]),
        ("hosts @fast to slots=3", demand(parallel=("pairs", 2, 99)), [2, 2]),
        ("to disk=2", demand(parallel=("spread", 5), disk=1), [3, 2]),
        ("to lic=1", demand(parallel=("spread", 3), lic=1), [1, 1, 1]),
        ("pes !spread to slots=1", demand(parallel=("*", 3)), [1, 1, 1]),
    ],
)
def test_parallel_jobs_keep_within_quotas(rule, wanted, given):
    assert [slots for _, slots in shares(limited_by([rule]), wanted)] == given


def test_a_run_in_a_removed_instance_still_counts_for_its_owner():
    (grant,) = grants(limited_by(), demand())
    scheduler = limited_by(["users {*} to slots=2"], instances=queue(hosts=["node3"]))
    scheduler.book(demand(), grant, NOW)
    assert count(scheduler, demand()) == 1


@pytest.mark.parametrize(
    ("rule", "wanted", "words"),
    [
        ("to slots=3", demand(parallel=("fill", 4)), "it needs 4 slots, and the quota a/1 allows 3"),
        ("to ram=1G", demand(ram=2 * G), "it needs 2G ram, and the quota a/1 allows 1G"),
        ("to h_rt=60", demand(h_rt=61), "it asks for h_rt=0:01:01, and the quota a/1 allows 0:01:00"),
        ("to arch=sol", demand(arch="lx*"), "it asks for arch=lx*, and the quota a/1 allows sol"),
    ],
)
def test_a_job_beyond_a_quota_can_never_run(rule, wanted, words):
    scheduler = limited_by([rule])
    assert verdict(scheduler, wanted) == ("never", words)
    assert count(scheduler, wanted) == 0 < count(scheduler, demand())


def test_the_reason_names_the_rule_and_its_use_even_in_a_full_cluster():
    scheduler = limited_by(["name each users {*} to slots=6"])
    expected = "limited", "it needs 1 slot, and the quota a/each (users ann) allows 6, with 6 in use"
    for user in ("ann", "bob"):
        assert count(scheduler, demand(user)) == 6
        assert verdict(scheduler, demand()) == expected
    assert verdict(scheduler, demand("cy"))[0] == "busy"
