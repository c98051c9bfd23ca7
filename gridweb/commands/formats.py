"""Times, sizes and requests as Grid Engine writes them."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime, tzinfo
from typing import NamedTuple

from gridweb.language.errors import Invalid
from gridweb.language.values import UNITS, Complex, parse_value
from gridweb.scheduler.types import Available
from gridweb_agent.wire import encode

RULE = "=" * 62  # above each job of qstat -j and qacct -j
CONTROLS = {code: ascii(chr(code))[1:-1] for code in (*range(9), *range(10, 32), *range(127, 160))}


class Asked(NamedTuple):
    """One of a job's -l requests."""

    name: str
    text: str
    number: float  # 0 for text
    attribute: Complex | None  # None once it has been removed from the configuration


def as_json(data: object) -> str:
    return encode(data, may_be_infinite=False).decode()


def one_line(text: str) -> str:
    """A user's text, unable to pass for another line or to steer a terminal."""
    return text.translate(CONTROLS)


def long_time(moment: float, zone: tzinfo) -> str:
    """`Fri Jan  1 07:14:23 2027`"""
    return datetime.fromtimestamp(moment, zone).ctime()


def short_time(moment: float, zone: tzinfo) -> str:
    return f"{datetime.fromtimestamp(moment, zone):%m/%d/%Y %H:%M:%S}"


def duration(seconds: float, always_days: bool = False) -> str:
    """`[days:]hh:mm:ss`"""
    days, rest = divmod(int(seconds), 86400)
    return f"{days}:" * bool(days or always_days) + clock(rest)


def clock(seconds: int) -> str:
    return f"{seconds // 3600:02d}:{seconds // 60 % 60:02d}:{seconds % 60:02d}"


def size(amount: float, digits: int = 3) -> str:
    unit = next((unit for unit in "TGMK" if abs(amount) >= UNITS[unit]), "")
    return f"{amount / UNITS[unit]:.{digits}f}{unit}"


def slot_ranges(ranges: Iterable[tuple[int, int]]) -> str:
    return ",".join(
        f"{low}" if low == high else f"{low}{',' if high == low + 1 else '-'}{high}" for low, high in ranges
    )


def value_text(attribute: Complex, value: float | str, whole: bool = True) -> str:
    """Without `whole`, integers have decimals too, as in qhost."""
    if isinstance(value, str):
        return value
    if abs(value) >= 2.0**62 or math.isnan(value):
        return "infinity"
    if attribute.type == "TIME":
        return clock(int(value))
    if attribute.type == "MEMORY":
        return size(value)
    return f"{value:.0f}" if whole and attribute.type in ("INT", "RSMAP") else f"{value:f}"


def chosen_resources(available: list[Available], names: list[str]) -> list[Available]:
    """Those that -F names, or all if it names none."""
    wanted = set(names)
    return [each for each in available if not names or {each.attribute.name, each.attribute.shortcut} & wanted]


def asked(requests: Mapping[str, object], attributes: Mapping[str, Complex]) -> list[Asked]:
    """Under their full names, and with times in seconds."""
    found = {}
    for given, value in requests.items():
        request = Asked(given, str(value), 0.0, None)
        if attribute := attributes.get(given):
            with suppress(Invalid):  # its type has been changed since
                parsed = parse_value(attribute, request.text)
                number = 0.0 if isinstance(parsed, str) else parsed
                text = f"{number:.0f}" if attribute.type == "TIME" and math.isfinite(number) else request.text
                request = Asked(attribute.name, text, number, attribute)
        found[request.name] = request
    return list(found.values())


def request_list(requests: Iterable[Asked]) -> str:
    return ",".join(f"{request.name}={request.text}" for request in requests)


def resources_as_data(available: list[Available]) -> dict[str, object]:
    """JSON has no infinity, so no limit is null."""
    return {
        attribute.name: {"source": source, "value": value if isinstance(value, str) or math.isfinite(value) else None}
        for attribute, source, value in available
    }
