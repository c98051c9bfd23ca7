from dataclasses import replace

import pytest

from gridweb.scheduler.model import Host, Policy
from gridweb.scheduler.types import Window
from support.scheduling import (
    NOW,
    PES,
    G,
    demand,
    grants,
    offer,
    queue,
    quota_sets,
    reserving,
    scheduler_of,
    serve,
    served,
    verdict,
)

POLICY = Policy(max_reservation=8, reserve_after=600, weight_urgency=0)
WIDE = demand(parallel=("smp", 4), h_rt=3600)
SHORT, LONG, ENDLESS = demand("bob", h_rt=300), demand("bob", h_rt=7200), demand("bob")


def one_host(running, slots=4, **policy):
    scheduler = scheduler_of(queue(hosts=["node1"], slots=slots), policy=replace(POLICY, **policy))
    assert grants(scheduler, running)
    return scheduler


def starts(scheduler):
    return [each.start and each.start - NOW for each in scheduler.reservations()]


def test_only_jobs_that_end_in_time_are_backfilled():
    scheduler = one_host(demand(h_rt=1800))
    assert served(scheduler, reserving(WIDE), LONG, ENDLESS, SHORT) == [4]
    assert starts(scheduler) == [1860]
    kept = "what is free is reserved for job 1 from 2027-01-15 08:31:00 UTC, and it might not end by then"
    assert verdict(scheduler, LONG) == ("busy", kept)
    assert verdict(scheduler, reserving(WIDE))[1].endswith(
        "reserved for job 1 from 2027-01-15 08:31:00 UTC at the latest"
    )


def test_a_long_job_may_have_what_the_reservation_leaves_over():
    assert served(one_host(demand(h_rt=1800, slots=3), slots=6), reserving(WIDE), LONG, tasks=3) == [2, 2]


@pytest.mark.parametrize(("running", "now"), [(demand(), NOW), (demand(h_rt=10), NOW + 100)])
def test_nothing_is_backfilled_while_the_start_is_unknown(running, now):
    scheduler = one_host(running)
    assert not served(scheduler, reserving(WIDE), SHORT, now=now)
    assert verdict(scheduler, SHORT, now)[1] == "what is free is reserved for job 1, whose start could come at any time"


def test_a_default_duration_or_the_queues_limit_stands_in_for_a_run_time():
    assert served(one_host(demand(), default_duration=1000), reserving(WIDE), LONG, SHORT) == [3]
    scheduler = scheduler_of(queue(hosts=["node1"], attributes={"h_rt": 4000}), policy=POLICY)
    grants(scheduler, demand())
    assert served(scheduler, reserving(WIDE), SHORT) == [2]


def test_with_unknown_run_times_the_emptiest_host_is_kept():
    scheduler = scheduler_of(policy=POLICY)
    for host, slots in ("node1", 3), ("node2", 1), ("node3", 2):
        grants(scheduler, demand(hostname=host, slots=slots))
    placements = serve(scheduler, reserving(WIDE), *[SHORT] * 9)
    assert [each.grant.parts[0].host for each in placements] == ["node1", "node3", "node3"]


@pytest.mark.parametrize(("waited", "most", "started"), [(599, 8, [2]), (600, 8, []), (600, 0, [2])])
def test_the_first_in_line_reserves_by_itself_after_a_while(waited, most, started):
    assert served(one_host(demand(), max_reservation=most), WIDE, LONG, submitted=NOW - waited) == started


def test_a_job_that_can_never_run_or_is_over_its_own_quota_holds_nothing():
    scheduler = scheduler_of(queue(hosts=["node1"]), policy=POLICY, quota_sets=quota_sets(["users ann to slots=3"]))
    grants(scheduler, demand())
    jobs = reserving(demand("cy", slots=5)), demand(slots=3), LONG
    assert served(scheduler, *jobs, submitted=NOW - 9999) == [3]


def test_reservations_follow_one_another_up_to_the_limit():
    scheduler = one_host(demand(h_rt=1800), max_reservation=2)
    assert served(scheduler, *[reserving(WIDE)] * 3, SHORT) == [4]
    assert starts(scheduler) == [1860, 1860 + 3660]


@pytest.mark.parametrize("hopeless", range(5))
def test_jobs_that_can_never_run_use_up_none_of_the_limit(hopeless):
    scheduler = one_host(demand(h_rt=1800), max_reservation=3)
    served(scheduler, *[reserving(demand("cy", slots=5))] * hopeless, *[reserving(WIDE)] * 4, SHORT)
    assert [each.job - hopeless for each in scheduler.reservations()] == [1, 2, 3]


def test_nothing_is_worked_out_unless_a_later_job_could_start():
    scheduler = one_host(demand(h_rt=1800))
    assert served(scheduler, SHORT, reserving(WIDE)) == [1]
    assert not scheduler.reservations()


@pytest.mark.parametrize(
    ("cluster", "one", "all_of_it"),
    [
        ({"everywhere": offer(lic=2)}, {"lic": 1}, {"lic": 2}),
        ({"hosts": [Host("node1", offer(gpu=("a", "b")))]}, {"gpu": 1}, {"gpu": 2}),
        ({"hosts": [Host("node1", offer(excl=1))]}, {"hostname": "node1"}, {"excl": 1}),
        ({"instances": queue(hosts=["node1"])}, {"mem_free": 4 * G}, {"mem_free": 14 * G}),
        ({"pes": {"fill": replace(PES["fill"], slots=3)}}, {"parallel": ("fill", 1)}, {"parallel": ("fill", 3)}),
        ({"quota_sets": quota_sets(["to slots=3"])}, {}, {"parallel": ("fill", 3)}),
    ],
)
def test_every_consumable_is_reserved(cluster, one, all_of_it):
    scheduler = scheduler_of(**cluster, policy=POLICY)
    grants(scheduler, demand(h_rt=1800, **one))
    assert served(scheduler, reserving(demand(**all_of_it)), demand(h_rt=1801, **one), demand(h_rt=1800, **one)) == [3]


def test_a_job_is_told_only_of_the_reservations_in_its_way():
    scheduler = scheduler_of(policy=POLICY)
    for host in "node1", "node2":
        grants(scheduler, demand(hostname=host, h_rt=1800))
    (room,) = grants(scheduler_of(), demand(hostname="node3", slots=4))
    (other,) = grants(scheduler_of(), demand(hostname="node1"))
    scheduler.set_windows([Window(1, other, NOW + 99999, NOW + 199999), Window(2, room, NOW + 600, NOW + 900)])
    wide = [reserving(demand(hostname=host, slots=4, h_rt=60)) for host in ("node1", "node2")]
    assert not served(scheduler, *wide, behind := demand(hostname="node2"))
    assert "reserved for job 2 from" in verdict(scheduler, behind)[1]
    assert "kept for advance reservation 2 from" in verdict(scheduler, demand(hostname="node3"))[1]
