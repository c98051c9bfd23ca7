"""A demand worked out against this cluster. Demands that may go to the same places for the same things share a *shape*.

Besides the instances that the rules leave it, a shape has *needs*: conditions on values that change as jobs start
and end. Serial and parallel placement, and the reasons for waiting, all read these and nothing else.
It also has a *way* to run for each parallel environment that it may use, with the *caps* that quotas set on that.
"""

import math
from collections.abc import Callable, Hashable, Iterator
from functools import lru_cache
from typing import Any, Literal

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from gridweb.language.values import TEXT_TYPES, Complex, parse_value
from gridweb.scheduler.eligibility import Eligibility, refusals
from gridweb.scheduler.layout import HOST, Column, Mask
from gridweb.scheduler.model import ParallelEnvironment, QuotaLimit
from gridweb.scheduler.quotas import A_SLOT, Account, Accounts, Quotas, Reach
from gridweb.scheduler.sources import FAILS, Comparison, Source, fold
from gridweb.scheduler.stock import REAL_MEMORY, SCALE, Pool, to_units
from gridweb.scheduler.types import Demand, Requests, Use

OUT = 255  # in place of a count of unmet soft requests: not eligible
MAX_DEMANDS = 50_000  # beyond either of these, all shapes are forgotten
MAX_MASK_BYTES = 32 * 2**20
SPARE_DEMANDS = 2000  # beyond this, a shape that goes unused for a pass is forgotten
MEMORY_REQUESTS = ("mem_free", "h_rss")
SLOTS = Complex("slots", "s", "INT", "<=", "YES", "YES", "1", 0)
PER: dict[str, Literal["slot", "job", "host"]] = {"YES": "slot", "JOB": "job", "HOST": "host"}
EXCEEDS = FAILS["<="]
UNLIMITED = 2**31

View = Callable[[Pool], Column]  # what is taken to be left in each pool
Seen = dict[Any, Any]  # needs and ways, each with what one view makes of it


@lru_cache(maxsize=4096)
def _total(amount: float, times: int) -> float:
    return to_units(amount) * times / SCALE


# These hold no cycles. With many categories, the garbage collector would spend longer on them than matching takes.
class Need(msgspec.Struct, frozen=True, eq=False, gc=False):
    attribute: Complex
    source: Source
    amount: float
    per: Literal["slot", "job", "host"] | None  # None if it is only compared, and not used up
    fails: Comparison = EXCEEDS

    def total(self, slots: int) -> float:
        return _total(self.amount, slots if self.per == "slot" else 1) if self.per else self.amount

    def refusing(self, slots: int = 1) -> Mask:
        """The places that cannot meet it."""
        mask: Mask = self.fails(self.total(slots), self.source.current)
        return mask

    def reading(self, values: Column) -> "Need":
        return replace(self, source=replace(self.source, current=values))

    def seeing(self, left: View) -> "Need":
        source = self.source
        return self.reading(values) if source.pool and (values := left(source.pool)) is not source.current else self


class Cap(msgspec.Struct, frozen=True, gc=False):
    """A need whose places are those of a quota."""

    need: Need
    reach: Reach
    account: Account
    limit: QuotaLimit

    def refusing(self, slots: int = 1) -> Mask:
        """The instances where it cannot be met."""
        return self.need.refusing(slots).take(self.reach.places)


class Way(msgspec.Struct, frozen=True, eq=False, gc=False):
    """Shapes that differ only in what no quota limits share theirs."""

    caps: tuple[Cap, ...] = ()
    pe: ParallelEnvironment | None = None
    pe_slots: Need | None = None

    @property
    def room(self) -> int:
        """What the parallel environment's slot limit leaves."""
        return int(self.pe_slots.source.current[0]) if self.pe_slots else UNLIMITED

    def seeing(self, left: View) -> "Way":
        caps = tuple([Cap(cap.need.seeing(left), cap.reach, cap.account, cap.limit) for cap in self.caps])
        return Way(caps, self.pe, self.pe_slots and self.pe_slots.seeing(left))


