"""Reservation and backfill within one pass.

A job that does not fit may *claim* its place in line. Claims become reservations only when a job behind them could
start, since until then they keep nobody out. A later job is then matched as ever, but against the least that will be
free at any time until it ends.
"""

import math
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np
from msgspec.structs import replace

from gridweb.scheduler.layout import HOST, QUEUE, Cells, Column, Mask
from gridweb.scheduler.lines import Span
from gridweb.scheduler.parallel import allocate, fewest_slots, fits, may_fit
from gridweb.scheduler.shapes import Need, Seen, Shape
from gridweb.scheduler.state import State
from gridweb.scheduler.stock import SCALE, Draw, Pool
from gridweb.scheduler.timeline import Changes
from gridweb.scheduler.types import Demand, Grant, Reservation


def _left_with(pool: Pool, gain: Column) -> Column:
    column: Column = (np.rint(pool.left * SCALE) + gain) / SCALE
    return column


class Leftover:
    """What stays free of one pool from now until each start of a reservation, kept up to date as runs start."""

    def __init__(self, pool: Pool, gains: Column) -> None:
        self.pool = pool
        reserved = np.flatnonzero(gains.min(axis=0) < 0)  # anywhere else, what is left now stays free
        self.gains: dict[int, list[float]] = dict(zip(reserved.tolist(), gains[:, reserved].T.tolist(), strict=True))
        self._columns: dict[int, Column] = {}
        self.cells: dict[int, Cells] = {}

    def until(self, row: int) -> Column:
        if row not in self._columns:
            column = self._columns[row] = self.pool.left.copy()
            self.cells[row] = column.data
            for place, gains in self.gains.items():
                column[place] = self._least(place, gains, row)
        return self._columns[row]

    def take(self, place: int, units: int, outlived: int) -> None:
        """For a run that has been booked at a reserved place, and outlives so many of the starts."""
        gains = self.gains[place]
        if outlived < len(gains):
            gains[outlived:] = [gain + units for gain in gains[outlived:]]
        for row, cells in self.cells.items():
            cells[place] = self._least(place, gains, row)

    def _least(self, place: int, gains: list[float], row: int) -> float:
        return (self.pool.limits[place] - self.pool.used[place] + min(gains[: row + 1])) / SCALE


