"""All that the scheduler knows between passes: the configuration, the reports and the live runs."""

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from gridweb.scheduler.advance import Advance
from gridweb.scheduler.alarms import Alarms
from gridweb.scheduler.closures import Closures
from gridweb.scheduler.eligibility import Eligibility
from gridweb.scheduler.layout import Layout, Mask
from gridweb.scheduler.loads import Adjustments, Loads
from gridweb.scheduler.model import Cluster
from gridweb.scheduler.preemption import Preemption
from gridweb.scheduler.priority import Urgencies
from gridweb.scheduler.quotas import Quotas
from gridweb.scheduler.ranking import LoadFormula
from gridweb.scheduler.shapes import Shapes
from gridweb.scheduler.sources import Sources
from gridweb.scheduler.stock import REAL_MEMORY, Draw, Stock
from gridweb.scheduler.tickets import Holders
from gridweb.scheduler.timeline import MARGIN, Endings
from gridweb.scheduler.types import Booking, Demand, Grant, HostStatus, Outlook


class Derived:
    """What follows from the configuration and from the steady part of the reports, each worked out on first use."""

    def __init__(self, sources: Sources, quotas: Quotas) -> None:
        self.sources = sources
        self.quotas = quotas
        self.instances = sources.layout.instances

    @cached_property
    def eligibility(self) -> Eligibility:
        return Eligibility(self.sources)

    @cached_property
    def shapes(self) -> Shapes:
        return Shapes(self.eligibility, self.quotas)

    @cached_property
    def formula(self) -> LoadFormula:
        return LoadFormula(self.sources)

    @cached_property
    def alarms(self) -> Alarms:
        return Alarms(self.sources, [each.load_thresholds for each in self.instances], suspending=False)

    @cached_property
    def suspend_alarms(self) -> Alarms:
        return Alarms(self.sources, [each.suspend_thresholds for each in self.instances], suspending=True)


class State:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.layout = Layout(cluster)
        self.stock = Stock(self.layout)
        self.loads = Loads(self.layout)
        self.adjustments = Adjustments(self.layout, self.loads)
        self.urgencies = Urgencies(cluster)
        self.sources = Sources(self.layout, self.stock, self.loads, self.adjustments)
        self.quotas = Quotas(self.sources)
        self.holders = Holders(cluster.sharing)
        self.endings = Endings(cluster, self.draws)
        self.advance = Advance(self.stock)
        self.closures = Closures(self.layout, self.stock.slots)
        self.preemption = Preemption(self.closures)
        self.outlook = Outlook([], {}, [])
        self.derived = Derived(self.sources, self.quotas)
        self.closed: dict[int, str] = {}  # state letters by instance
        self.closed_mask = self.layout.mask()

    def report(self, statuses: Mapping[str, HostStatus], global_load: Mapping[str, float | str]) -> None:
        changed = self.loads.report(0, HostStatus(global_load))
        for name, status in statuses.items():
            if place := self.layout.host_places.get(name):
                changed |= self.loads.report(place, status)
                self.stock.pools[REAL_MEMORY].resize(place, self.loads.number("mem_total", place))
        if changed:
            self.sources.forget_loads()
            self.adjustments.find_steps()
            self.derived = Derived(self.sources, self.quotas)
        self.quotas.follow_reports()

    def close(self, closed: Mapping[tuple[str, str], str]) -> None:
        indexes = self.layout.indexes
        self.closed = {indexes[key]: letters for key, letters in closed.items() if letters and key in indexes}
        self.closed_mask = self.layout.mask(self.closed)

    def post(self, demand: Demand, grant: Grant, started: float, sign: int) -> list[Draw]:
        """Book a run (1) or release it (-1). Returns its draws."""
        draws = self.stock.post(demand.owner, grant, sign)
        if self.quotas.sets:
            draws += self.quotas.post(demand, grant, sign)
        self.adjustments.post(grant, started, sign)
        self.urgencies.post(demand, grant.slots, started, sign)
        if demand.advance_reservation:  # its room goes back to that when it ends
            self.advance.post(demand.advance_reservation, grant, sign)
        else:
            self.endings.post((demand, grant, started), draws, sign)
        if self.holders.in_force or demand.override_tickets:
            self.holders.post(demand, sign)
        return draws

    def draws(self, demand: Demand, grant: Grant) -> list[Draw]:
        draws = self.stock.draws(grant)
        if self.quotas.sets:
            draws += self.quotas.draws(demand, grant)
        return draws

    def expected_end(self, run: Booking, now: float) -> float | None:
        """None if it has no run time, or has outlived it."""
        demand, grant, started = run
        end = started + self.endings.seconds(demand, grant)
        if end + MARGIN < now:
            end = math.inf
        if window := self.advance.windows.get(demand.advance_reservation or 0):
            end = min(end, window.end)
        return max(end, now + 1) if end < math.inf else None

    def unheard(self) -> Mask:
        return self.layout.under(self.loads.unheard)

    def open(self, now: float) -> Mask:
        """The instances that take jobs at this time, if their load allows."""
        closed = self.closed_mask | self.unheard()
        for closure in self.closures.at(now):
            closed |= closure.instances
        return np.invert(closed)

    def available(self, now: float) -> Mask:
        """The instances that take jobs at this time, if they have room."""
        self.adjustments.advance(now)
        return self.open(now) & ~self.derived.alarms.raised()

    def at_job_limit(self, owner: str) -> bool:
        return 0 < self.cluster.policy.maxujobs <= self.stock.runs.get(owner, 0)
