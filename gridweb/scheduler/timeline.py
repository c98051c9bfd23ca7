"""When runs are expected to end, and how that changes what is free."""

import math
from array import array
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache

import numpy as np

from gridweb.scheduler.layout import Column
from gridweb.scheduler.model import Cluster
from gridweb.scheduler.stock import Draw, Pool
from gridweb.scheduler.types import Booking, Demand, Grant

CACHED_DEMANDS = 65536
MARGIN = 60  # seconds that starting and ending a job may add to its run time
FOREVER = 2**35  # seconds; a longer run time counts as none
SPARE_ENTRIES = 1000
SHORT_TAIL = 3 * 12  # of a log: so few amounts are added faster one by one
NO_LOG = array("d")


class Changes:
    """Amounts that become free, or are taken, at given times."""

    def __init__(self) -> None:
        self.entries = 0
        self.kinds: set[Hashable] | None = None  # of the pools that it follows, if not all
        self._logs: defaultdict[Pool, array[float]] = defaultdict(lambda: array("d"))  # time, place, units, time...
        # Each sum with the length of the log that it covers. One that goes unused for a pass is dropped.
        self._sums: dict[tuple[Pool, float], tuple[Column, int]] = {}
        self._older_sums = self._sums.copy()

    def __contains__(self, pool: Pool) -> bool:
        return pool in self._logs

    def add(self, draws: Iterable[Draw], time: float, sign: int) -> None:
        self.entries += 1
        logs, kinds = self._logs, self.kinds
        for pool, place, units in draws:
            if kinds is None or pool.kind in kinds:
                logs[pool].fromlist([time, place, sign * units])

    def follow_only(self, kinds: set[Hashable]) -> None:
        self.kinds = set(kinds)
        for pool in [pool for pool in self._logs if pool.kind not in kinds]:
            del self._logs[pool]

    def age_sums(self) -> None:
        self._older_sums, self._sums = self._sums, {}

    def until(self, pool: Pool, time: float) -> Column:
        """By place, in the pool's units."""
        key, log = (pool, time), self._logs.get(pool, NO_LOG)
        column, covered = self._sums.get(key) or self._older_sums.get(key) or (np.zeros(len(pool.left)), 0)
        if len(log) - covered <= SHORT_TAIL:
            for at in range(covered, len(log), 3):
                if log[at] <= time:
                    column = column.copy()
                    column[int(log[at + 1])] += log[at + 2]
        else:
            times, places, amounts = np.frombuffer(log)[covered:].reshape(-1, 3).T
            if (due := times <= time).any():
                column = column + np.bincount(places[due].astype(np.intp), amounts[due], len(column))
        self._sums[key] = column, len(log)
        return column


class Endings:
    """The live runs whose end can be foreseen. What they will free is worked out only while reservations ask.

    After one pass, that goes on only for the kinds of pool that they have ever asked about.
    """

    def __init__(self, cluster: Cluster, draws: Callable[[Demand, Grant], list[Draw]]) -> None:
        self._draws = draws
        self._default = cluster.policy.default_duration
        limited = (each for each in cluster.instances if "h_rt" in each.attributes)
        self._limits = {(each.queue, each.host): float(each.attributes["h_rt"]) for each in limited}
        self.duration = lru_cache(CACHED_DEMANDS)(self._duration)
        self._runs: dict[Booking, int] = {}
        self._changes: Changes | None = None
        self._times: defaultdict[float, int] = defaultdict(int)
        self._asked: set[Hashable] = set()

    def _duration(self, demand: Demand) -> float:
        """A job may outlive its soft limit, so the hard one counts if it has both."""
        hard = dict(demand.hard)
        return float(hard.get("h_rt") or hard.get("s_rt") or self._default)

    def seconds(self, demand: Demand, grant: Grant | None) -> float:
        seconds = self.duration(demand)
        if grant and self._limits:
            seconds = min(seconds, self._limits.get((grant.parts[0].queue, grant.parts[0].host), seconds))
        return seconds if seconds < FOREVER else math.inf

    def end(self, demand: Demand, started: float, grant: Grant | None = None) -> float:
        """At the latest."""
        seconds = self.seconds(demand, grant)
        return math.ceil(started + seconds + MARGIN) if seconds < math.inf else math.inf

    def post(self, run: Booking, draws: list[Draw], sign: int) -> None:
        if self._limits or self.duration(run[0]) < math.inf:
            if count := self._runs.pop(run, 0) + sign:
                self._runs[run] = count
            if self._changes:
                self._note(self._changes, run, draws, sign)
                if self._changes.entries > 2 * len(self._runs) + SPARE_ENTRIES:  # mostly runs that have ended
                    self._changes = None

    def _note(self, changes: Changes, run: Booking, draws: list[Draw], count: int) -> None:
        demand, grant, started = run
        if (end := self.end(demand, started, grant)) < math.inf:
            changes.add(draws, end, count)
            self._times[end] += count

    def freed(self, pool: Pool, after: float, until: float) -> Column:
        """By place, in the pool's units."""
        if pool.kind not in self._asked:
            self._asked.add(pool.kind)
            if self._changes and self._changes.kinds is not None:
                self._changes = None
        changes = self._worked_out()
        return changes.until(pool, until) - changes.until(pool, after)

    def _worked_out(self) -> Changes:
        if self._changes is None:
            self._changes, self._times = Changes(), defaultdict(int)
            for run, count in self._runs.items():
                self._note(self._changes, run, self._draws(run[0], run[1]), count)
        return self._changes

    def times(self, after: float) -> set[float]:
        self._worked_out()
        return {time for time, count in self._times.items() if count and time > after}

    def age(self) -> None:
        """After each pass."""
        if self._changes:
            self._changes.age_sums()
            if self._changes.kinds is None:
                self._changes.follow_only(self._asked)