class Reservations:
    def __init__(self, state: State, now: float, earlier: Iterable[Reservation] = ()) -> None:
        """Those of an `earlier` pass only shorten the search."""
        self.state = state
        self.now = now
        self.policy = state.cluster.policy
        self.claims: list[tuple[Demand, int]] = []
        self.made = state.outlook.reservations
        self._guesses = {each.job: each.start for each in earlier}
        self._held = Changes()
        self._starts = [now]
        self._ends: set[float] = set()
        self._gains: dict[Pool, Column] = {}  # in units against what is left now, with a row for each start
        self._freed: dict[tuple[Pool, float], Column] = {}  # the part of a gain that is from runs that end
        self._taken: Counter[Pool] = Counter()  # in units, at all places and times together
        self._leftovers: dict[Pool, Leftover] = {}
        self._views: dict[tuple[Shape, int], Shape] = {}
        self._seen: defaultdict[int, Seen] = defaultdict(dict)  # by row
        self._view_for: dict[Demand, Shape] = {}
        self.in_force = bool(state.advance.windows)  # whether any room is held
        for id, _, start, end in state.advance.windows.values():
            if end > now:
                self._keep(state.advance.unused(id), max(start, now), state.advance.granted(id), end)

    def may_claim(self, demand: Demand, submitted: float) -> bool:
        """Without -R y, only the first in line may, once it has waited long enough."""
        overdue = self.now - submitted >= self.policy.reserve_after and not self.made
        return (
            (demand.reserve or overdue)
            and len(self.made) < self.policy.max_reservation
            and not (demand.immediate or demand.advance_reservation or self.state.at_job_limit(demand.owner))
        )

    def claim(self, demand: Demand, job: int) -> bool:
        """Returns whether there would still be room for another, if all claims were granted."""
        self.claims.append((demand, job))
        return len(self.made) + len(self.claims) < self.policy.max_reservation

    def settle(self) -> Iterator[tuple[int, Exception]]:
        """Turn the claims into reservations. Yields each job for which that raised."""
        if not self.claims:
            return
        usable, refused = self.state.open(self.now), set()
        for demand, job in self.claims:
            if len(self.made) >= self.policy.max_reservation or demand in refused or (self.made and not demand.reserve):
                continue
            try:
                shape = self._shape(demand)
                if self._would_help(demand, shape, usable):
                    self._reserve(demand, job, replace(shape, ranges=fewest_slots(shape)), usable)
                else:
                    refused.add(demand)
            except Exception as error:
                yield job, error
        self.claims.clear()

    def would_help_none(self, span: Span) -> bool:
        """Of a bundle's lines, as things stand."""
        layout, usable = self.state.layout, self.state.open(self.now)
        try:
            never = not may_fit(layout, self._shape(span.least).on_empty_cluster(), usable)
            return never or fits(layout, self._present(span.most, self._shape(span.most)), usable)
        except Exception:  # each of the lines will raise it for itself
            return False

    def view(self, shape: Shape, demand: Demand) -> Shape:
        """The shape, with only the room that it can have without delaying a reservation."""
        if id := demand.advance_reservation:
            advance = self.state.advance
            draws = advance.unused(id) if advance.is_open(id, self.now) else []
            return shape.seeing(lambda pool: advance.free(pool, draws))
        if not (view := self._view_for.get(demand)):
            row = bisect_left(self._starts, self.state.endings.end(demand, self.now)) - 1
            if (shape, row) not in self._views:
                self._views[shape, row] = shape.seeing(lambda pool: self._stays_free(pool, row), self._seen[row])
            view = self._view_for[demand] = self._views[shape, row]
        return view

    def started(self, demand: Demand, grant: Grant, draws: list[Draw]) -> None:
        """Call once the run is booked."""
        self._gains.clear()
        self._freed.clear()
        if id := demand.advance_reservation:  # what it has taken need no longer be kept
            reserved = {draw[:2] for draw in self.state.advance.granted(id)}
            self._held.add((draw for draw in draws if draw[:2] in reserved), self.now, 1)
            self._forget_views()
            return
        endings = self.state.endings
        for pool, place, units in draws:
            if leftover := self._leftovers.get(pool):
                if place in leftover.gains:
                    leftover.take(place, units, bisect_left(self._starts, endings.end(demand, self.now, grant)))
                else:
                    for cells in leftover.cells.values():
                        cells[place] = pool.cells[place]

    def find_room(self, demand: Demand, start: float, end: float) -> Grant | None:
        """For an advance reservation."""
        state = self.state
        shape = state.derived.shapes.of(demand).without_load().with_caps(lambda cap: False)
        then = self._during(shape, max(start, self.now), end)
        allocation = allocate(state.layout, then, state.open(self.now), state.derived.formula.everywhere())
        return allocation.grant(state.layout, shape) if allocation else None

    def _stays_free(self, pool: Pool, row: int) -> Column:
        if pool not in self._leftovers:
            if pool not in self._held:
                return pool.left
            self._leftovers[pool] = Leftover(pool, self._gains_at_starts(pool))
        return self._leftovers[pool].until(row)

    def _gain(self, pool: Pool, time: float) -> Column:
        return self._freed_until(pool, time) + self._held.until(pool, time)

    def _freed_until(self, pool: Pool, time: float) -> Column:
        """A run that has outlived its expected end is no longer counted on to end."""
        if (freed := self._freed.get((pool, time))) is None:
            freed = self.state.endings.freed(pool, self.now, time)
            if self.in_force:  # only then does it hear of starts
                self._freed[pool, time] = freed
        return freed

    def _gains_at_starts(self, pool: Pool) -> Column:
        if pool not in self._gains:
            self._gains[pool] = np.array([self._gain(pool, start) for start in self._starts])
        return self._gains[pool]

    def _during(self, shape: Shape, start: float, end: float) -> Shape:
        first, last = bisect_right(self._starts, start), bisect_left(self._starts, end)

        def left(pool: Pool) -> Column:
            gain = self._gain(pool, start)
            if first < last and pool in self._held:
                gain = np.minimum(gain, np.minimum.reduce(self._gains_at_starts(pool)[first:last]))
            return _left_with(pool, gain)

        return shape.seeing(left)

    def _shape(self, demand: Demand) -> Shape:
        """Without what it has enough of everywhere, whatever is reserved. That need not be looked at for each time."""
        shape = self.state.derived.shapes.of(demand).without_load()
        slots = shape.slots or shape.ranges[-1][1]

        def may_lack(need: Need) -> bool:
            pool = need.source.pool
            return not (pool and need.per) or bool((pool.left < need.amount * slots + self._taken[pool] / SCALE).any())

        needs = shape.needs[0], *filter(may_lack, shape.needs[1:])
        ways = tuple(
            way if way.pe_slots and may_lack(way.pe_slots) else replace(way, pe_slots=None) for way in shape.ways
        )
        return replace(shape, needs=needs, ways=ways).with_caps(lambda cap: may_lack(cap.need))

    def _would_help(self, demand: Demand, shape: Shape, usable: Mask) -> bool:
        """Not if it could never run, or waits only for a load value; nor unasked, if only for its owner's quota."""
        layout = self.state.layout
        return not fits(layout, self._present(demand, shape), usable) and fits(layout, shape.on_empty_cluster(), usable)

    def _present(self, demand: Demand, shape: Shape) -> Shape:
        if demand.reserve:
            return self._during(shape, self.now, self.state.endings.end(demand, self.now))
        return shape.with_caps(lambda cap: not cap.account.domain.rule.is_personal)

    def _reserve(self, demand: Demand, job: int, shape: Shape, usable: Mask) -> None:
        layout, endings = self.state.layout, self.state.endings

        @cache
        def from_time(start: float) -> Shape:
            return self._during(shape, start, endings.end(demand, start))

        def fits_from(start: float) -> bool:
            return fits(layout, from_time(start), usable)

        times, start = sorted(endings.times(self.now) | self._ends), self._guesses.get(job)
        if not (start in times and self._fits_just_from(shape, times, bisect_left(times, start or 0), usable)):
            fits_at_last = times and fits_from(times[-1])
            start = times[bisect_left(times, True, hi=len(times) - 1, key=fits_from)] if fits_at_last else None
        then = from_time(start) if start else shape.on_empty_cluster()
        if allocation := allocate(layout, then, usable, self._nearest_first(from_time(self.now))):
            self._hold(Reservation(job, demand, allocation.grant(layout, shape), start))

    def _fits_just_from(self, shape: Shape, times: list[float], position: int, usable: Mask) -> bool:
        """True only if it fits at this and every later time, and at no earlier one. Any search would then end here."""
        if not shape.slots or self.state.advance.windows:  # more room might not help, or be held and then come free
            return False
        layout = self.state.layout
        if position:
            unreserved = shape.seeing(lambda pool: _left_with(pool, self._freed_until(pool, times[position - 1])))
            if fits(layout, unreserved, usable):
                return False
        return fits(layout, self._during(shape, times[position], math.inf), usable)

    def _nearest_first(self, shape: Shape) -> Column:
        """In place of the hosts' load. A host that is being emptied stays ahead, so the choice does not wander."""
        layout = self.state.layout
        slots = np.full(len(layout.instances), math.inf)
        for need in shape.needs:
            for level in (HOST, QUEUE) if need.per and need.amount else ():
                slots = np.fmin(slots, need.source.current[layout.places_at[level]] / need.amount)
        order = np.full(layout.first_instance, math.inf)
        np.minimum.at(order, layout.places_at[HOST], -slots)
        return order

    def _hold(self, reservation: Reservation) -> None:
        """If its start is unknown, it could be at any moment: the room is held from now on, and for good."""
        _, demand, grant, start = reservation
        draws = self.state.draws(demand, grant)
        self._keep(draws, start or self.now, draws, self.state.endings.end(demand, start, grant) if start else math.inf)
        self.made.append(reservation)

    def _keep(self, taken: list[Draw], start: float, freed: list[Draw], end: float) -> None:
        if start not in self._starts:
            row = bisect_left(self._starts, start)
            self._starts.insert(row, start)
            for pool, gains in self._gains.items():
                self._gains[pool] = np.concatenate([gains[:row], [self._gain(pool, start)], gains[row:]])
        self._change(taken, start, -1)
        for pool, _, units in taken:
            self._taken[pool] += units
        if end < math.inf:
            self._change(freed, end, 1)
            self._ends.add(end)
        self.in_force = True
        self._forget_views()

    def _change(self, draws: list[Draw], time: float, sign: int) -> None:
        self._held.add(draws, time, sign)
        row = bisect_left(self._starts, time)
        for pool, place, units in draws:
            if pool in self._gains:
                self._gains[pool][row:, place] += float(sign * units)

    def _forget_views(self) -> None:
        self._leftovers.clear()
        self._views.clear()
        self._seen.clear()
        self._view_for.clear()
