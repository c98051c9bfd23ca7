"""The lists, times and choices that the q-commands' options take."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, tzinfo

from gridweb.language.errors import Invalid
from gridweb.language.spec import LAST_TIME

ANSWERS = {"y": True, "yes": True, "n": False, "no": False}
MOMENT = re.compile(r"((?:[0-9]{2}){0,2})([0-9]{2})([0-9]{2})([0-9]{2})([0-9]{2})(?:\.([0-9]{2}))?")
INTEGER = re.compile(r"[-+]?[0-9]{1,10}")
# Quotes around a whole value keep its commas.
VARIABLE = re.compile(r"""([^,=]*)(?:=(?:'([^']*)'|"([^"]*)"|([^,]*)))?(?:,|\Z)""")


def parse_list(text: str) -> list[str]:
    """Apart by commas or blanks."""
    if entries := text.replace(",", " ").split():
        return entries
    raise Invalid("the list is empty")


def parse_answer(text: str) -> bool:
    if text.lower() in ANSWERS:
        return ANSWERS[text.lower()]
    raise Invalid("give y or n")


def parse_integer(text: str, lowest: int, highest: int) -> int:
    if INTEGER.fullmatch(text) and lowest <= int(text) <= highest:
        return int(text)
    raise Invalid(f"give a whole number from {lowest} to {highest}")


def parse_moment(text: str, zone: tzinfo | None) -> float:
    """`[[CC]YY]MMDDhhmm[.SS]`, in the given time zone or else in this machine's."""
    if match := MOMENT.fullmatch(text):
        year = int(match[1] or datetime.now(zone).year)
        if len(match[1]) == 2:
            year += 2000 if year < 70 else 1900
        month, day, hour, minute, second = (int(part or 0) for part in match.groups()[1:])
        with suppress(ValueError, OverflowError):
            if (moment := datetime(year, month, day, hour, minute, second, tzinfo=zone).timestamp()) <= LAST_TIME:
                return max(moment, 0)
    raise Invalid("give a date and time as [[CC]YY]MMDDhhmm[.SS]")


def parse_resources(text: str) -> dict[str, str]:
    """`name[=value],...`; a name alone asks for TRUE."""
    requests = {}
    for entry in parse_list(text):
        name, equals, value = entry.partition("=")
        if not name:
            raise Invalid(f'"{entry}" names no resource')
        requests[name] = value if equals else "TRUE"
    return requests


def parse_variables(text: str) -> Iterator[tuple[str, str | None]]:
    """`name[=value],...`; None for a name alone."""
    for match in VARIABLE.finditer(text):
        name, value = match[1].strip(), next((form for form in match.groups()[1:] if form is not None), None)
        if name:
            yield name, value
        elif value is not None:
            raise Invalid("a variable has no name")
