"""Grid Engine's priority: a weighted sum of `qsub -p`, urgency and tickets, each scaled to between 0 and 1."""

import sys
from collections.abc import Iterable
from functools import lru_cache

from gridweb.language.validation import OPEN_END
from gridweb.scheduler.model import Cluster, ParallelEnvironment, Policy
from gridweb.scheduler.selection import select_pes
from gridweb.scheduler.stock import LARGEST
from gridweb.scheduler.types import Demand, Priority

CACHED_DEMANDS = 65536
NO_TICKETS = 0.5  # what tickets scale to while nobody has any

Urge = tuple[float, float | None, float]  # rrcontr, the deadline, and since when it waits


class Scale:
    """Priorities at one moment, given the lowest and the highest urgency of all jobs."""

    def __init__(self, policy: Policy, now: float, urgencies: list[float]) -> None:
        self.policy = policy
        self.now = now
        self.lowest = min(urgencies, default=0.0)
        self.span = max(urgencies, default=0.0) - self.lowest

    def priority(self, demand: Demand, rrcontr: float, submitted: float, ntckts: float = NO_TICKETS) -> Priority:
        policy = self.policy
        wtcontr = waiting_urgency(policy, submitted, self.now)
        dlcontr = deadline_urgency(policy, demand.deadline, self.now)
        urg = rrcontr + dlcontr + wtcontr
        nurg = min(max((urg - self.lowest) / self.span, 0.0), 1.0) if self.span > sys.float_info.epsilon else 0.5
        npprior = (demand.priority + 1024) / 2048
        value = policy.weight_priority * npprior + policy.weight_urgency * nurg + policy.weight_ticket * ntckts
        return Priority(value, nurg, urg, rrcontr, wtcontr, npprior, ntckts, dlcontr)


def waiting_urgency(policy: Policy, submitted: float, now: float) -> float:
    return policy.weight_waiting_time * max(int(now - submitted), 0)


def deadline_urgency(policy: Policy, deadline: float | None, now: float) -> float:
    return 0 if deadline is None else policy.weight_deadline / max(int(deadline - now), 1)


class Urgencies:
    """What each demand's requests add to its urgency, and the urgencies of the live runs."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.policy = cluster.policy
        self._running: dict[Urge, int] = {}
        self._rates = lru_cache(CACHED_DEMANDS)(self._find_rates)
        self.requested = lru_cache(CACHED_DEMANDS)(self._requested)

    def post(self, demand: Demand, slots: int, started: float, sign: int) -> None:
        once, per_slot = self._rates(demand)
        key = once + per_slot * slots, demand.deadline, started if self.policy.weight_waiting_time else 0
        if count := self._running.get(key, 0) + sign:
            self._running[key] = count
        else:
            del self._running[key]

    def scale(self, waiting: Iterable[Urge], now: float) -> Scale:
        """From the oldest job of each waiting category. A live run waits from its start."""
        policy, jobs = self.policy, [*waiting, *self._running]
        urgencies = [rrcontr + (deadline_urgency(policy, at, now) if at is not None else 0) for rrcontr, at, _ in jobs]
        if policy.weight_waiting_time:
            urgencies = [urg + waiting_urgency(policy, job[2], now) for urg, job in zip(urgencies, jobs, strict=True)]
        return Scale(policy, now, urgencies)

    def _find_rates(self, demand: Demand) -> tuple[float, float]:
        complexes = self.cluster.complexes
        once, per_slot = 0.0, complexes["slots"].urgency if "slots" in complexes else 0.0
        for name, value in demand.hard:
            if name in complexes and name != "slots":
                if isinstance(value, str):
                    once += complexes[name].urgency
                else:
                    per_slot += complexes[name].urgency * min(value, LARGEST)
        return once, per_slot

    def _requested(self, demand: Demand) -> float:
        once, per_slot = self._rates(demand)
        if not demand.pe:
            return once + per_slot * float(dict(demand.hard).get("slots", 1))
        pes = select_pes(self.cluster, demand.pe)
        return once + per_slot * (_expected_slots(pes[0], demand.pe_slots) if pes else demand.pe_slots[0][0])


def _expected_slots(pe: ParallelEnvironment, ranges: tuple[tuple[int, int], ...]) -> int:
    if pe.urgency_slots == "min" or ranges[0][0] == ranges[-1][1]:
        return ranges[0][0]
    if isinstance(pe.urgency_slots, int):
        return pe.urgency_slots
    closed = [(low, max(pe.slots, low) if high >= OPEN_END else high) for low, high in ranges]
    if pe.urgency_slots == "max":
        return closed[-1][1]
    total = sum((low + high) * (high - low + 1) // 2 for low, high in closed)
    return total // sum(high - low + 1 for low, high in closed)
