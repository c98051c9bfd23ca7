from dataclasses import replace

import pytest

from gridweb.scheduler.model import Host, Policy
from gridweb.scheduler.types import HostStatus
from support.scheduling import LOAD, NOW, PES, G, demand, grants, offer, queue, report, scheduler_of, verdict


@pytest.mark.parametrize(
    ("wanted", "words"),
    [
        (demand(parallel=("smp", 4), mem_free=8 * G), "it needs 4 x 8G mem_free, the largest host has 16G"),
        (demand(lic=2), "it needs 2 lic, the cluster has 1"),
        (demand(slots=5), "it needs 5 slots, the largest queue has 4"),
        (demand(h_rt=7200), "it asks for h_rt=2:00:00, and the queue offers at most 1:00:00 (qf:h_rt=1:00:00)"),
        (demand(arch="sol*"), "it asks for arch=sol*, and the host offers hl:arch=lx-amd64"),
        (demand(gpu=1), "it asks for gpu, which is not offered"),
        (demand(deleted=1), "it asks for deleted, which is no longer defined that way"),
        (demand(queues=("gone.q",)), "it asks only for the queues gone.q"),
        (demand(parallel=("gone", 2)), 'there is no parallel environment "gone" that it may use'),
        (demand(parallel=("fill", 2), master_queues=("gone.q",)), "its master asks only for the queues gone.q"),
        (demand(parallel=("smp", 5, 8)), '5 slots of the parallel environment "smp" on one host, and even an empty'),
        (demand(parallel=("fill", 13)), "even an empty cluster gives 12"),
        (demand(parallel=("pairs", 3)), "2 on each host, and no multiple of 2"),
        (demand(parallel=("spread", 6)), "its slot limit leaves 5"),
    ],
)
def test_what_can_never_run_is_told_with_the_arithmetic(wanted, words):
    pes = PES | {"spread": replace(PES["spread"], slots=5)}
    standing, said = verdict(scheduler_of(queue(attributes={"h_rt": 3600}), everywhere=offer(lic=1), pes=pes), wanted)
    assert standing == "never"
    assert words in said


def test_the_summary_says_when_its_cause_covers_only_some_instances():
    _, said = verdict(scheduler_of(), demand(hostname="node1", mem_free=20 * G))
    assert said.endswith("has 16G (in 1 of 3 queue instances; the rest are out for other reasons)")


def test_a_cluster_without_queues_says_so():
    assert verdict(scheduler_of([]), demand()) == ("never", "the cluster has no queue instances")
    assert not grants(scheduler_of([]), demand(parallel=("fill", 2)))


def test_an_exhausted_consumable_is_named_in_grid_engines_notation_and_explaining_books_nothing():
    scheduler = scheduler_of(queue(hosts=["node1"], slots=1), everywhere=offer(lic=1))
    assert scheduler.explain(demand(lic=1), NOW).standing == "runnable"
    assert grants(scheduler, demand(lic=1))
    assert verdict(scheduler, demand(lic=1)) == ("busy", "it needs 1 lic, the cluster has 0 free (gc:lic=0)")


def test_instances_are_grouped_by_cause():
    hosts = [Host(f"node{n}", offer(ram=4 * G)) for n in range(1, 7)]
    scheduler = scheduler_of(queue(hosts=[host.name for host in hosts], load_thresholds={"np_load_avg": 2}), hosts)
    grants(scheduler, demand(hostname="node5", ram=3 * G))
    grants(scheduler, demand(hostname="node6", ram=4 * G))
    scheduler.set_closed({("all.q", "node2"): "d", ("gone.q", "node2"): "E"})
    scheduler.set_hosts({"node3": HostStatus(LOAD, heard=False)}, {})
    report(scheduler, "node4", np_load_avg=3)
    explanation = scheduler.explain(demand(hostname="!node1", ram=2 * G), NOW)
    assert [(cause.text, " ".join(cause.instances)) for cause in explanation.causes] == [
        ("it asks for hostname=!node1, which does not match", "all.q@node1"),
        ("the queue is disabled", "all.q@node2"),
        ("the host has not been heard from", "all.q@node3"),
        ("the queue is past its load thresholds (all.q@node4: alarm hl:np_load_avg=3 load-threshold=2)", "all.q@node4"),
        ("it needs 2G ram, the host has at most 1G free (hc:ram=1G)", "all.q@node5 all.q@node6"),
    ]
    assert (explanation.standing, explanation.candidates) == ("busy", ["all.q@node5", "all.q@node6"])
    assert verdict(scheduler, demand(hostname="node2")) == ("unavailable", "the queue is disabled")
    assert verdict(scheduler, demand(parallel=("fill", 13)))[0] == "unavailable"


def test_load_that_may_change_is_no_reason_to_give_up():
    scheduler = scheduler_of(queue(hosts=["node1"]))
    report(scheduler, "node1", heat=90)
    assert verdict(scheduler, demand(heat=50)) == (
        "busy",
        "it asks for heat=50, and the host reports at best hl:heat=90",
    )


def test_limits_are_told_apart_from_a_busy_cluster():
    scheduler = scheduler_of(policy=Policy(maxujobs=1), pes=PES | {"fill": replace(PES["fill"], slots=7)})
    grants(scheduler, demand(parallel=("fill", 6)))
    assert verdict(scheduler, demand()) == ("limited", "ann runs 1 job, and maxujobs is 1")
    in_use = 'it needs 2 slots, and 6 of the 7 slots of the parallel environment "fill" are in use'
    assert verdict(scheduler, demand("bob", parallel=("fill", 2))) == ("limited", in_use)
    too_few = 'it needs 7 slots of the parallel environment "spread", and the cluster now gives 6'
    assert verdict(scheduler, demand("bob", parallel=("spread", 7))) == ("busy", too_few)
