"""The order of queue instances during one pass, and the search for the first that has room."""

import math
from bisect import bisect_left, insort
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce

import numpy as np

from gridweb.scheduler.alarms import Alarms
from gridweb.scheduler.layout import GLOBAL, HOST, QUEUE, Cells, Column, Indexes, Layout, Mask
from gridweb.scheduler.shapes import OUT, Shape, Way, as_array
from gridweb.scheduler.sources import Comparison, Sources

Key = tuple[float, float, int]  # tier, load, index
Choice = tuple[int, int]  # an instance, and how many soft requests it misses
GlobalCheck = tuple[Cells, Comparison, float]
CapCheck = tuple[Cells, list[int], Comparison, float]  # with each instance's place

START: Key = (-math.inf, 0, 0)
WALK = 24  # how many instances are tried one by one before all are searched at once
MAX_SEARCHES = 1024  # each keeps its shape in memory
DIGITS = 1e9  # loads that agree this far are equal, however their sums were rounded


class LoadFormula:
    def __init__(self, sources: Sources) -> None:
        cluster = sources.layout.cluster
        self.size = sources.layout.first_instance
        self.terms: list[tuple[float, np.ufunc, list[Column]]] = []
        self.moves = False
        for name, weight in cluster.policy.load_formula:
            attribute = cluster.complexes.get(name or "")
            on_hosts = [source for source in sources.of(attribute) if HOST in source.levels] if attribute else []
            if attribute and on_hosts:  # any other term is the same for all hosts
                tightest = np.fmin if "<" in attribute.relation else np.fmax
                self.terms.append((weight * DIGITS, tightest, [source.current for source in on_hosts]))
                self.moves |= any(source.moves for source in on_hosts)

    def everywhere(self) -> Column:
        """By place. A host that lacks one of the values comes last."""
        loads = np.zeros(self.size)
        for weight, tightest, columns in self.terms:
            loads += weight * reduce(tightest, columns)[: self.size]
        return np.where(np.isfinite(loads), loads.round(), math.inf)

    def at(self, host: int) -> float:
        load = 0.0
        for weight, tightest, columns in self.terms:
            load += weight * (
                columns[0].item(host) if len(columns) == 1 else tightest.reduce([c[host] for c in columns])
            )
        return float(round(load)) if math.isfinite(load) else math.inf


def unmet(layout: Layout, shape: Shape, misses: bytes) -> Indexes:
    """How many soft requests each instance misses, with those on load counted in; OUT stays OUT."""
    counts = as_array(misses).astype(np.intp)
    for need, already in shape.wishes:
        counts += layout.under(need.refusing()) & ~already & (counts < OUT - 1)
    return counts


def fitting(layout: Layout, shape: Shape, usable: Mask) -> Mask:
    """The instances that can take all of a shape that needs only one."""
    refusing = shape.needs[0].refusing(shape.slots)
    for need in shape.needs[1:]:
        refusing |= need.refusing(shape.slots)
    mask: Mask = usable & ~layout.under(refusing) & (as_array(shape.misses) != OUT)
    for cap in shape.ways[0].caps:
        mask &= ~cap.refusing(shape.slots)
    return mask if shape.slots <= shape.ways[0].room else layout.mask()


def best_fit(layout: Layout, shape: Shape, usable: Mask, loads: Column) -> Choice | None:
    """The first of those in queue order."""
    indexes = fitting(layout, shape, usable).nonzero()[0]
    if not len(indexes):
        return None
    misses = unmet(layout, shape, shape.misses)
    for column in (misses, layout.tiers):
        values = column[indexes]
        indexes = indexes[values == values.min()]
    index = int(indexes[loads[layout.places_at[HOST][indexes]].argmin()])
    return index, int(misses[index])


@dataclass(slots=True)
class Search:
    """How far a shape has come. Room only shrinks during a pass, so nothing before this will fit it again."""

    checks: list[tuple[Cells, int, Comparison, float]]  # its needs on hosts and instances: values, level, test, amount
    global_checks: list[GlobalCheck]
    caps: list[CapCheck]
    misses: int = 0
    start: Key = START
    exhausted: bool = False

    def within_caps(self, index: int) -> bool:
        for cells, places, fails, amount in self.caps:  # a generator takes twice as long
            if (place := places[index]) and fails(amount, cells[place]):
                return False
        return True


