"""When runs are expected to end, and how that changes what is free."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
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


class Changes:
    """Amounts that become free, or are taken, at given times."""

    def __init__(self) -> None:
        self.entries = 0
        self._logs: defaultdict[Pool, array[float]] = defaultdict(lambda: array("d"))  # time, place, units, time...
        # Each sum with the length of the log that it covers. One that goes unused for a pass is dropped.
        self._sums: dict[tuple[Pool, float], tuple[Column, int]] = {}
        self._older_sums = self._sums.copy()

    def __contains__(self, pool: Pool) -> bool:
        return pool in self._logs

    def add(self, draws: Iterable[Draw], time: float, sign: int) -> None:
        self.entries += 1
        logs = self._logs
        for pool, place, units in draws:
            logs[pool].fromlist([time, place, sign * units])

    def age_sums(self) -> None:
        self._older_sums, self._sums = self._sums, {}

    def until(self, pool: Pool, time: float) -> Column:
        """By place, in the pool's units."""
        key, log = (pool, time), self._logs.get(pool) or array("d")
        column, covered = self._sums.get(key) or self._older_sums.get(key) or (np.zeros(len(pool.left)), 0)
        if covered < len(log):
            times, places, amounts = np.frombuffer(log)[covered:].reshape(-1, 3).T
            if (due := times <= time).any():
                column = column + np.bincount(places[due].astype(np.intp), amounts[due], len(column))
        self._sums[key] = column, len(log)
        return column


class Endings:
    """The live runs whose end can be foreseen. What they will free is worked out only while reservations ask."""

    def __init__(self, cluster: Cluster, draws: Callable[[Demand, Grant], Iterable[Draw]]) -> None:
        self._draws = draws
        self._default = cluster.policy.default_duration
        limited = (each for each in cluster.instances if "h_rt" in each.attributes)
        self._limits = {(each.queue, each.host): float(each.attributes["h_rt"]) for each in limited}
        self.duration = lru_cache(CACHED_DEMANDS)(self._duration)
        self._runs: dict[Booking, int] = {}
        self._changes: Changes | None = None
        self._times: Counter[float] = Counter()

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

    def post(self, demand: Demand, grant: Grant, started: float, sign: int) -> None:
        if self._limits or self.duration(demand) < math.inf:
            run = demand, grant, started
            if count := self._runs.pop(run, 0) + sign:
                self._runs[run] = count
            if self._changes:
                self._note(self._changes, run, sign)
                if self._changes.entries > 2 * len(self._runs) + SPARE_ENTRIES:  # mostly runs that have ended
                    self._changes = None

    def _note(self, changes: Changes, run: Booking, count: int) -> None:
        demand, grant, started = run
        if (end := self.end(demand, started, grant)) < math.inf:
            changes.add(self._draws(demand, grant), end, count)
            self._times[end] += count

    def changes(self) -> Changes:
        if self._changes is None:
            self._changes, self._times = Changes(), Counter()
            for run, count in self._runs.items():
                self._note(self._changes, run, count)
        return self._changes

    def times(self, after: float) -> set[float]:
        self.changes()
        return {time for time, count in self._times.items() if count and time > after}

    def age_sums(self) -> None:
        if self._changes:
            self._changes.age_sums()
