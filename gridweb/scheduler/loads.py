"""What hosts report, and the load adjustments that stand in for jobs too young to show in a report."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gridweb.scheduler.layout import FIRST_HOST, NOWHERE, Cells, Column, Layout
from gridweb.scheduler.model import Host
from gridweb.scheduler.types import Grant, HostStatus

# Numbers that describe the machine rather than what it is doing.
STEADY = frozenset({"num_proc", "mem_total", "swap_total", "virtual_total", "m_socket", "m_core", "m_thread"})
# What falls to nothing on an idle host, or rises to another value.
WHEN_IDLE = {
    **dict.fromkeys(f"{prefix}load_{span}" for prefix in ("", "np_") for span in ("avg", "short", "medium", "long")),
    **dict.fromkeys(("cpu", "mem_used", "virtual_used")),
    "mem_free": "mem_total",
    "virtual_free": "virtual_total",
}
UNHEARD = HostStatus({}, heard=False)


class Adjusted(NamedTuple):
    reported: Column
    step: Column  # for each slot that has just started
    current: Column


class Loads:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.statuses = [HostStatus({})] * FIRST_HOST + [UNHEARD] * len(layout.hosts)  # by place
        self.unheard = np.zeros(len(layout.holders), bool)
        self.unheard[FIRST_HOST : layout.first_instance] = True
        self._columns: dict[str, Column] = {}  # only the values that something has asked for
        self._texts: set[str] = set()  # likewise

    def value(self, name: str, place: int) -> float | str | None:
        """As reported, and scaled."""
        value = self.statuses[place].load.get(name)
        if value is None or isinstance(value, str):
            return value
        return value * self.scaling(name, place)

    def scaling(self, name: str, place: int) -> float:
        holder = self.layout.holders[place]
        return holder.load_scaling.get(name, 1.0) if isinstance(holder, Host) else 1.0

    def column(self, name: str) -> Column:
        """A numeric load value everywhere. Later reports are written into the same array."""
        if name not in self._columns:
            column = self._columns[name] = self.layout.column()
            column[: len(self.statuses)] = [self.number(name, place) for place in range(len(self.statuses))]
        return self._columns[name]

    def texts(self, name: str) -> dict[int, str]:
        self._texts.add(name)
        return {place: str(status.load[name]) for place, status in enumerate(self.statuses) if name in status.load}

    def number(self, name: str, place: int) -> float:
        value = self.value(name, place)
        if value is None or isinstance(value, str) or self.overridden(name, place):
            return math.nan
        return value

    def overridden(self, name: str, place: int) -> bool:
        """Where values are only compared for equality, a configured one takes the place of the reported one."""
        offered = name in self.layout.holders[place].offer.values
        return offered and self.layout.cluster.complexes[name].relation in ("==", "!=")

    def report(self, place: int, status: HostStatus) -> bool:
        """Take a report. True if it changed something that eligibility was worked out from."""
        before, self.statuses[place] = self.statuses[place], status
        self.unheard[place] = not status.heard
        changed = before.only_user != status.only_user
        for name, column in self._columns.items():
            old, new = column.item(place), self.number(name, place)
            column[place] = new
            if math.isnan(old) != math.isnan(new) or (name in STEADY and abs(old - new) > 0):
                changed = True
        return changed or any(before.load.get(name) != status.load.get(name) for name in self._texts)


class Easing:
    """What hosts will report as their runs end, if each run causes its slots' part of the load."""

    def __init__(self, loads: Loads) -> None:
        self._places, self._statuses = loads.layout.host_places, list(loads.statuses)
        self._slots: Counter[str] = Counter()
        self._gone: Counter[str] = Counter()
        self._changed: set[str] = set()

    def add(self, grant: Grant) -> None:
        for part in grant.parts:
            self._slots[part.host] += part.slots

    def remove(self, grant: Grant) -> None:
        for part in grant.parts:
            self._gone[part.host] += part.slots
            self._changed.add(part.host)

    def reports(self) -> dict[str, HostStatus]:
        """Of the hosts that have changed since the last call."""
        changed, self._changed = self._changed, set()
        return {host: self._eased(host) for host in changed if host in self._places}

    def _eased(self, host: str) -> HostStatus:
        status, part = self._statuses[self._places[host]], self._gone[host] / self._slots[host]
        load = dict(status.load)
        for name, total in WHEN_IDLE.items():
            value, idle = load.get(name), load.get(total) if total else 0
            if isinstance(value, float) and isinstance(idle, int | float):
                load[name] = value + (idle - value) * part
        return status._replace(load=load)


class Adjustments:
    """Each slot of a live run weighs 1 when it starts, and nothing once the decay time has passed."""

    def __init__(self, layout: Layout, loads: Loads) -> None:
        self.layout = layout
        self.loads = loads
        policy = layout.cluster.policy
        self.decay = policy.load_adjustment_decay_time
        self.amounts: Mapping[str, float] = policy.load_adjustments if self.decay > 0 else {}
        self.values = {name: Adjusted(loads.column(name), layout.column(), layout.column()) for name in self.amounts}
        self.weights = np.zeros(len(layout.holders))
        # By second, then by host: slots.
        self._starts: defaultdict[int, defaultdict[int, int]] = defaultdict(lambda: defaultdict(int))
        self._slots = np.zeros(len(layout.holders))  # the sum of those
        self._seconds = np.zeros(len(layout.holders))  # and of slots x second
        self._slot_cells: Cells = self._slots.data
        self._second_cells: Cells = self._seconds.data
        self._weight_cells: Cells = self.weights.data
        self._value_cells: list[list[Cells]] = [[column.data for column in value] for value in self.values.values()]
        self._horizon = -math.inf  # runs started at or before it weigh nothing
        self.find_steps()

    def find_steps(self) -> None:
        for name, value in self.values.items():
            attribute = self.layout.cluster.complexes.get(name)
            rises = attribute is None or attribute.relation in (">=", ">")
            value.step[:] = self.amounts[name] if rises else -self.amounts[name]
            if name.startswith("np_"):
                value.step[:] /= np.fmax(self.loads.column("num_proc"), 1)

    def post(self, grant: Grant, started: float, sign: int) -> None:
        second = int(started)
        if not self.values or second <= self._horizon:
            return
        for part in grant.parts:
            self._add(second, self.layout.host_places.get(part.host, NOWHERE), sign * part.slots)

    def _add(self, second: int, place: int, slots: int) -> None:
        self._starts[second][place] += slots
        self._slot_cells[place] += slots
        self._second_cells[place] += slots * second

    def advance(self, now: float) -> None:
        """Bring every adjusted value up to date."""
        if not self.values:
            return
        second = int(now)
        if second - self.decay > self._horizon:
            self._horizon = second - self.decay
            for old in [start for start in self._starts if start <= self._horizon]:
                for place, slots in self._starts[old].items():
                    self._add(old, place, -slots)
                del self._starts[old]
        ages = np.maximum(self._slots * second - self._seconds, 0)
        np.subtract(self._slots, ages / self.decay, out=self.weights)
        self.weights[0] = self.weights[1:].sum()
        for reported, step, current in self.values.values():
            np.add(reported, step * self.weights, out=current)

    def raise_load(self, host: int, slots: int) -> None:
        """Count a start within a pass, without going over all hosts."""
        weights = self._weight_cells
        weights[0] += slots
        weights[host] += slots
        for reported, step, current in self._value_cells:
            current[0] = reported[0] + step[0] * weights[0]
            current[host] = reported[host] + step[host] * weights[host]
