"""Why a job waits. The verdict comes from the search that places jobs, tried on better and better clusters."""

from collections.abc import Iterator

import numpy as np

from gridweb.scheduler.layout import GLOBAL, HOST, LEVELS, QUEUE, Mask
from gridweb.scheduler.ledger import REAL_MEMORY
from gridweb.scheduler.model import ParallelEnvironment
from gridweb.scheduler.parallel import UNLIMITED, Room, best_allocation
from gridweb.scheduler.ranking import fitting
from gridweb.scheduler.shapes import OUT, SLOTS, Need, Shape, as_array
from gridweb.scheduler.state import State
from gridweb.scheduler.types import Cause, Demand, Explanation, Standing
from gridweb.scheduler.wording import LEVEL_NAMES, counted, notation, show

CLOSED = {"d": "disabled", "s": "suspended", "E": "in the error state"}


class Inquiry:
    def __init__(self, state: State, demand: Demand, now: float) -> None:
        self.state = state
        self.layout = state.layout
        self.demand = demand
        self.available = state.available(now)
        self.shape = state.derived.shapes.of(demand)
        self.empty_shape = self.shape.on_empty_cluster()
        self.remaining = ~self.layout.mask()  # the instances that no cause has spoken of yet
        self.causes: list[Cause] = []

    def explain(self) -> Explanation:
        everywhere = ~self.layout.mask()
        self._blame_rules()
        self._blame_needs(self.empty_shape, empty=True)
        used = self.state.ledger.pe_slots
        fits_now = self._fits(self.shape, self.available, used)
        if not fits_now and not self._fits(self.empty_shape, everywhere, {}):
            self._blame_allocation(self.empty_shape, everywhere, {}, "even an empty cluster gives")
            return self._verdict("never", "It can never run", self._decisive(0, last=True), [])
        first = len(self.causes)
        self._blame_states()
        candidates = self.layout.names(self.remaining)
        if not fits_now and not self._fits(self.empty_shape, self.available, {}):
            text = self._decisive(first)
            return self._verdict("unavailable", "It needs queues that take no jobs now", text, candidates)
        first = len(self.causes)
        self._blame_needs(self.shape, empty=False)
        if limit := next(self._limits(fits_now), None):
            self.causes.append(Cause(limit, []))
            return self._verdict("limited", "It is held back by a limit", limit, candidates)
        if fits_now:
            return Explanation("runnable", "It can start now.", self.causes, candidates)
        self._blame_allocation(self.shape, self.available, used, "the cluster now gives")
        return self._verdict("busy", "It waits for room", self._decisive(first), candidates)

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

    def _fits(self, shape: Shape, usable: Mask, pe_slots_used: dict[str, int]) -> bool:
        if not shape.slots:
            return best_allocation(self._room(shape, usable), shape, pe_slots_used) is not None
        within = all(pe_slots_used.get(pe.name, 0) + shape.slots <= pe.slots for pe in shape.pes)
        return within and bool(fitting(self.layout, shape, usable).any())

    def _room(self, shape: Shape, usable: Mask) -> Room:
        return Room(self.layout, shape, usable, self.state.derived.formula.everywhere())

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
        rules = (pe.allocation_rule for pe in self.shape.pes)
        on_host = min((fewest if r == "$pe_slots" else r if isinstance(r, int) else 1 for r in rules), default=1)
        return {GLOBAL: fewest, HOST: on_host, QUEUE: 1}[level]

    def _blame_needs(self, shape: Shape, empty: bool) -> None:
        for level in LEVELS:
            places, slots = self.layout.places_at[level], self._least_slots(level)
            for need in shape.needs:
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
        amount = show(attribute, need.amount)
        source = notation(attribute, need.source, level, nearest)
        if need.per is None:
            return f"it asks for {attribute.name}={amount}, and the {place} reports at best {source}"
        times = f"{slots} x " if need.per == "slot" and slots > 1 else ""
        needs = f"it needs {counted(slots, 'slot') if attribute is SLOTS else f'{times}{amount} {attribute.name}'}"
        has = show(attribute, max(nearest, 0))
        if empty:
            return f"{needs}, the {'' if level == GLOBAL else 'largest '}{place} has {has}"
        if need.source.current is self.state.ledger.pools[REAL_MEMORY].left:
            return f"{needs}, and other jobs have booked all but {has} of the host's memory"
        return f"{needs}, the {place} has {'at most ' if nearest > 0 and level != GLOBAL else ''}{has} free ({source})"

    def _limits(self, fits_now: bool) -> Iterator[str]:
        owner, ledger = self.demand.owner, self.state.ledger
        if self.state.at_job_limit(owner):
            maxujobs = self.state.cluster.policy.maxujobs
            yield f"{owner} runs {counted(ledger.runs[owner], 'job')}, and maxujobs is {maxujobs}"
        if self.shape.pes and not fits_now and not self._fits(self.empty_shape, self.available, ledger.pe_slots):
            pe = max(self.shape.pes, key=lambda pe: ledger.pe_slots.get(pe.name, 0))
            used = f"{ledger.pe_slots[pe.name]} of the {counted(pe.slots, 'slot')}"
            yield f'it needs {self._slots_wanted()}, and {used} of the parallel environment "{pe.name}" are in use'

    def _slots_wanted(self) -> str:
        fewest, most = self.shape.ranges[0][0], self.shape.ranges[-1][1]
        return f"{'at least ' if most > fewest else ''}{counted(fewest, 'slot')}"

    def _blame_allocation(self, shape: Shape, usable: Mask, pe_slots_used: dict[str, int], gives: str) -> None:
        """Where instances with room remain, say why they do not add up."""
        if not shape.pes or not self.remaining.any():
            return
        room = self._room(shape, usable)
        for pe in shape.pes:
            most = room.allocate(pe, [(1, UNLIMITED)], UNLIMITED)
            given = sum(most.shares.values()) if most else 0
            left = pe.slots - pe_slots_used.get(pe.name, 0)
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
