"""Spreads a parallel job's slots by its parallel environment's allocation rule.

Instances are taken in *groups*: first by how many soft requests they miss, then, when queues are sorted by seq_no,
by the lowest seq_no with which their cluster queue has room. One group is used up before the next is touched, and
within a group the rule goes from host to host.
"""

import copy
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from operator import attrgetter
from typing import NamedTuple

import msgspec
import numpy as np

from gridweb.scheduler.layout import HOST, QUEUE, Column, Indexes, Layout, Mask
from gridweb.scheduler.model import ParallelEnvironment
from gridweb.scheduler.quotas import Reach
from gridweb.scheduler.ranking import best_fit, fitting, unmet
from gridweb.scheduler.shapes import OUT, UNLIMITED, Need, Shape, Way
from gridweb.scheduler.types import Grant, Part

Shares = dict[int, int]  # slots by instance, the master first
Charged = dict[tuple[int, int], int]  # by allowance and place
Ranges = Sequence[tuple[int, int]]

SPREADING = ("$fill_up", "$round_robin")  # the rules that take any number of slots from a host
ROUNDING = 1 + 1e-14  # so that 0.3 holds three times 0.1


class Allocation(msgspec.Struct, gc=False):
    pe: ParallelEnvironment | None
    shares: Shares
    misses: int

    def grant(self, layout: Layout, shape: Shape) -> Grant:
        parts = []
        for index, slots in self.shares.items():
            instance = layout.instances[index]
            parts.append(Part(instance.queue, instance.host, slots))
        return Grant(tuple(parts), shape.uses, self.pe.name if self.pe else None)


class Allowance(NamedTuple):
    """How often a quota can still be charged."""

    reach: Reach
    times: Indexes  # for each of its places
    per_slot: bool  # or else per host


class Bound(NamedTuple):
    """The most that a parallel environment could give."""

    slots: int
    step: int  # of which any number of slots is a multiple
    indexes: Indexes  # of the instances that could take part
    on_host: Indexes  # slots, by place


class Candidate(NamedTuple):
    instance: int
    host: int
    group: int
    room: int  # for slaves; 0 if it may only be the master
    host_room: int
    master: bool


class Candidates:
    """In order. A job seldom reads far into them, so they leave the table a few at a time."""

    CHUNK = 32

    def __init__(self, table: Indexes, allowances: list[Allowance]) -> None:
        self.table = table
        self.allowances = allowances

    def __iter__(self) -> Iterator[Candidate]:
        for start in range(0, len(self.table), self.CHUNK):
            yield from map(Candidate._make, self.table[start : start + self.CHUNK].tolist())


