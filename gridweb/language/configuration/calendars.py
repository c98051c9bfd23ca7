"""The syntax of a calendar's `year` and `week`: entries like `days=times=state`, of which any part may be left out."""

import re
from collections.abc import Callable

from gridweb.language.errors import Invalid

STATES = ("on", "off", "suspended")
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
DATE = re.compile(r"([0-9]{1,2})\.([0-9]{1,2}|[a-z]{3})\.([0-9]{4})")
TIME = re.compile(r"([0-9]{1,2})(?::([0-5]?[0-9]))?(?::([0-5]?[0-9]))?")
TIMES = re.compile(r"[0-9][-0-9:,]*")


def check_year(text: str) -> None:
    _check_entries(text, _check_dates)


def check_week(text: str) -> None:
    _check_entries(text, _check_weekdays)


def _check_entries(text: str, check_days: Callable[[list[str]], None]) -> None:
    for entry in text.lower().replace(", ", ",").split():
        parts = entry.split("=")
        if parts[-1] in STATES:
            parts.pop()
        if parts and TIMES.fullmatch(parts[-1]):
            for span in parts.pop().split(","):
                _check_times(span)
        if len(parts) > 1:
            raise Invalid(f'"{entry}" is not like days=times=state, with a state of {", ".join(STATES)}')
        for span in parts[0].split(",") if parts else ():
            check_days(span.split("-", 1))


def _check_weekdays(ends: list[str]) -> None:
    for day in ends:
        if day not in WEEKDAYS:
            raise Invalid(f'"{day}" is not a weekday')


def _check_dates(ends: list[str]) -> None:
    if _date(ends[0]) > _date(ends[-1]):
        raise Invalid(f'"{"-".join(ends)}" ends before it starts')


def _date(text: str) -> tuple[int, int, int]:
    if match := DATE.fullmatch(text):
        month = MONTHS.index(match[2]) + 1 if match[2] in MONTHS else int(match[2]) if match[2].isdigit() else 0
        if 1 <= int(match[1]) <= 31 and 1 <= month <= 12 and int(match[3]) >= 1970:
            return int(match[3]), month, int(match[1])
    raise Invalid(f'"{text}" is not a date like 24.12.2030')


def _check_times(span: str) -> None:
    matches = [TIME.fullmatch(end) for end in span.split("-")]
    ends = [tuple(int(part or 0) for part in match.groups()) for match in matches if match]
    if len(matches) != 2 or len(ends) != 2 or max(ends) > (24, 0, 0) or ends[0] == ends[1]:
        raise Invalid(f'"{span}" is not a range of two different times of day, like 6-20:30')
