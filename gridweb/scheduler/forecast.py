"""When the waiting jobs should start: ordinary passes, in virtual time, with each job running for as long as it said.

Nothing new arrives, and a run with no known run time never ends. This uses up the state that it is given.
"""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from gridweb.scheduler.layout import HOST
from gridweb.scheduler.lines import Lines
from gridweb.scheduler.loads import Easing
from gridweb.scheduler.ordering import in_turn, line_up
from gridweb.scheduler.placing import Pass
from gridweb.scheduler.state import State
from gridweb.scheduler.types import Booking, Demand, Grant, Line, Placement, Prospects, Waiter, WaitingJob

MOST_PLACES = 10_000
MOST_STARTS = 1000  # in one pass, so that the caller gets its turn
STRIDE = 200  # jobs between two calls of `spent`
EXACT_PART = 0.3  # of the budget; after it, runs that end close together are taken together
GRAIN = 0.1  # how close: as a part of the shortest run time, and of the time from now
IDLE_CHANGES = 16  # of calendars, with nothing to end and nothing starting
DECAY_STEPS = 15

Spent = Callable[[], float]  # the part of the budget that is gone; at 1, the forecast stops


class Backlog:
    """One category's jobs. They are read when a pass reaches them, and kept."""

    def __init__(self, demand: Demand, jobs: Iterable[Waiter]) -> None:
        self.demand = demand
        self.read: list[Waiter] = []
        self.is_all_read = False
        self._unread = iter(jobs)
        self._first = 0

    def __iter__(self) -> Iterator[Waiter]:
        while self._first < len(self.read) and not self.read[self._first].tasks:
            self._first += 1
        for position in count(self._first):
            if position == len(self.read):
                if (job := next(self._unread, None)) is None:
                    self.is_all_read = True
                    return
                self.read.append(job)
            yield self.read[position]


@dataclass(slots=True)
class Startable:
    """A backlog's jobs, less the tasks that may not start while so many of their kind are live."""

    category: int
    backlog: Backlog
    live: Counter[int]  # by job
    met: dict[int, tuple[Waiter, int]]  # where each job that was read is noted, with its category

    def __iter__(self) -> Iterator[WaitingJob]:
        for job in self.backlog:
            self.met[job.id] = job, self.category
            tasks = min(job.tasks, job.most_live - self.live[job.id]) if job.most_live else job.tasks
            if tasks > 0:
                yield WaitingJob(job.id, job.submitted, tasks)


