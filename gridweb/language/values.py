"""Resource values: their types, and how they are written."""

import math
import re
from dataclasses import dataclass
from typing import Literal

from gridweb.language.errors import Invalid

ValueType = Literal["INT", "DOUBLE", "TIME", "MEMORY", "BOOL", "STRING", "CSTRING", "RESTRING", "HOST", "RSMAP"]
Relation = Literal["==", "!=", "<", "<=", ">", ">=", "EXCL"]
TEXT_TYPES = frozenset({"STRING", "CSTRING", "RESTRING", "HOST"})
LIMITS = tuple(
    f"{kind}_{name}" for name in ("rt", "cpu", "fsize", "data", "stack", "core", "rss", "vmem") for kind in "sh"
)

UNITS = {"": 1} | {unit: 1000**power for power, unit in enumerate("kmgt", 1)}
UNITS |= {unit: 1024**power for power, unit in enumerate("KMGT", 1)}
NUMBER = re.compile(r"([-+]?(?:[0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})(?:[eE][-+]?[0-9]{1,2})?)([kmgtKMGT]?)")
CLOCK = re.compile(r"([0-9]{0,12}):([0-9]{0,12}):([0-9]{0,12}(?:\.[0-9]{1,12})?)")
TRUTHS = {"true": True, "1": True, "false": False, "0": False}


@dataclass(frozen=True, slots=True)
class Complex:
    name: str
    shortcut: str
    type: ValueType
    relation: Relation
    requestable: Literal["YES", "NO", "FORCED"]
    consumable: Literal["NO", "YES", "JOB", "HOST"]
    default: str
    urgency: float


def parse_number(text: str) -> float:
    """A number, perhaps with a unit: k, m, g and t count in thousands, K, M, G and T in 1024s."""
    if text.lower() == "infinity":
        return math.inf
    if match := NUMBER.fullmatch(text):
        return float(match[1]) * UNITS[match[2]]
    raise Invalid(f'"{text}" is not a number')


def parse_time(text: str) -> float:
    """Seconds, from a count of them or from `hours:minutes:seconds`."""
    if match := CLOCK.fullmatch(text):
        return sum(float(part or 0) * unit for part, unit in zip(match.groups(), (3600, 60, 1), strict=True))
    if text.lower() == "infinity" or (text[-1:].isdigit() and NUMBER.fullmatch(text) and text[0] != "-"):
        return parse_number(text)
    raise Invalid(f'"{text}" is not a time: give seconds or hours:minutes:seconds')


def parse_bool(text: str) -> bool:
    if text.lower() in TRUTHS:
        return TRUTHS[text.lower()]
    raise Invalid(f'"{text}" is neither TRUE nor FALSE')


def parse_value(attribute: Complex, text: str) -> float | str:
    """A request for `attribute`, or its value somewhere. Text types stay text; of a resource map, the count."""
    if attribute.type in TEXT_TYPES:
        return text
    try:
        if attribute.type == "TIME":
            return parse_time(text)
        if attribute.type == "BOOL":
            return float(parse_bool(text))
        return parse_number(text.partition("(")[0] if attribute.type == "RSMAP" else text)
    except Invalid:
        kind = {"TIME": "a time", "BOOL": "a boolean", "MEMORY": "a memory"}.get(attribute.type, "a numeric")
        raise Invalid(f'attribute "{attribute.name}" is not {kind} value') from None


def brief_memory(amount: float) -> str:
    """For people: `16G`, `1.5M`."""
    for unit in "TGMK":
        if math.isfinite(amount) and abs(amount) >= UNITS[unit]:
            return f"{amount / UNITS[unit]:.4g}{unit}"
    return f"{amount:g}"
