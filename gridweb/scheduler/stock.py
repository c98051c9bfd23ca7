"""What the live runs hold: slots, consumables, ids of resource maps, slots of parallel environments."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from functools import lru_cache

import numpy as np
from msgspec.structs import replace

from gridweb.scheduler.layout import GLOBAL, HOST, Cells, Column, Layout, Places
from gridweb.scheduler.types import Grant, Use

SCALE = 10**6  # use is summed in whole millionths, so that it comes back to exactly zero
LARGEST = 1e30  # what a request for infinity counts as
REAL_MEMORY = "real memory"  # a host's mem_total as a consumable; no complex can have this name

Ids = tuple[tuple[str, tuple[str, ...]], ...]


def to_units(amount: float) -> int:
    return round((amount if amount < LARGEST else LARGEST) * SCALE)


class Pool:
    """One consumable: how much each place has in all, and how much of that is left."""

    __slots__ = ("capacity", "cells", "kind", "left", "levels", "limits", "used")

    def __init__(self, capacity: Column, levels: tuple[int, ...], kind: Hashable = None) -> None:
        self.kind = kind or object()  # all accounts' pools for one quota limit are of one kind
        self.capacity = capacity
        self.levels = levels
        self.left = capacity.copy()
        self.cells: Cells = self.left.data
        self.limits: list[float] = (capacity * SCALE).round().tolist()  # like `used`, in millionths
        self.used = [0] * len(capacity)

    def resize(self, place: int, capacity: float) -> None:
        self.capacity[place] = capacity
        self.limits[place] = capacity * SCALE
        self.left[place] = (self.limits[place] - self.used[place]) / SCALE


Draw = tuple[Pool, int, int]  # what a run holds: a place, and units
Charge = tuple[Pool, int, int]  # the same with a level, in place of the place


def take(draws: list[Draw], sign: int) -> None:
    """Book them (1) or release them (-1)."""
    for pool, place, units in draws:
        used = pool.used[place] = pool.used[place] + sign * units
        pool.cells[place] = (pool.limits[place] - used) / SCALE


class Stock:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        complexes = layout.cluster.complexes
        capacities: defaultdict[str, Column] = defaultdict(layout.column)
        for place, holder in enumerate(layout.holders):
            for name, value in holder.offer.values.items():
                if name == "slots" or (name in complexes and complexes[name].consumable != "NO"):
                    capacities[name][place] = value
        capacities["slots"][layout.first_instance :] = [each.slots for each in layout.instances]
        # Where an EXCL resource is offered, it has two pools of size zero. One is overdrawn by the jobs that ask for
        # it, which keeps out all others; one by every job, which keeps out those that ask.
        self.sharers: dict[str, Pool] = {}
        for name, capacity in capacities.items():
            if name in complexes and complexes[name].relation == "EXCL":
                capacity[capacity == 0] = math.nan
                capacity *= 0
                self.sharers[name] = Pool(capacity, layout.levels_of(capacity))
        self.pools = {name: Pool(capacity, layout.levels_of(capacity)) for name, capacity in capacities.items()}
        self.pools[REAL_MEMORY] = Pool(layout.column(), (HOST,))
        self.slots = self.pools["slots"]
        self.maps = {name for holder in layout.holders for name in holder.offer.ids}
        self.ids: defaultdict[tuple[str, int], Counter[str]] = defaultdict(Counter)  # by resource map and place
        self.pes = {name: Pool(np.array([float(pe.slots)]), (GLOBAL,)) for name, pe in layout.cluster.pes.items()}
        self.runs: defaultdict[str, int] = defaultdict(int)  # by owner
        self._charges = lru_cache(maxsize=4096)(self._find_charges)

    def _find_charges(self, uses: tuple[Use, ...], slots: int, first: bool, new_host: bool) -> list[Charge]:
        """What one part of a run with these uses draws."""
        rates: list[tuple[Pool, int, str]] = [(pool, SCALE, "slot") for pool in (self.slots, *self.sharers.values())]
        rates += [(self.pools[use.name], to_units(use.amount), use.per) for use in uses if use.name in self.pools]
        return [
            (pool, level, units * times_charged(per, slots, first, new_host))
            for pool, units, per in rates
            for level in pool.levels
        ]

    def post(self, owner: str, grant: Grant, sign: int) -> list[Draw]:
        """Book a run (1) or release it (-1)."""
        self.runs[owner] += sign
        take(draws := self.draws(grant), sign)
        for part in grant.parts:
            for name, ids in part.ids:
                taken = self.ids[name, self._map_place(name, self.layout.locate(part.queue, part.host))]
                for each in ids:
                    taken[each] += sign
        return draws

    def draws(self, grant: Grant) -> list[Draw]:
        draws = [(self.pes[grant.pe], 0, grant.slots * SCALE)] if grant.pe in self.pes else []
        hosts: set[str] = set()
        for part in grant.parts:
            places = self.layout.locate(part.queue, part.host)
            for pool, level, units in self._charges(grant.uses, part.slots, not hosts, part.host not in hosts):
                draws.append((pool, places[level], units))
            hosts.add(part.host)
        return draws

    def with_ids(self, grant: Grant) -> Grant:
        """The grant with the first free ids of each resource map that it uses."""
        uses = [use for use in grant.uses if use.name in self.maps]
        if not uses:
            return grant
        free: dict[tuple[str, int], Iterator[str]] = {}
        hosts: set[str] = set()
        parts = []
        for part in grant.parts:
            ids: Ids = ()
            for use in uses:
                key = use.name, self._map_place(use.name, self.layout.locate(part.queue, part.host))
                supply = free.setdefault(key, self._free_ids(*key))
                count = math.ceil(use.amount) * times_charged(use.per, part.slots, not hosts, part.host not in hosts)
                if given := tuple(each for _, each in zip(range(count), supply, strict=False)):
                    ids += ((use.name, given),)
            parts.append(replace(part, ids=ids))
            hosts.add(part.host)
        return replace(grant, parts=tuple(parts))

    def _map_place(self, name: str, places: Places) -> int:
        """Ids come from the lowest level that lists any."""
        return next((place for place in reversed(places) if name in self.layout.holders[place].offer.ids), 0)

    def _free_ids(self, name: str, place: int) -> Iterator[str]:
        taken = self.ids[name, place].copy()  # an id that is listed twice can be held twice
        for each in self.layout.holders[place].offer.ids.get(name, ()):
            taken[each] -= 1
            if taken[each] < 0:
                yield each


def times_charged(per: str, slots: int, first: bool, new_host: bool) -> int:
    """How often one part of a run is charged: once per job is at the master, once per host at its first part."""
    if per == "slot":
        return slots
    return int(first if per == "job" else new_host)
