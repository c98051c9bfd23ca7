"""Why a job waits. The verdict comes from the search that places jobs, tried on better and better clusters."""

from collections.abc import Iterator
from functools import partial
from operator import is_

import numpy as np
from msgspec.structs import replace

from gridweb.scheduler.layout import GLOBAL, HOST, LEVELS, QUEUE, Column, Mask
from gridweb.scheduler.model import ParallelEnvironment
from gridweb.scheduler.parallel import Room, allocate, fits
from gridweb.scheduler.policy_words import (
    cap_words,
    kept_for,
    kept_in_advance,
    moment,
    own_reservation,
    reservations_ahead,
)
from gridweb.scheduler.reservations import Reservations
from gridweb.scheduler.shapes import OUT, UNLIMITED, Need, Shape, as_array
from gridweb.scheduler.state import State
from gridweb.scheduler.stock import REAL_MEMORY
from gridweb.scheduler.types import Cause, Demand, Explanation, Standing
from gridweb.scheduler.wording import LEVEL_NAMES, amount_needed, counted, notation, show

CLOSED = {"d": "disabled", "s": "suspended", "E": "in the error state"}


class Inquiry:
    def __init__(self, state: State, demand: Demand, now: float, loads: Column, available: Mask) -> None:
        self.state = state
        self.layout = state.layout
        self.demand = demand
        self.now = now
        self.loads = loads
        self.available = available
        self.shape = state.derived.shapes.of(demand)
        self.empty_shape = self.shape.on_empty_cluster()
        if id := demand.advance_reservation:
            granted = state.advance.granted(id) if id in state.advance.windows else []
            self.empty_shape = self.empty_shape.seeing(lambda pool: state.advance.room(pool, granted))
            self.shape = Reservations(state, now).view(self.shape, demand)
        self.remaining = ~self.layout.mask()  # the instances that no cause has spoken of yet
        self.causes: list[Cause] = []

    def explain(self) -> Explanation:
        everywhere, id = ~self.layout.mask(), self.demand.advance_reservation
        window, where = self.state.advance.windows.get(id or 0), f" in advance reservation {id}" * bool(id)
        if id and not window:
            return Explanation("never", f"It can never run: advance reservation {id} no longer exists.")
        self._blame_rules()
        self._blame_needs(self.empty_shape, empty=True)
        fits_now = self._fits(self.shape, self.available)
        if not fits_now and not self._fits(self.empty_shape, everywhere):
            if not self._blame_quotas(self.empty_shape, everywhere, empty=True):
                self._blame_allocation(self.empty_shape, everywhere, "even an empty cluster gives")
            return self._verdict("never", f"It can never run{where}", self._decisive(0, last=True), [])
        if window and self.now < window.start:
            return Explanation("deferred", f"It is to run{where}, which begins at {moment(window.start)}.")
        first = len(self.causes)
        self._blame_states()
        candidates = self.layout.names(self.remaining)
        if not fits_now and not self._fits(self.empty_shape, self.available):
            text = self._decisive(first)
            return self._verdict("unavailable", "It needs queues that take no jobs now", text, candidates)
        first = len(self.causes)
        self._blame_needs(self.shape, empty=False)
        if limit := next(self._limits(fits_now), None):
            self.causes.append(Cause(limit, []))
            return self._verdict("limited", "It is held back by a limit", limit, candidates)
        if not fits_now and (quota := self._quota_in_the_way()):
            return self._verdict("limited", "It is held back by a quota", quota, candidates)
        if not fits_now:
            self._blame_allocation(self.shape, self.available, "the cluster now gives")
        elif reserved := self._kept_in_advance() or self._kept_for_jobs():
            first = len(self.causes)
            self.causes.append(Cause(reserved, []))
        else:
            return Explanation("runnable", "It can start now.", self.causes, candidates)
        text = self._decisive(first) + own_reservation(self.state, self.demand)
        return self._verdict("busy", f"It waits for room{where}", text, candidates)

    def _kept_in_advance(self) -> str | None:
        state, demand = self.state, self.demand
        if not state.advance.windows or self._fits(
            Reservations(state, self.now).view(self.shape, demand), self.available
        ):
            return None
        return kept_in_advance(state, demand, self.now, self._hosts_left())

    def _kept_for_jobs(self) -> str | None:
        ahead = reservations_ahead(self.state, self.demand)
        return kept_for(self.state, ahead, self.demand, self.now, self._hosts_left()) if ahead else None

    def _hosts_left(self) -> set[str]:
        return {self.layout.instances[index].host for index in np.flatnonzero(self.remaining).tolist()}

    def _verdict(self, standing: Standing, opening: str, text: str, candidates: list[str]) -> Explanation:
        return Explanation(standing, f"{opening}: {text}.", self.causes, candidates)

    def _decisive(self, first: int, last: bool = False) -> str:
        """One for the whole cluster; else that of the instances that came closest, or of the most."""
        causes = self.causes[first:]
        if not causes:
            return "the cluster has no queue instances"
        general = [cause for cause in causes if not cause.instances]
        if general:
            return general[0].text
        if not last or len(causes) == 1:
            return max(causes, key=lambda cause: len(cause.instances)).text
        share = f"{len(causes[-1].instances)} of {len(self.layout.instances)} queue instances"
        return f"{causes[-1].text} (in {share}; the rest are out for other reasons)"

    def _fits(self, shape: Shape, usable: Mask) -> bool:
        if shape.slots:  # then the hosts' order makes no difference
            return fits(self.layout, shape, usable)
        return allocate(self.layout, shape, usable, self.loads) is not None

    def _blame(self, out: Mask, text: str) -> None:
        if (out := out & self.remaining).any():
            self.causes.append(Cause(text, self.layout.names(out)))
            self.remaining &= ~out

    def _blame_rules(self) -> None:
        no_master = as_array(self.shape.master_misses) == OUT
        # Slaves are of no use without a master.
        unusable = no_master if no_master.all() else no_master & (as_array(self.shape.misses) == OUT)
        for out, words, _ in self.state.derived.eligibility.rules(self.demand):
            if (out := out & unusable & self.remaining).any():
                self._blame(out, words if isinstance(words, str) else words(out))

    def _blame_states(self) -> None:
        for letter in sorted({letter for letters in self.state.closed.values() for letter in letters}):
            closed = self.layout.mask(index for index, letters in self.state.closed.items() if letter in letters)
            self._blame(closed, f"the queue is {CLOSED.get(letter, f'in state {letter}')}")
        for closure in self.state.closures.at(self.now):
            self._blame(closure.instances, f"the queue is {closure.why}")
        self._blame(self.state.unheard(), "the host has not been heard from")
        alarms = self.state.derived.alarms
        for out in (*alarms.unknown.values(), *map(alarms.past, alarms.thresholds)):
            if (out := out & self.remaining).any():
                index = int(out.argmax())
                example = f"{self.layout.instances[index].name}: {', '.join(alarms.reasons(index))}"
                self._blame(out, f"the queue is past its load thresholds ({example})")

    def _least_slots(self, level: int) -> int:
        """The fewest slots that a place at this level must take, if it is to take any."""
        if self.shape.slots:
            return self.shape.slots
        fewest = self.shape.ranges[0][0]
        rules = (way.pe.allocation_rule for way in self.shape.ways if way.pe)
        on_host = min((fewest if r == "$pe_slots" else r if isinstance(r, int) else 1 for r in rules), default=1)
        return {GLOBAL: fewest, HOST: on_host, QUEUE: 1}[level]

    def _blame_needs(self, shape: Shape, empty: bool) -> None:
        for level in LEVELS:
            places, slots = self.layout.places_at[level], self._least_slots(level)
            for need in (need for need in shape.needs if level in need.source.levels):
                out = need.refusing(slots)[places] & self.remaining
                only_master = need.per == "job" and not shape.slots
                if not out.any() or (only_master and (self.remaining & ~out).any()):
                    continue
                values = need.source.current[places[out]]
                nearest = float(values.min() if ">" in need.attribute.relation else values.max())
                text = self._describe(need, level, slots, nearest, empty)
                if level == GLOBAL:
                    self.causes.append(Cause(text, []))
                else:
                    self._blame(out, text)

    def _describe(self, need: Need, level: int, slots: int, nearest: float, empty: bool) -> str:
        attribute, place = need.attribute, LEVEL_NAMES[level]
        if attribute.relation == "EXCL":
            if dict(self.demand.hard).get(attribute.name):
                return f"it needs the {place} to itself ({attribute.name}), and other jobs run there"
            return f"another job has the {place} to itself ({attribute.name})"
        source = notation(attribute, need.source, level, nearest)
        if need.per is None:
            return (
                f"it asks for {attribute.name}={show(attribute, need.amount)}, and the {place} reports at best {source}"
            )
        needs = f"it needs {amount_needed(attribute, need.amount, slots if need.per == 'slot' else 1)}"
        has = show(attribute, max(nearest, 0))
        if empty:
            return f"{needs}, the {'' if level == GLOBAL else 'largest '}{place} has {has}"
        if need.source.current is self.state.stock.pools[REAL_MEMORY].left:
            return f"{needs}, and other jobs have booked all but {has} of the host's memory"
        return f"{needs}, the {place} has {'at most ' if nearest > 0 and level != GLOBAL else ''}{has} free ({source})"

    def _limits(self, fits_now: bool) -> Iterator[str]:
        owner, stock = self.demand.owner, self.state.stock
        if self.state.at_job_limit(owner):
            maxujobs = self.state.cluster.policy.maxujobs
            yield f"{owner} runs {counted(stock.runs[owner], 'job')}, and maxujobs is {maxujobs}"
        taken = [(way.pe.slots - way.room, way.pe) for way in self.shape.ways if way.pe]
        only_pes = replace(self.empty_shape, ways=self.shape.with_caps(lambda cap: False).ways)
        if taken and not (fits_now or self.demand.advance_reservation) and not self._fits(only_pes, self.available):
            slots, pe = max(taken, key=lambda each: each[0])
            used = f"{slots} of the {counted(pe.slots, 'slot')}"
            yield f'it needs {self._slots_wanted()}, and {used} of the parallel environment "{pe.name}" are in use'

    def _quota_in_the_way(self) -> str | None:
        """One that keeps it from the room that there is, or that would keep it even from an empty cluster."""
        if not any(way.caps for way in self.shape.ways):
            return None
        only_quotas = replace(self.empty_shape, ways=self.shape.ways)
        if quota := self._blame_quotas(self.shape, self.available, empty=False):
            return quota
        return (
            None if self._fits(only_quotas, self.available) else self._blame_quotas(only_quotas, self.available, False)
        )

    def _blame_quotas(self, shape: Shape, usable: Mask, empty: bool) -> str | None:
        """Of a shape that does not fit. If it would without quotas, returns the words of the one that decides."""
        caps = [cap for way in shape.ways for cap in way.caps]
        if not caps or not (found := allocate(self.layout, shape.with_caps(lambda cap: False), usable, self.loads)):
            return None
        alone = (cap for cap in caps if not self._fits(shape.with_caps(partial(is_, cap)), usable))
        if cap := next(alone, None):
            slots = self.shape.slots or self.shape.ranges[0][0]
            self.causes.append(Cause(cap_words(cap, self.demand, list(found.shares), slots, empty), []))
            return self.causes[-1].text
        first = len(self.causes)
        for cap in caps:
            slots = self._least_slots(QUEUE)
            if out := np.flatnonzero(cap.refusing(slots) & self.remaining).tolist():
                self._blame(cap.refusing(slots), cap_words(cap, self.demand, out, slots, empty))
        if self.remaining.any() or len(self.causes) == first:
            names = ", ".join(dict.fromkeys(cap.account.domain.rule.name for cap in caps))
            self.causes.append(Cause(f"the quotas {names} together leave it too little", []))
        return self._decisive(first)

    def _slots_wanted(self) -> str:
        fewest, most = self.shape.ranges[0][0], self.shape.ranges[-1][1]
        return f"{'at least ' if most > fewest else ''}{counted(fewest, 'slot')}"

    def _blame_allocation(self, shape: Shape, usable: Mask, gives: str) -> None:
        """Where instances with room remain, say why they do not add up."""
        if not shape.ranges or not self.remaining.any():
            return
        room = Room(self.layout, shape, usable, self.loads)
        for pe, left in ((way.pe, way.room) for way in shape.ways if way.pe):
            most = room.allocate(pe, [(1, UNLIMITED)], UNLIMITED)
            given = sum(most.shares.values()) if most else 0
            if given >= shape.ranges[0][0] > left:
                obstacle = f"its slot limit leaves {max(left, 0)}"
            elif given >= shape.ranges[0][0] and isinstance(pe.allocation_rule, int):
                obstacle = f"no multiple of {pe.allocation_rule} that it could have is among the counts asked for"
            elif not np.any(room.masters & self.layout.pe_masks[pe.name]):
                obstacle = "no queue instance has room for its master"
            else:
                obstacle = f"{gives} {given}"
            wanted = f'{self._slots_wanted()} of the parallel environment "{pe.name}"{_layout_words(pe)}'
            self.causes.append(Cause(f"it needs {wanted}, and {obstacle}", []))


def _layout_words(pe: ParallelEnvironment) -> str:
    if isinstance(pe.allocation_rule, int):
        return f", {pe.allocation_rule} on each host"
    return " on one host" if pe.allocation_rule == "$pe_slots" else ""
