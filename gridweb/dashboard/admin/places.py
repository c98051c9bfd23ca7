"""Queues, hosts, groups and instances, shown alike: as rows with slots, states and controls, and as a heat map."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from django.http import QueryDict

from gridweb.accounts.caller import Caller
from gridweb.cluster.current import current
from gridweb.language.values import Complex
from gridweb.scheduler.wording import show
from gridweb.services import occupancy, queues
from gridweb.services.occupancy import Drain, Stock
from gridweb.services.queues import STATE_WORDS, QueueInfo

Instances = Sequence[QueueInfo]
TONES = {"a": "warn", "A": "warn", "d": "off", "s": "wait", "u": "bad", "E": "bad", "o": "warn"}
TONES |= {"C": "wait", "D": "off", "S": "wait"}
UNDONE_BY = {"d": ("enable", "Enable"), "s": ("resume", "Resume"), "E": ("clear", "Clear error")}
SHOWN_DRAINS, SHOWN_JOBS, SHOWN_NAMES = 6, 8, 4


class State(NamedTuple):
    words: str
    tone: str


class Place(NamedTuple):
    name: str
    instances: int
    slots: int
    used: int
    states: list[State]
    reasons: list[str]
    pattern: str  # names its instances; empty if the caller may not control them
    remedies: list[tuple[str, str]]  # the actions that would open it, with their labels

    @property
    def percent(self) -> int:
        return percent(self.used, self.slots)


class Gauge(NamedTuple):
    name: str
    left: str
    capacity: str
    percent: int  # in use


class DrainRow(NamedTuple):
    drain: Drain
    named: list[str]
    more: int
    pattern: str


def percent(part: float, whole: float) -> int:
    """Anything above nothing is at least 1, and only all is 100."""
    if part <= 0 or math.isinf(whole):
        return 0
    return 100 if part >= whole else min(99, max(1, round(100 * part / whole)))


def describer(caller: Caller) -> Callable[[str, str, Instances], Place]:
    """Makes a place of a name, the pattern that means it, and its instances."""
    allowed, tally_of = queues.may_control(caller), occupancy.tallier()

    def describe(name: str, pattern: str, instances: Instances) -> Place:
        tally = tally_of(instances)
        letters, kept = tally.letters, [info for info in instances if "o" not in info.letters]
        if not (kept and all(allowed(info.queue, info.host) for info in kept)):
            pattern = ""
        reasons = dict.fromkeys(each.reason for info in instances for each in info.conditions if each.reason)
        remedies = [remedy for letter, remedy in UNDONE_BY.items() if letter in letters]
        return Place(
            name, len(instances), tally.slots, tally.used, _states(tally), list(reasons)[:2], pattern, remedies
        )

    return describe


def _states(tally: occupancy.Tally) -> list[State]:
    letters, total = tally.letters, len(tally.instances)
    if not total:
        return [State("No queue instance", "off")]
    if not letters:
        return [State("Full", "busy") if tally.used >= tally.slots else State("Open", "good")]
    return [
        State(f"{words.capitalize() if letters[letter] == total else f'{letters[letter]:,} {words}'} ({letter})", tone)
        for letter, words in STATE_WORDS.items()
        if letter in letters and (tone := TONES.get(letter, "warn"))
    ]


def passes(query: QueryDict, name: str, instances: Instances) -> bool:
    """Whether a place meets the query's `search` and `state`."""
    if query.get("search", "").strip().lower() not in name.lower():
        return False
    state = query.get("state")
    if not state:
        return True
    letters = "".join(info.letters for info in instances)
    return {"open": not letters, "closed": bool(letters)}.get(state, state in letters)


def state_choices() -> list[tuple[str, str]]:
    own = [(letter, f"{words.capitalize()} ({letter})") for letter, words in STATE_WORDS.items()]
    return [("open", "Open or full"), ("closed", "Any other state"), *own]


def heat_map(by_host: Mapping[str, Instances], heat: Mapping[str, int] | None = None) -> dict[str, Any]:
    """A few bytes for each host, from which the browser makes the cells. By default the heat is the use of slots."""
    cells = []
    for host, tally in zip(by_host, map(occupancy.tallier(), by_host.values()), strict=True):
        letters = "".join(sorted({letter for info in tally.instances for letter in info.letters}))
        level = percent(tally.used, tally.slots) if heat is None else heat[host]
        cells.append([host, level, tally.used, tally.slots, letters])
    present = {letter for *_, letters in cells for letter in str(letters)}
    key = {letter: (words, TONES.get(letter, "warn")) for letter, words in STATE_WORDS.items() if letter in present}
    return {
        "cells": json.dumps(cells, separators=(",", ":")),
        "count": len(cells),
        "key": key,
        "states": json.dumps(key),
    }


def gauges(places: Iterable[Iterable[Stock]]) -> list[list[Gauge]]:
    """For the stocks of each place."""
    complexes = current().cluster.complexes
    return [[_gauge(stock, complexes[stock.name]) for stock in stocks if stock.name in complexes] for stocks in places]


def _gauge(stock: Stock, attribute: Complex) -> Gauge:
    left, capacity = _amount(attribute, stock.left), _amount(attribute, stock.capacity)
    return Gauge(stock.name, left, capacity, percent(stock.capacity - stock.left, stock.capacity))


def _amount(attribute: Complex, value: float) -> str:
    """An exclusive resource counts as one."""
    return f"{value:g}" if attribute.type == "BOOL" else show(attribute, value)


def drain_rows(caller: Caller, instances: Instances) -> dict[str, Any]:
    allowed, drains = queues.may_control(caller), occupancy.drains(instances, SHOWN_JOBS)
    rows = []
    for drain in drains[:SHOWN_DRAINS]:
        names = drain.instances
        pattern = " ".join(names) if all(allowed(*name.split("@")) for name in names) else ""
        rows.append(DrainRow(drain, names[:SHOWN_NAMES], max(0, len(names) - SHOWN_NAMES), pattern))
    return {"drains": rows, "more_drains": len(drains) - len(rows)}
