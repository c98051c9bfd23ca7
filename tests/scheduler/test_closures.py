from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from gridweb.language.configuration.calendars import Calendar, parse_week, parse_year
from gridweb.scheduler.model import Slotwise
from support.scheduling import NOW, demand, grants, queue, scheduler_of, served, verdict

HOST = ["node1"]
HIGH, MIDDLE, LOW = (demand(queues=(f"{name}.q",)) for name in ("high", "middle", "low"))


def calendar(year="", week="", zone=UTC):
    return Calendar("night", parse_year(year), parse_week(week), zone)


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize(
    ("year", "week", "state"),
    [
        ("", "", "on"),
        ("", "mon-fri=6-20", "off"),
        ("", "fri-tue=suspended", "suspended"),
        ("", "wed-mon", "on"),
        ("", "20-6", "on"),
        ("", "14-13:31", "off"),
        ("", "14-13:30", "on"),
        ("", "12-18 tue=13-17=on", "on"),
        ("", "off Tue=SUSPENDED", "suspended"),
        ("1.1.2030=on", "off", "on"),
        ("31.dec.2029-2.1.2030=1-2", "off", "on"),
        ("2.1.2030=on", "off", "off"),
    ],
)
def test_a_calendar_gives_the_state_on_a_tuesday_at_half_past_one(year, week, state):
    assert calendar(year, week).state_at(at("2030-01-01T13:30Z")) == state


@pytest.mark.parametrize(("day", "opens"), [("2030-03-30", 5), ("2030-03-31", 4), ("2030-10-27", 5)])
def test_a_calendar_keeps_to_the_wall_clock_across_daylight_saving(day, opens):
    night, moment = calendar(week="0-6", zone=ZoneInfo("Europe/Berlin")), at(f"{day}T0{opens}:00Z")
    assert [night.state_at(moment - 1), night.state_at(moment)] == ["off", "on"]
    assert night.next_change(at(f"{day}T00:30Z")).timestamp() == moment


def test_a_calendar_closes_its_queue_and_says_until_when():
    scheduler = scheduler_of(queue(calendar="night"), calendars={"night": calendar(week="7-9 9-10=suspended")})
    (grant,) = grants(scheduler, demand(), now=at("2030-01-01T06:00Z"))
    runs, off, paused = {7: (demand(), grant, NOW)}, at("2030-01-01T07:00Z"), at("2030-01-01T09:00Z")
    words = 'the queue is disabled by the calendar "night" until 2030-01-01 09:00:00 UTC'
    assert verdict(scheduler, demand(), off) == ("unavailable", words)
    assert not grants(scheduler, demand(), now=off)
    assert [scheduler.suspensions(runs, (), now) for now in (off, paused)] == [{}, {7: "calendar"}]


def started(scheduler, *demands):
    return {run: (wanted, grants(scheduler, wanted)[0], NOW) for run, wanted in enumerate(demands, 1)}


@pytest.mark.parametrize(("threshold", "needed"), [(2, 2), (0, 4)])
def test_a_superior_queue_suspends_its_subordinate_at_the_threshold(threshold, needed):
    scheduler = scheduler_of(queue("high.q", HOST, subordinates={"low.q": threshold}) + queue("low.q", HOST))
    runs = started(scheduler, LOW, *[HIGH] * (needed - 1))
    assert not scheduler.suspensions(runs, (), NOW)
    assert served(scheduler, HIGH, LOW) == [1]
    assert scheduler.suspensions(runs, (), NOW) == {1: "superior"}
    words = f"the queue is suspended while high.q has {needed} slots or more in use on its host"
    assert verdict(scheduler, LOW) == ("unavailable", words)


def test_a_job_in_both_queues_does_not_suspend_itself():
    scheduler = scheduler_of(queue("high.q", HOST, subordinates={"low.q": 1}) + queue("low.q", HOST))
    assert not scheduler.suspensions(started(scheduler, demand(parallel=("fill", 8))), (), NOW)


@pytest.mark.parametrize(
    ("youngest", "stopped", "victims"), [(True, (), {2, 3}), (False, (), {1, 2}), (True, {1}, {3})]
)
def test_slotwise_preemption_suspends_just_enough_jobs(youngest, stopped, victims):
    superior = queue("high.q", HOST, slotwise=Slotwise(2, (("low.q", 0, youngest),)))
    scheduler = scheduler_of(superior + queue("low.q", HOST))
    assert set(scheduler.suspensions(started(scheduler, LOW, LOW, LOW, HIGH), stopped, NOW)) == victims


def test_slotwise_preemption_starts_at_the_bottom_of_the_tree():
    high = queue("high.q", HOST, slotwise=Slotwise(2, (("middle.q", 0, True),)))
    middle = queue("middle.q", HOST, slotwise=Slotwise(3, (("low.q", 0, True), ("high.q", 0, True))))
    scheduler = scheduler_of(high + middle + queue("low.q", HOST))
    assert set(scheduler.suspensions(started(scheduler, LOW, MIDDLE, MIDDLE), (), NOW)) == {1}
