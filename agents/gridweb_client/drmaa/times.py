"""DRMAA's ways to write a moment and a length of time. A text that is neither raises ValueError."""

import re
from datetime import datetime, timedelta, timezone

MOMENT = re.compile(
    r"(?:(?:(?:(?P<century>\d\d)?(?P<year>\d\d)/)?(?P<month>\d\d?)/)?(?P<day>\d\d?) +)?"
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d))?(?: *(?P<sign>[-+])(?P<hours>\d\d?):(?P<minutes>[0-5]\d))?",
    re.ASCII,
)
LENGTH = re.compile(r"(\d{1,9}:){0,2}\d{1,9}", re.ASCII)
LONGEST_SEARCH = 8 * 366  # days from one 29 February to the next


def parse_moment(text: str, now: float) -> float:
    """What is left out of the date is chosen to give the soonest moment that is not past."""
    if not (match := MOMENT.fullmatch(text.strip())):
        raise ValueError("it must be [[[[CC]YY/]MM/]DD] hh:mm[:ss] [{-|+}UU:uu]")
    given = {name: int(digits) for name, digits in match.groupdict().items() if digits and name != "sign"}
    zone = None
    if match["sign"]:
        zone = timezone(timedelta(hours=given["hours"], minutes=given["minutes"]) * int(f"{match['sign']}1"))
    today = datetime.fromtimestamp(now, zone)
    moment = today.replace(hour=given["hour"], minute=given["minute"], second=given.get("second", 0), microsecond=0)
    if "year" in given:
        year = given.get("century", today.year // 100) * 100 + given["year"]
        return moment.replace(year, given["month"], given["day"]).timestamp()
    # A time that was read off the clock a moment ago means now, and not tomorrow.
    earliest = now - 60
    for days in range(-1, LONGEST_SEARCH):
        then = moment + timedelta(days)
        fits = (then.month, then.day) == (given.get("month", then.month), given.get("day", then.day))
        if fits and then.timestamp() > earliest:
            return then.timestamp()
    raise ValueError("there is no such day")


def parse_length(text: str) -> int:
    if not LENGTH.fullmatch(text.strip()):
        raise ValueError("it must be [[h:]m:]s")
    return sum(int(digits) * 60**place for place, digits in enumerate(reversed(text.split(":"))))
