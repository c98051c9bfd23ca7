"""Values as people read them."""

import math

from gridweb.language.values import Complex, brief_memory
from gridweb.scheduler.layout import LEVEL_LETTERS
from gridweb.scheduler.sources import Source

LEVEL_NAMES = ("cluster", "host", "queue")


def show(attribute: Complex, value: float | str) -> str:
    if isinstance(value, str):
        return value
    if not math.isfinite(value):
        return "infinity"
    if attribute.type == "MEMORY":
        return brief_memory(value)
    if attribute.type == "TIME":
        return f"{value // 3600:.0f}:{value // 60 % 60:02.0f}:{value % 60:02g}"
    if attribute.type == "BOOL":
        return "true" if value else "false"
    return f"{round(value, 6):.12g}"


def notation(attribute: Complex, source: Source, level: int, value: float) -> str:
    """Grid Engine's way to name a value and where it comes from: `gc:lic=0`."""
    shown = list(source.words)[int(value)] if source.words else value
    return f"{LEVEL_LETTERS[level]}{source.kind}:{attribute.name}={show(attribute, shown)}"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def amount_needed(attribute: Complex, amount: float, times: int) -> str:
    if attribute.name == "slots":
        return counted(times, "slot")
    return f"{f'{times} x ' * (times > 1)}{show(attribute, amount)} {attribute.name}"