class Forecast:
    def __init__(
        self, state: State, runs: Iterable[tuple[int, Booking]], backlogs: dict[int, Backlog], now: float, spent: Spent
    ) -> None:
        """`runs` are those that the state has booked, each with its job. `backlogs` are by category."""
        self.state = state
        self.backlogs = backlogs
        self.now = self.began = now
        self.spent = spent
        self._waiters: dict[int, tuple[Waiter, int]] = {}  # by job, with its category
        self._lines = Lines(state.urgencies)
        self._live: Counter[int] = Counter()  # by job
        self._ends: list[tuple[float, int, int, Booking]] = []
        self._endless: dict[str, int] = {}
        self._numbers = count()
        self._last_start, self._shortest = -math.inf, math.inf
        self._easing = Easing(state.loads)
        for number, (job, run) in enumerate(runs, 1):
            self._run(job, run)
            self._easing.add(run[1])
            if not number % STRIDE:
                spent()
        self._present_runs = next(self._numbers)

    def trial(self, job: int) -> Grant | None:
        """What the job would be given in a pass now. It changes nothing."""
        placements = Pass(self.state, self.now, MOST_STARTS).run(self._all_lines()).placements
        for each in placements:
            self.state.post(self.backlogs[each.category].demand, each.grant, self.now, -1)
        return next((each.grant for each in placements if each.job == job), None)

    def play(self, only: int | None = None) -> Prospects:
        """Until every job has started, or only this one."""
        self._lines = self._all_lines()
        (places, all_placed), starts, idle = self._places(), dict[int, float](), 0
        complete = self._pass(starts, thorough=True)
        reservations, exact_until, horizon = self.state.outlook.reservations, math.inf, None
        while not (only in starts or self._all_started(starts)):
            if (spent := self.spent()) >= 1:
                horizon = self.now
                break
            if complete:
                idle = 0 if self._ends else idle + 1
                if (then := self._next_moment(calendars=idle <= IDLE_CHANGES)) == math.inf:
                    break
                if spent > EXACT_PART:
                    rounded = max(then, self.now + GRAIN * min(self._shortest, self.now - self.began))
                    then, exact_until = rounded, min(exact_until, then if rounded > then else math.inf)
                self._go_to(then)
            complete = self._pass(starts)
        return Prospects(self.began, places, all_placed, starts, reservations, self._endless, exact_until, horizon)

    def _places(self) -> tuple[dict[int, int], bool]:
        places: dict[int, int] = {}
        order = line_up(self.state, self._lines, self.now)
        for turns, (job, _) in enumerate(in_turn(order, self.state.cluster.sharing), 1):
            places.setdefault(job, len(places) + 1)
            if len(places) == MOST_PLACES or (not turns % STRIDE and self.spent() >= 1):
                return places, False
        return places, True

    def _all_started(self, starts: dict[int, float]) -> bool:
        backlogs = self.backlogs.values()
        return all(each.is_all_read for each in backlogs) and len(starts) == sum(len(each.read) for each in backlogs)

    def _all_lines(self) -> Lines:
        return Lines(self.state.urgencies, map(self._line, self.backlogs))

    def _line(self, category: int) -> Line:
        backlog = self.backlogs[category]
        return Line(category, backlog.demand, Startable(category, backlog, self._live, self._waiters))

    def _put_again(self, jobs: Iterable[int]) -> None:
        """The lines of these jobs. One that has not been read is not at the front."""
        for category in {self._waiters[job][1] for job in jobs if job in self._waiters}:
            self._lines.put(self._line(category))

    def _pass(self, starts: dict[int, float], thorough: bool = False) -> bool:
        plan = Pass(self.state, self.now, MOST_STARTS, thorough).run(self._lines)
        for placement in plan.placements:
            starts.setdefault(placement.job, self.now)
            self._start(placement)
        for job in plan.broken:
            self._waiters[job][0].tasks = 0
        self._put_again([*plan.broken, *(placement.job for placement in plan.placements)])
        return plan.complete

    def _start(self, placement: Placement) -> None:
        demand = self.backlogs[placement.category].demand
        self._waiters[placement.job][0].tasks -= 1
        self._shortest = min(self._shortest, self.state.endings.seconds(demand, placement.grant))
        self._run(placement.job, (demand, placement.grant, self.now))

    def _run(self, job: int, run: Booking) -> None:
        self._live[job] += 1
        self._last_start = max(self._last_start, run[2])
        end = self.state.expected_end(run, self.now)
        if end is None:
            self._endless.update((f"{part.queue}@{part.host}", job) for part in run[1].parts)
        else:
            heapq.heappush(self._ends, (end, next(self._numbers), job, run))

    def _next_moment(self, calendars: bool) -> float:
        """At which a job could start that cannot now."""
        state, now = self.state, self.now
        moments = [time for window in state.advance.windows.values() for time in (window.start, window.end)]
        for name in state.closures.calendars if calendars else ():
            if change := state.cluster.calendars[name].next_change(now):
                moments.append(change.timestamp())
        if state.outlook.reservations:  # a job that comes of age may push one of them back
            moments += [each.job.submitted + state.cluster.policy.reserve_after for each in self._lines.fronts.values()]
        if state.adjustments.values:
            moments.append(self._last_start + state.adjustments.decay)
            adjusted = state.adjustments.weights[state.layout.places_at[HOST]] > 0
            if np.any(adjusted & state.derived.alarms.raised()):
                moments.append(now + state.adjustments.decay / DECAY_STEPS)
        return min([*(each for each in moments if each > now), self._ends[0][0] if self._ends else math.inf])

    def _go_to(self, moment: float) -> None:
        self.now, ended = moment, []
        while self._ends and self._ends[0][0] <= moment:
            _, number, job, run = heapq.heappop(self._ends)
            self.state.post(*run, -1)
            self._live[job] -= 1
            ended.append(job)
            if number < self._present_runs:
                self._easing.remove(run[1])
        self._put_again(ended)
        if eased := self._easing.reports():
            self.state.report(eased, self.state.loads.statuses[0].load)