def largest(ranges: Ranges, bound: int, step: int = 1) -> int:
    """The greatest multiple of `step` in the ranges that is at most `bound`, or 0."""
    counts = ((low, min(high, bound) // step * step) for low, high in ranges)
    return max((count for low, count in counts if count >= low), default=0)


def fewest_slots(shape: Shape) -> tuple[tuple[int, int], ...]:
    """The shape's ranges, cut down to the least that each allocation rule can give."""
    steps = {way.pe.allocation_rule if isinstance(way.pe.allocation_rule, int) else 1 for way in shape.ways if way.pe}
    least = (min((n for low, high in shape.ranges if (n := low + -low % step) <= high), default=0) for step in steps)
    return tuple((count, count) for count in sorted(least) if count)


def _times_met(need: Need) -> Column:
    return np.floor(need.source.current / need.total(1) * ROUNDING)


class Room:
    """How many of a shape's slots each place could take, and where its master could be."""

    def __init__(self, layout: Layout, shape: Shape, usable: Mask, loads: Column) -> None:
        self.layout = layout
        self.loads = loads
        self.max_hosts = UNLIMITED
        self.allowances: list[Allowance] = []
        room = np.full(len(layout.holders), float(UNLIMITED))
        no_master = np.zeros(len(layout.holders), bool)
        for need in shape.needs:
            if need.per == "job":
                no_master |= need.refusing()
                continue
            room[need.refusing()] = 0
            if need.per and need.total(1):
                times = _times_met(need)
                if need.per == "slot":
                    np.fmin(room, times, out=room)
                elif math.isfinite(times[0]):
                    self.max_hosts = min(self.max_hosts, int(times[0]))
        self.room = room.clip(0).astype(np.intp)
        usable = usable & ~layout.under(room < 1)
        slave_misses, master_misses = unmet(layout, shape, shape.misses), unmet(layout, shape, shape.master_misses)
        self.misses = np.minimum(slave_misses, master_misses)
        self.slaves = usable & (slave_misses != OUT)
        self.masters = usable & (master_misses != OUT) & ~layout.under(no_master)

    def within(self, way: Way) -> "Room":
        """What the way's caps leave of it."""
        room = copy.copy(self) if way.caps else self
        for cap in way.caps:
            need, allowed = cap.need, ~cap.refusing()
            room.masters = room.masters & allowed
            if need.per != "job":
                room.slaves = room.slaves & allowed
            if need.per in ("slot", "host") and need.total(1):
                times = np.fmin(_times_met(need), UNLIMITED).clip(0).astype(np.intp)
                room.allowances = [*room.allowances, Allowance(cap.reach, times, need.per == "slot")]
        return room

    def bound(self, pe: ParallelEnvironment, ranges: Ranges, pe_room: int) -> Bound | None:
        """Before any rule has chosen. Asking for more never raises it."""
        offering = self.layout.pe_masks[pe.name]
        if not (self.masters & offering).any():
            return None
        indexes = ((self.slaves | self.masters) & offering).nonzero()[0]
        hosts = self.layout.places_at[HOST][indexes]
        rooms = np.maximum(self._slave_room(indexes), 1)
        allowed = pe_room
        for reach, times, _ in (each for each in self.allowances if each.per_slot):
            places = reach.places[indexes]
            rooms = np.minimum(rooms, times[places])
            allowed = min(allowed, int(np.minimum(np.bincount(places, rooms, len(times)), times).sum()))
        on_host = np.minimum(np.bincount(hosts, rooms).astype(np.intp), self.room[: hosts.max() + 1])
        rule = pe.allocation_rule
        step = rule if isinstance(rule, int) else 1
        in_all = on_host.max() if rule == "$pe_slots" else (on_host if step == 1 else (on_host >= step) * step).sum()
        count = largest(ranges, min(int(in_all), self.room.item(0), allowed), step)
        return Bound(count, step, indexes, on_host) if count else None

    def allocate(self, pe: ParallelEnvironment, ranges: Ranges, pe_room: int) -> Allocation | None:
        """The most slots that the ranges allow and that fit."""
        if not (bound := self.bound(pe, ranges, pe_room)):
            return None
        (count, step, indexes, on_host), rule = bound, pe.allocation_rule
        candidates = self._candidates(indexes)
        while count:
            shares = self._spread(candidates, rule, count)
            if sum(shares.values()) < count and rule in SPREADING and self.max_hosts < np.count_nonzero(on_host):
                shares = self._spread(self._on_roomiest(candidates, on_host), rule, count)
            given = sum(shares.values())
            if given == count:
                return Allocation(pe, shares, int(self.misses[list(shares)].max()))
            count = largest(ranges, count - 1 if rule == "$pe_slots" else given, step)
        return None

    def _slave_room(self, indexes: Indexes) -> Indexes:
        room: Indexes = self.room[self.layout.places_at[QUEUE][indexes]] * self.slaves[indexes]
        return room

    def _candidates(self, indexes: Indexes) -> Candidates:
        layout = self.layout
        hosts, tiers, queues = layout.places_at[HOST][indexes], layout.tiers[indexes], layout.queue_numbers[indexes]
        _, firsts, queue_of = np.unique(queues, return_index=True, return_inverse=True)  # indexes rise with seq_no
        groups = self.misses[indexes] * len(layout.places) + np.searchsorted(tiers, tiers[firsts])[queue_of]
        order = np.lexsort((self.loads[hosts], tiers, groups))
        # Within a group, a host's other instances follow its first.
        together = (groups * layout.first_instance + hosts)[order]
        _, firsts, host_of = np.unique(together, return_index=True, return_inverse=True)
        order = order[firsts[host_of].argsort(kind="stable")]
        indexes, hosts = indexes[order], hosts[order]
        columns = indexes, hosts, groups[order], self._slave_room(indexes), self.room[hosts], self.masters[indexes]
        return Candidates(np.stack(columns, axis=1), self.allowances)

    def _on_roomiest(self, candidates: Candidates, on_host: Indexes) -> Candidates:
        """Where a global per-host consumable allows only so many hosts, the first in order may be too small."""
        by_room = sorted(candidates, key=lambda each: -on_host[each.host])
        master = next(each for each in by_room if each.master)
        hosts = set(islice(dict.fromkeys(each.host for each in (master, *by_room)), self.max_hosts))
        return Candidates(np.array([each for each in candidates if each.host in hosts]), self.allowances)

    def _spread(self, candidates: Candidates, rule: int | str, count: int) -> Shares:
        if rule == "$pe_slots":
            return _whole_hosts(candidates, count, 1)
        if isinstance(rule, int):
            return _whole_hosts(candidates, rule, min(count // rule, self.max_hosts))
        tally = Tally(next(each for each in candidates if each.master), count, self.allowances, {}, self.max_hosts)
        for _, group in groupby(candidates, attrgetter("group")):
            (_fill_up if rule == "$fill_up" else _round_robin)(tally, group)
            if not tally.wanted:
                break
        return tally.shares


class Tally:
    """The slots taken so far, starting with the master's one."""

    def __init__(
        self, master: Candidate | None, wanted: int, allowances: list[Allowance], charged: Charged, max_hosts: int = 1
    ) -> None:
        self.master = master
        self.shares: Shares = {master.instance: 1} if master else {}
        self.on_host = {master.host: 1} if master else {}
        self.wanted = wanted - len(self.shares)
        self.allowances = allowances
        self.charged = charged
        self.max_hosts = max_hosts
        if master and allowances:
            self._charge(master.instance, 1, new_host=True)

    def take(self, candidate: Candidate, most: int = UNLIMITED) -> int:
        instance, host = candidate.instance, candidate.host
        if host not in self.on_host and len(self.on_host) >= self.max_hosts:
            return 0
        here, on_host = self.shares.get(instance, 0), self.on_host.get(host, 0)
        slots = min(most, self.wanted, candidate.room - here, candidate.host_room - on_host)
        if slots > 0 and self.allowances:
            slots = self._charge(instance, slots, new_host=not on_host)
        if slots <= 0:
            return 0
        self.shares[instance], self.on_host[host] = here + slots, on_host + slots
        self.wanted -= slots
        return slots

    def _charge(self, instance: int, slots: int, new_host: bool) -> int:
        """Charge the quotas for as many of these slots as they all allow."""
        due = []
        for number, (reach, times, per_slot) in enumerate(self.allowances):
            if per_slot or new_host:
                key = number, reach.listed[instance]
                left = times.item(key[1]) - self.charged.get(key, 0)
                slots = min(slots, left) if per_slot or left < 1 else slots
                due.append((key, per_slot))
        for key, per_slot in due if slots > 0 else ():
            self.charged[key] = self.charged.get(key, 0) + (slots if per_slot else 1)
        return slots


def _fill_up(tally: Tally, candidates: Iterable[Candidate]) -> None:
    for candidate in candidates:
        if not tally.wanted:
            return
        tally.take(candidate)


def _round_robin(tally: Tally, candidates: Iterable[Candidate]) -> None:
    hosts: Iterable[list[Candidate]] = (list(each) for _, each in groupby(candidates, attrgetter("host")))
    had_its_turn = tally.master
    while hosts:
        again = []
        for on_host in hosts:
            if not tally.wanted:
                return
            if had_its_turn in on_host or any(tally.take(candidate, 1) for candidate in on_host):
                again.append(on_host)
        hosts, had_its_turn = again, None


def _whole_hosts(candidates: Candidates, size: int, hosts: int) -> Shares:
    """Exactly `size` slots on each of up to so many hosts."""
    first = next(_full_hosts(candidates, size, candidates.allowances, None), None)
    if first is None:
        return {}
    others = (candidate for candidate in candidates if candidate.host not in first.on_host)
    for tally in islice(_full_hosts(others, size, candidates.allowances, first), hosts - 1):
        first.shares.update(tally.shares)
    return first.shares


def _full_hosts(
    candidates: Iterable[Candidate], size: int, allowances: list[Allowance], last: Tally | None
) -> Iterator[Tally]:
    """Each host as soon as the instances met so far give it `size` slots. With no `last` host, it is the master's."""
    met: defaultdict[int, list[Candidate]] = defaultdict(list)
    done = set()
    for candidate in candidates:
        if candidate.host in done or candidate.host_room < size:
            continue
        on_host = met[candidate.host]
        on_host.append(candidate)
        master = next((each for each in on_host if each.master), None) if last is None else None
        if master or last:
            tally = Tally(master, size, allowances, last.charged.copy() if last else {})
            _fill_up(tally, on_host)
            if not tally.wanted:
                done.add(candidate.host)
                last = tally
                yield tally


def allocate(layout: Layout, shape: Shape, usable: Mask, loads: Column) -> Allocation | None:
    """Over all the shape's parallel environments: the most slots, then the fewest soft requests missed."""
    if shape.slots:
        choice = best_fit(layout, shape, usable, loads)
        return choice and Allocation(shape.ways[0].pe, {choice[0]: shape.slots}, choice[1])
    room = Room(layout, shape, usable, loads)
    found = (room.within(way).allocate(way.pe, shape.ranges, way.room) for way in shape.ways if way.pe)
    return min(filter(None, found), key=lambda each: (-sum(each.shares.values()), each.misses), default=None)


def may_fit(layout: Layout, shape: Shape, usable: Mask) -> bool:
    """False only if it does not fit, and would not if it asked for more. An allocation rule's choices are left out."""
    if shape.slots:
        return fits(layout, shape, usable)
    room = Room(layout, shape, usable, np.zeros(layout.first_instance))
    return any(room.within(way).bound(way.pe, shape.ranges, way.room) for way in shape.ways if way.pe)


def fits(layout: Layout, shape: Shape, usable: Mask) -> bool:
    if shape.slots:
        return bool(np.count_nonzero(fitting(layout, shape, usable)))
    return allocate(layout, shape, usable, np.zeros(layout.first_instance)) is not None
