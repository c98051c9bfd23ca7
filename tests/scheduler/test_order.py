from dataclasses import replace

import pytest

from gridweb.scheduler.model import Policy
from gridweb.scheduler.types import Line, WaitingJob
from support.scheduling import NOW, PES, demand, grants, offer, queue, scheduler_of


class Jobs(list):
    """Notes how far it has been read."""

    read = 0

    def __iter__(self):
        for self.read, job in enumerate(super().__iter__(), 1):
            if isinstance(job, Exception):
                raise job
            yield job


def line(category, wanted, *ids, tasks=1):
    return Line(category, wanted, Jobs(WaitingJob(id, NOW - 100 + id, tasks) for id in ids))


def planned(scheduler, *lines, limit=100):
    return scheduler.plan(scheduler.lines(lines), NOW, limit)


def started(scheduler, *lines):
    return [placement.job for placement in planned(scheduler, *lines).placements]


def test_jobs_start_by_priority_then_urgency_then_submission_across_categories():
    lines = line(1, demand(priority=-500), 1), line(2, demand(), 2, 5), line(3, demand("bob"), 3, 4, 6)
    assert started(scheduler_of(everywhere=offer(rush=1)), *lines, line(4, demand(rush=1), 7)) == [7, 2, 3, 4, 5, 6, 1]


def test_jobs_that_cannot_run_hold_nobody_up_and_are_not_read():
    hopeless, full = line(1, demand(priority=9, lic=1), 1, 6), line(2, demand(hostname="node1"), 2, 3, 4, tasks=3)
    assert started(scheduler_of(), hopeless, full, line(3, demand(), 5)) == [2, 2, 2, 3, 5]
    assert (hopeless.jobs.read, full.jobs.read) == (1, 2)


def test_a_pass_says_whether_it_stopped_at_its_limit():
    plan = planned(scheduler_of(), line(1, demand(), 1, tasks=9), limit=5)
    assert (len(plan.placements), plan.complete) == (5, False)
    plan = planned(scheduler_of(), line(1, demand(), 1, tasks=99), limit=50)
    assert (len(plan.placements), plan.complete) == (12, True)


def test_maxujobs_caps_each_users_runs():
    scheduler = scheduler_of(policy=Policy(maxujobs=2))
    assert started(scheduler, line(1, demand(), 1, 2, 3), line(2, demand("bob"), 4)) == [1, 2, 4]


@pytest.mark.parametrize("faulty", [demand(arch="(lx"), demand(parallel=("(smp", 1))])
def test_a_category_that_raises_breaks_only_its_first_job(faulty):
    plan = planned(scheduler_of(), line(1, faulty, 1, 2), line(2, demand(), 3))
    assert [placement.job for placement in plan.placements] == [3]
    assert list(plan.broken) == [1]
    assert "Parse error" in plan.broken[1]


def test_nothing_stays_booked_when_reading_a_line_fails():
    scheduler = scheduler_of()
    with pytest.raises(OSError):
        planned(scheduler, Line(1, demand(), Jobs([WaitingJob(1, NOW, 2), OSError()])))
    assert not any(status.used for status in scheduler.instance_status(NOW))


def priorities(scheduler, waiting, submitted):
    return scheduler.priorities(scheduler.lines([Line(1, waiting, [WaitingJob(1, submitted, 1)])]), NOW).waiting


def test_priorities_are_scaled_over_waiting_and_running_jobs():
    scheduler, small, large = scheduler_of(), demand(), demand(parallel=("smp", 4))
    assert priorities(scheduler, small, NOW)(small, NOW).value == pytest.approx(0.555)
    grants(scheduler, large)
    priority = priorities(scheduler, small, NOW)
    assert [priority(each, NOW).value for each in (small, large)] == pytest.approx([0.505, 0.605])


def test_waiting_time_adds_urgency():
    scheduler = scheduler_of(queue(slots=1), policy=Policy(weight_waiting_time=100))
    assert started(scheduler, line(1, demand(parallel=("fill", 2)), 50), line(2, demand(), 1)) == [1, 50]
    priority = priorities(scheduler, demand(), NOW - 30)(demand(), NOW - 30)
    assert (priority.rrcontr, priority.wtcontr, priority.urg, priority.nurg) == (1000, 3000, 4000, 1)


@pytest.mark.parametrize(("rule", "slots"), [("min", 2), ("max", 10), ("avg", 6), (7, 7)])
def test_urgency_slots_decide_what_an_open_range_counts_as(rule, slots):
    scheduler = scheduler_of(pes={"fill": replace(PES["fill"], slots=10, urgency_slots=rule)})
    ranks = scheduler.priorities(scheduler.lines(), NOW)
    assert ranks.waiting(demand(parallel=("fill", 2, 9999999)), NOW).rrcontr == 1000 * slots
