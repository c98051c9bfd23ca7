"""A calendar's `year` and `week`: entries like `days=times=state`, of which any part may be left out."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from typing import NamedTuple

from gridweb.language.errors import Invalid

STATES = ("on", "suspended", "off")  # where entries overlap, the first of these wins
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
DATE = re.compile(r"([0-9]{1,2})\.([0-9]{1,2}|[a-z]{3})\.([0-9]{4})")
TIME = re.compile(r"([0-9]{1,2})(?::([0-5]?[0-9]))?(?::([0-5]?[0-9]))?")
TIMES = re.compile(r"[0-9][-0-9:,]*")
DAY = 86400
DAYS_AHEAD = 31  # how far the next change is looked for

Span = tuple[int, int]  # from the first up to the second. If that is the lower, it goes round through the end


class Entry(NamedTuple):
    days: tuple[Span, ...]  # of weekdays, or of dates as YYYYMMDD; none is every day
    times: tuple[Span, ...]  # of seconds on the clock; none is all day
    state: str


@dataclass(frozen=True, slots=True)
class Calendar:
    """It goes by what the clock on the wall shows, so 6:00 stays 6:00 when daylight saving begins or ends."""

    name: str
    year: tuple[Entry, ...]
    week: tuple[Entry, ...]
    zone: tzinfo

    def state_at(self, moment: float) -> str:
        local = datetime.fromtimestamp(moment, self.zone)
        return _state(self._entries(local.date()), _seconds(local.hour, local.minute, local.second))

    def next_change(self, moment: float) -> datetime | None:
        state, today = self.state_at(moment), datetime.fromtimestamp(moment, self.zone).date()
        for day in (today + timedelta(days) for days in range(DAYS_AHEAD)):
            entries = self._entries(day)
            for second in sorted({0, *(end % DAY for entry in entries for span in entry.times for end in span)}):
                then = datetime.combine(day, time(), self.zone) + timedelta(seconds=second)
                if then.timestamp() > moment and _state(entries, second) != state:
                    return then
        return None

    def _entries(self, day: date) -> list[Entry]:
        """On a day that the year speaks of, the week has no say."""
        dated = [entry for entry in self.year if _within(_number(day.year, day.month, day.day), entry.days)]
        return dated or [entry for entry in self.week if _within(day.weekday(), entry.days)]


def _state(entries: list[Entry], second: int) -> str:
    return min((entry.state for entry in entries if _within(second, entry.times)), key=STATES.index, default="on")


def _within(value: int, spans: tuple[Span, ...]) -> bool:
    return not spans or any(low <= value < high if low < high else not high <= value < low for low, high in spans)


def _seconds(hour: int, minute: int, second: int) -> int:
    return hour * 3600 + minute * 60 + second


def _number(year: int, month: int, day: int) -> int:
    return year * 10000 + month * 100 + day


def parse_year(text: str) -> tuple[Entry, ...]:
    return tuple(_entry(word, _dates) for word in _words(text))


def parse_week(text: str) -> tuple[Entry, ...]:
    return tuple(_entry(word, _weekdays) for word in _words(text))


def _words(text: str) -> list[str]:
    return text.lower().replace(", ", ",").split()


def _entry(word: str, read_days: Callable[[list[str]], Span]) -> Entry:
    parts = word.split("=")
    state = parts.pop() if parts[-1] in STATES else "off"
    times = tuple(map(_times, parts.pop().split(","))) if parts and TIMES.fullmatch(parts[-1]) else ()
    if len(parts) > 1:
        raise Invalid(f'"{word}" is not like days=times=state, with a state of on, off, suspended')
    return Entry(tuple(read_days(span.split("-", 1)) for span in parts[0].split(",")) if parts else (), times, state)


def _weekdays(ends: list[str]) -> Span:
    for day in ends:
        if day not in WEEKDAYS:
            raise Invalid(f'"{day}" is not a weekday')
    return WEEKDAYS.index(ends[0]), WEEKDAYS.index(ends[-1]) + 1


def _dates(ends: list[str]) -> Span:
    first, last = _date(ends[0]), _date(ends[-1])
    if first > last:
        raise Invalid(f'"{"-".join(ends)}" ends before it starts')
    return first, last + 1


def _date(text: str) -> int:
    if match := DATE.fullmatch(text):
        month = MONTHS.index(match[2]) + 1 if match[2] in MONTHS else int(match[2]) if match[2].isdigit() else 0
        if 1 <= int(match[1]) <= 31 and 1 <= month <= 12 and int(match[3]) >= 1970:
            return _number(int(match[3]), month, int(match[1]))
    raise Invalid(f'"{text}" is not a date like 24.12.2030')


def _times(span: str) -> Span:
    matches = [TIME.fullmatch(end) for end in span.split("-")]
    ends = [_seconds(*(int(part or 0) for part in match.groups())) for match in matches if match]
    if len(matches) != 2 or len(ends) != 2 or max(ends) > DAY or ends[0] == ends[1]:
        raise Invalid(f'"{span}" is not a range of two different times of day, like 6-20:30')
    return ends[0], ends[1]