class Shape(msgspec.Struct, eq=False, gc=False):
    misses: bytes  # for each instance, how many soft requests it does not meet, or OUT
    master_misses: bytes  # the same for the master of a parallel job
    needs: tuple[Need, ...]  # slots first
    wishes: tuple[
        tuple[Need, Mask], ...
    ]  # soft requests on load, with the instances that already count as missing them
    uses: tuple[Use, ...]
    ways: tuple[Way, ...]  # a serial job has one
    ranges: tuple[tuple[int, int], ...]
    slots: int  # how many it takes from one instance, or 0 if an allocation rule has a choice to make

    def seeing(self, left: View, seen: Seen | None = None) -> "Shape":
        """Shapes that are given the same view and the same `seen` go on sharing their needs and ways."""
        seen = {} if seen is None else seen
        ways = tuple([seen.get(way) or seen.setdefault(way, way.seeing(left)) for way in self.ways])
        needs = tuple([seen.get(need) or seen.setdefault(need, need.seeing(left)) for need in self.needs])
        return replace(self, needs=needs, ways=ways)

    def without_load(self) -> "Shape":
        """With any load that a report could bring."""
        kept = (need for need in self.needs if not need.source.volatile)
        needs = tuple(need if need.source.pool else need.reading(need.source.base) for need in kept)
        return replace(self, needs=needs, wishes=())

    def on_empty_cluster(self) -> "Shape":
        return self.without_load().seeing(lambda pool: pool.capacity)

    def with_caps(self, kept: Callable[[Cap], bool]) -> "Shape":
        return replace(self, ways=tuple(replace(way, caps=tuple(filter(kept, way.caps))) for way in self.ways))


def _bound(limit: QuotaLimit, values: Column, asked: float | str) -> Need:
    """A quota on what is not consumed is held against the request. Text that does not match counts as too much."""
    attribute = limit.attribute
    if not isinstance(asked, str):
        return Need(attribute, Source("f", (), values, values), asked, None, FAILS[attribute.relation])
    source = Source("f", (), values, values, words={fold(attribute, limit.text): 0})
    return Need(attribute, source, float(refusals(attribute, asked, source).any()), None)


def as_array(misses: bytes) -> NDArray[np.uint8]:
    return np.frombuffer(misses, np.uint8)


