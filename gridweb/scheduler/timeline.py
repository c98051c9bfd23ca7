"""When runs are expected to end, and how that changes what is free."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache

import numpy as np

from gridweb.scheduler.layout import Column
from gridweb.scheduler.ledger import Draw, Pool
from gridweb.scheduler.model import Cluster
from gridweb.scheduler.types import Booking, Demand, Grant

CACHED_DEMANDS = 65536
MARGIN = 60  # seconds that starting and ending a job may add to its run time
FOREVER = 2**35  # seconds; a longer run time counts as none
SPARE_ENTRIES = 1000


class Changes:
    """Amounts that become free, or are taken, at given times."""

    def __init__(self) -> None:
        self.entries = 0
        self._logs: defaultdict[Pool, tuple[array[float], array[int], array[float]]] = defaultdict(
            lambda: (array("d"), array("q"), array("d"))
        )
        self._sums: dict[tuple[Pool, float, float], Column] = {}

    def __contains__(self, pool: Pool) -> bool:
        return pool in self._logs

    def add(self, draws: Iterable[Draw], time: float, sign: int) -> None:
        self.entries += 1
        self.forget_sums()
        for pool, place, units in draws:
            times, places, amounts = self._logs[pool]
            times.append(time)
            places.append(place)
            amounts.append(sign * units)

    def forget_sums(self) -> None:
        self._sums.clear()

    def between(self, pool: Pool, after: float, until: float) -> Column:
        """By place, in the pool's units."""
        key = pool, after, until
        if key not in self._sums:
            times, places, amounts = map(np.array, self._logs.get(pool) or ([0], [0], [0.0]))
            self._sums[key] = np.bincount(places, amounts * ((after < times) & (times <= until)), len(pool.left))  # type: ignore[assignment]
        return self._sums[key]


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

    def forget_sums(self) -> None:
        if self._changes:
            self._changes.forget_sums()
