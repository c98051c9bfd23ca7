"""Where an attribute's values come from: the configuration, load reports, or what is left of a consumable."""

import math
import operator
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, Literal

import msgspec
import numpy as np

from gridweb.language.hostnames import host_key
from gridweb.language.values import LIMITS, TEXT_TYPES, Complex
from gridweb.scheduler.layout import Column, Layout, Mask
from gridweb.scheduler.loads import STEADY, Adjustments, Loads
from gridweb.scheduler.model import QueueInstance
from gridweb.scheduler.stock import Pool, Stock

Comparison = Callable[[Any, Any], Any]  # of numbers or of columns; false where there is no value


def differ(left: Any, right: Any) -> Any:
    return (left < right) | (left > right)


HOLDS: dict[str, Comparison] = {
    "==": operator.eq,
    "EXCL": operator.eq,
    "!=": differ,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
OPPOSITES = {"==": "!=", "EXCL": "!=", "!=": "==", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}
FAILS = {relation: HOLDS[opposite] for relation, opposite in OPPOSITES.items()}

# A queue instance's own attributes, in the order in which they are shown, with their values unless it gives others.
QUEUE_ATTRIBUTES: dict[str, float | str | None] = {
    **dict.fromkeys(("qname", "hostname", "slots", "tmpdir", "seq_no", "rerun")),
    "calendar": "NONE",
    **dict.fromkeys(LIMITS, math.inf),
    "min_cpu_interval": None,
}
QUEUE_FIELDS = {"qname": "queue", "hostname": "host", "seq_no": "seq_no"}


def queue_attribute(instance: QueueInstance, name: str) -> float | str | None:
    if name in QUEUE_FIELDS:
        value: float | str = getattr(instance, QUEUE_FIELDS[name])
        return value
    return instance.attributes.get(name, QUEUE_ATTRIBUTES.get(name))


def is_ordered(attribute: Complex) -> bool:
    return attribute.relation[0] in "<>"


def fold(attribute: Complex, text: str) -> str:
    """Text in the form in which this attribute compares it."""
    if attribute.type == "HOST":
        return host_key(text)
    return text.lower() if attribute.type == "CSTRING" else text


class Source(msgspec.Struct, frozen=True, eq=False, dict=True):
    kind: Literal["f", "l", "c"]  # fixed, load or consumable
    levels: tuple[int, ...]  # where it has values
    current: Column  # less what is booked, or with load adjustments
    base: Column  # without
    volatile: bool = False  # `base` changes with each report
    words: Mapping[str, int] = {}  # of a text attribute, the numbers that stand for them
    pool: Pool | None = None

    @classmethod
    def of_pool(cls, pool: Pool) -> "Source":
        return cls("c", pool.levels, pool.left, pool.capacity, pool=pool)

    @cached_property
    def ends(self) -> tuple[float, float]:
        """The least and the greatest value of a source that is not volatile."""
        return float(np.nanmin(self.base)), float(np.nanmax(self.base))

    @property
    def moves(self) -> bool:
        """Whether a placement changes it."""
        return self.current is not self.base


class Sources:
    """Each attribute's sources, gathered when first asked for."""

    def __init__(self, layout: Layout, stock: Stock, loads: Loads, adjustments: Adjustments) -> None:
        self.layout = layout
        self.stock = stock
        self.loads = loads
        self.adjustments = adjustments
        self._configured: dict[str, list[Source]] = {}
        self._all: dict[str, list[Source]] = {}

    def forget_loads(self) -> None:
        self._all.clear()

    def of(self, attribute: Complex) -> list[Source]:
        name = attribute.name
        if name not in self._all:
            if name not in self._configured:
                self._configured[name] = self._find_configured(attribute)
            self._all[name] = [source for source in (*self._configured[name], self._load(attribute)) if source.levels]
        return self._all[name]

    def defined(self, sources: list[Source]) -> Mask:
        """The places at which any of these sources has a value."""
        found = np.zeros(len(self.layout.holders), bool)
        for source in sources:
            found |= ~np.isnan(source.base)
        return found

    def by_instance(self, attribute: Complex) -> Column:
        """The least value that each instance has at any level, with nothing booked."""
        values = np.full(len(self.layout.instances), np.nan)
        for source in self.of(attribute):
            for level in source.levels:
                np.fmin(values, source.base[self.layout.places_at[level]], out=values)
        return values

    def _find_configured(self, attribute: Complex) -> list[Source]:
        name, layout = attribute.name, self.layout
        own = enumerate((queue_attribute(instance, name) for instance in layout.instances), layout.first_instance)
        sources = [self._table("f", attribute, {place: value for place, value in own if value is not None})]
        pool = self.stock.pools.get(name)
        if pool and attribute.relation != "EXCL":
            return [*sources, Source.of_pool(pool)]
        offers = enumerate(holder.offer.values for holder in layout.holders)
        return [*sources, self._table("f", attribute, {place: each[name] for place, each in offers if name in each})]

    def _load(self, attribute: Complex) -> Source:
        name = attribute.name
        if attribute.type in TEXT_TYPES:
            texts = self.loads.texts(name)
            return self._table("l", attribute, {at: texts[at] for at in texts if not self.loads.overridden(name, at)})
        reported = self.loads.column(name)
        adjusted = self.adjustments.values.get(name)
        current = adjusted.current if adjusted else reported
        return Source("l", self.layout.levels_of(reported), current, reported, volatile=name not in STEADY)

    def _table(self, kind: Literal["f", "l"], attribute: Complex, values: Mapping[int, float | str]) -> Source:
        column = self.layout.column()
        words: dict[str, int] = {}
        if attribute.type in TEXT_TYPES:
            column[list(values)] = [
                words.setdefault(fold(attribute, str(each)), len(words)) for each in values.values()
            ]
        else:
            column[list(values)] = list(values.values())
        return Source(kind, self.layout.levels_of(column), column, column, words=words)