class Shapes:
    def __init__(self, eligibility: Eligibility, quotas: Quotas) -> None:
        self.eligibility = eligibility
        self.quotas = quotas
        self.sources = eligibility.sources
        self.layout = eligibility.layout
        self.stock = self.sources.stock
        self.complexes = self.layout.cluster.complexes
        self._defaults = {
            name: amount
            for name, each in self.complexes.items()
            if each.consumable != "NO" and each.type not in TEXT_TYPES and each.default.upper() != "NONE"
            if isinstance(amount := parse_value(each, each.default), float) and amount
        }
        self._pools = {name: Source.of_pool(pool) for name, pool in self.stock.pools.items()}
        self._a_slot = Need(SLOTS, self._pools["slots"], 1, "slot")
        self._anywhere = bytes(len(self.layout.places))
        self._by_demand: dict[Demand, Shape] = {}
        self._older: dict[Demand, Shape] = {}
        self._by_content: dict[Hashable, Shape] = {}
        self._masks: dict[bytes, bytes] = {}
        self._shared_needs = lru_cache(SPARE_DEMANDS)(self._needs)
        self._shared_way = lru_cache(SPARE_DEMANDS)(self._find_way)

    def age(self) -> None:
        """Before each pass."""
        if len(self._by_demand) + len(self._older) > SPARE_DEMANDS:
            self._older, self._by_demand, self._by_content = self._by_demand, {}, {}

    def of(self, demand: Demand) -> Shape:
        shape = self._by_demand.get(demand)
        if shape is None:
            if len(self._by_demand) >= MAX_DEMANDS or len(self._masks) * len(self.layout.places) > MAX_MASK_BYTES:
                self._older, self._by_demand, self._by_content, self._masks = {}, {}, {}, {}
            kept = self._older.pop(demand, None)
            shape = self._by_demand[demand] = kept or self._work_out(demand)
        return shape

    def _work_out(self, demand: Demand) -> Shape:
        pes = self.eligibility.pes(demand)
        rules = list(self.eligibility.rules(demand))
        for_slaves = [rule.out for rule in rules if rule.role != "master"]
        slots = self._slots_on_one_instance(demand, pes, for_slaves)
        missed, wishes = self._soft(demand)
        if slots:
            misses = master_misses = self._misses(missed, [rule.out for rule in rules])
        else:
            misses = self._misses(missed, for_slaves)
            master_misses = self._misses(missed, [rule.out for rule in rules if rule.role != "slave"])
        names: list[str | None] = [pe.name for pe in pes] if demand.pe else [None]
        accounts = [self.quotas.accounts(demand, name) for name in names]
        key = misses, master_misses, demand.hard, demand.soft, demand.pe_slots, slots, *names, *accounts
        if key not in self._by_content:
            needs, uses = self._shared_needs(demand.hard)
            ways = tuple([self._way(demand, uses, *each) for each in zip(names, accounts, strict=True)])
            shape = Shape(misses, master_misses, needs, tuple(wishes), uses, ways, demand.pe_slots, slots)
            self._by_content[key] = shape
        return self._by_content[key]

    def _way(self, demand: Demand, uses: tuple[Use, ...], pe: str | None, accounts: Accounts) -> Way:
        limited = self.quotas.limited if accounts else ()
        hard = tuple([request for request in demand.hard if request[0] in limited])
        return self._shared_way(hard, tuple([use for use in uses if use.name in limited]), pe, accounts)

    def _find_way(self, hard: Requests, uses: tuple[Use, ...], pe: str | None, accounts: Accounts) -> Way:
        caps = tuple(self._caps(hard, uses, accounts))
        if pe is None:
            return Way(caps)
        return Way(caps, self.layout.cluster.pes[pe], Need(SLOTS, Source.of_pool(self.stock.pes[pe]), 1, "slot"))

    def _caps(self, hard: Requests, uses: tuple[Use, ...], accounts: Accounts) -> Iterator[Cap]:
        used, asked = {use.name: use for use in (A_SLOT, *uses)}, dict(hard)
        for account, reach in self.quotas.reaches(accounts):
            for limit, values in account.domain.limits.items():
                attribute = limit.attribute
                if limit.is_consumed and (use := used.get(attribute.name)):
                    source = Source.of_pool(account.pools[limit])
                    yield Cap(Need(attribute, source, use.amount, use.per), reach, account, limit)
                elif not limit.is_consumed and attribute.name in asked:
                    yield Cap(_bound(limit, values, asked[attribute.name]), reach, account, limit)

    def _misses(self, missed: list[Mask], outs: list[Mask]) -> bytes:
        if not missed and not outs:
            return self._anywhere
        counts = self._union(outs).view(np.uint8) * np.uint8(OUT)
        for mask in missed:
            counts += mask & (counts < OUT - 1)
        misses = counts.tobytes()
        return self._masks.setdefault(misses, misses)

    def _union(self, masks: list[Mask]) -> Mask:
        union = self.layout.mask()
        for mask in masks:
            union |= mask
        return union

    def _slots_on_one_instance(self, demand: Demand, pes: list[ParallelEnvironment], outs: list[Mask]) -> int:
        if not demand.pe:
            return max(math.ceil(float(dict(demand.hard).get("slots", 1))), 1)
        # A fixed number of slots on one host, where no host has two queues to share them, is a serial job's search.
        slots = demand.pe_slots[0][0]
        if len(pes) != 1 or demand.master_queues or demand.pe_slots != ((slots, slots),):
            return 0
        eligible = ~self._union(outs)
        one_queue_each = np.bincount(self.layout.places_at[HOST][eligible], minlength=1).max() <= 1
        same_order = not self.layout.tiers.any() or len(np.unique(self.layout.queue_numbers[eligible])) <= 1
        return slots if pes[0].allocation_rule in ("$pe_slots", slots) and one_queue_each and same_order else 0

    def _soft(self, demand: Demand) -> tuple[list[Mask], list[tuple[Need, Mask]]]:
        """For each soft request the instances that miss it for good, and the wishes."""
        missed = [self.eligibility.outside(demand.soft_queues)] if demand.soft_queues else []
        wishes: list[tuple[Need, Mask]] = []
        for name, value in demand.soft:
            missed.append(self._union([rule.out for rule in self.eligibility.request_rules(name, value)]))
            if (attribute := self.eligibility.attribute(name, value)) and not isinstance(value, str):
                wishes += [(need, missed[-1]) for need in self._changing(attribute, value)]
        return missed, wishes

    def _needs(self, hard: Requests) -> tuple[tuple[Need, ...], tuple[Use, ...]]:
        asked = {name: v for name, v in hard if not isinstance(v, str) and self.eligibility.attribute(name, v)}
        amounts = self._defaults | asked
        amounts.pop("slots", None)
        needs = [self._a_slot]
        uses = []
        for name, sharers in self.stock.sharers.items():
            source = Source.of_pool(sharers) if amounts.get(name) else self._pools[name]
            needs.append(Need(self.complexes[name], source, 0, None))
        if memory := [(v, name) for name, v in amounts.items() if name in MEMORY_REQUESTS and name not in self._pools]:
            amount, name = max(memory)
            if amount > 0:
                needs.append(Need(self.complexes[name], self._pools[REAL_MEMORY], amount, "slot"))
                uses.append(Use(REAL_MEMORY, amount, "slot"))
        for name, amount in amounts.items():
            attribute = self.complexes[name]
            if attribute.type == "RSMAP":
                amount = float(math.ceil(amount))
            if attribute.consumable == "NO" or amount > 0:
                needs += self._changing(attribute, amount)
            if attribute.consumable != "NO" and amount > 0:
                uses.append(Use(name, amount, "slot" if attribute.relation == "EXCL" else PER[attribute.consumable]))
        return tuple(needs), tuple(uses)

    def _changing(self, attribute: Complex, amount: float) -> Iterator[Need]:
        per = PER.get(attribute.consumable)
        for source in self.sources.of(attribute):
            if source.kind == "c" or (source.kind == "l" and (per or source.volatile)):
                yield Need(attribute, source, amount, per, EXCEEDS if per else FAILS[attribute.relation])