def _way_checks(way: Way, slots: int) -> tuple[list[GlobalCheck], list[CapCheck]]:
    global_checks: list[GlobalCheck] = []
    caps: list[CapCheck] = []
    for cap in way.caps:
        cells, amount = cap.need.source.current.data, cap.need.total(slots)
        if cap.reach.only_place:
            global_checks.append((cells[cap.reach.only_place :], cap.need.fails, amount))
        else:
            caps.append((cells, cap.reach.listed, cap.need.fails, amount))
    if need := way.pe_slots:
        global_checks.append((need.source.current.data, need.fails, need.total(slots)))
    return global_checks, caps


class Ranking:
    def __init__(self, sources: Sources, formula: LoadFormula, alarms: Alarms, usable: Mask) -> None:
        self.layout = sources.layout
        self.formula = formula
        self.alarms = alarms
        self.slots = sources.stock.slots
        self.usable = usable & ~self.layout.under(self.slots.left < 1)
        self._searches: dict[Shape, Search] = {}
        self._way_checks = lru_cache(MAX_SEARCHES)(_way_checks)
        self._sort()

    def _sort(self) -> None:
        self.loads = self.formula.everywhere()
        self._load_cells: Cells = self.loads.data
        indexes = self.usable.nonzero()[0]
        tiers, loads = self.layout.tiers[indexes], self.loads[self.layout.places_at[HOST][indexes]]
        order = np.lexsort((loads, tiers))
        ordered = indexes[order].tolist()
        self.keys: list[Key] = list(zip(tiers[order].tolist(), loads[order].tolist(), ordered, strict=True))
        self._key_of = dict(zip(ordered, self.keys, strict=True))

    def search_for(self, shape: Shape) -> Search:
        return self._searches.get(shape) or self._begin(shape)

    def first_fit(self, shape: Shape, search: Search) -> Choice | None:
        """The first instance with room for all of the shape, among those that miss the fewest soft requests."""
        for cells, fails, amount in search.global_checks:
            if fails(amount, cells[0]):
                return None
        if not shape.wishes:
            misses, wanted, checks, located = shape.misses, search.misses, search.checks, self.layout.places
            keys = self.keys
            first = 0 if not keys or search.start <= keys[0] else bisect_left(keys, search.start)
            for position in range(first, min(first + WALK, len(keys))):
                key = keys[position]
                if misses[key[2]] == wanted:
                    places = located[key[2]]
                    for cells, level, fails, amount in checks:
                        if fails(amount, cells[places[level]]):
                            break
                    else:
                        if not search.caps or search.within_caps(key[2]):
                            search.start = key
                            return key[2], wanted
        return self._search_all(shape, search)

    def _begin(self, shape: Shape) -> Search:
        if len(self._searches) >= MAX_SEARCHES:
            self._searches.clear()
        search = self._searches[shape] = Search([], [], [])
        if not shape.slots:  # an allocation rule does the searching
            return search
        global_checks, search.caps = self._way_checks(shape.ways[0], shape.slots)
        search.global_checks += global_checks
        for need in shape.needs:
            cells, amount = need.source.current.data, need.total(shape.slots)
            for level in need.source.levels:
                if level == GLOBAL:
                    search.global_checks.append((cells, need.fails, amount))
                else:
                    search.checks.append((cells, level, need.fails, amount))
        return search

    def _search_all(self, shape: Shape, search: Search) -> Choice | None:
        if choice := best_fit(self.layout, shape, self.usable, self.loads):
            search.start, search.misses = self._key_of[choice[0]], choice[1]
        return choice

    def placed(self, hosts: Sequence[int]) -> None:
        """Move or drop the instances on hosts that have just been given work."""
        if self.alarms.move_everywhere:
            self.usable &= ~(self.alarms.raised() | self.layout.under(self.slots.left < 1))
            self._searches.clear()
            self._sort()
            return
        formula = self.formula
        for host in hosts:
            load = None
            if formula.moves:
                load = formula.at(host)
                if load < self._load_cells[host]:  # it may now be before where a search stopped
                    self._searches.clear()
                self._load_cells[host] = load
            for index in self.layout.on_host[host]:
                if index in self._key_of:
                    self._move(index, host, load)

    def close(self, index: int) -> None:
        if key := self._key_of.pop(index, None):
            del self.keys[bisect_left(self.keys, key)]
            self.usable[index] = False

    def _move(self, index: int, host: int, load: float | None) -> None:
        key, keys, left = self._key_of[index], self.keys, self.slots.cells
        full = (
            left[self.layout.places[index][QUEUE]] < 1
            or left[host] < 1
            or (self.alarms.moving and self.alarms.raised_by_placement(index))
        )
        if full or load is not None:
            del keys[0 if keys[0] is key else bisect_left(keys, key)]
        if full:
            self.usable[index] = False
            del self._key_of[index]
        elif load is not None:
            key = self._key_of[index] = key[0], load, index
            insort(keys, key)
