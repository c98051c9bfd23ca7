"""The lines of a trace in the Standard Workload Format, where -1 stands for what is not known."""

import re
from typing import NamedTuple

from gridweb.language.errors import Invalid
from gridweb.language.spec import LAST_TIME
from gridweb.language.validation import OPEN_END

FIELDS = 18
NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?")
START_TIME = re.compile(r";\s*UnixStartTime\s*:\s*([0-9]{1,10})\b", re.IGNORECASE)
PARTS_OF_A_JOB = 2, 3, 4  # statuses of lines that only break another line's job down


class Entry(NamedTuple):
    submitted: float  # from the trace's start
    waited: float | None
    seconds: float
    processors: int
    cpu: float  # of all processors together
    requested_seconds: float | None
    user: int
    group: int


def start_time(comment: str) -> int | None:
    return int(found[1]) if (found := START_TIME.match(comment)) else None


def is_entry(line: str) -> bool:
    words = line.partition(";")[0].split()
    return len(words) >= FIELDS // 2 and bool(NUMBER.fullmatch(words[0]))


def parse_entry(line: str) -> Entry | None:
    """None for a job that never ran."""
    words = line.partition(";")[0].split()
    if len(words) != FIELDS:
        raise Invalid(f"it is no line of the Standard Workload Format, which has {FIELDS} numbers apart by blanks")
    for place, word in enumerate(words, 1):
        if not NUMBER.fullmatch(word) or abs(float(word)) > LAST_TIME:
            raise Invalid(f"its field {place} cannot be {word[:80]!a}")
    _, submitted, waited, seconds, given, cpu, _, asked, limit, _, status, user, group, *_ = map(float, words)
    processors = int(given if given >= 1 else asked)
    if submitted < 0 or processors > OPEN_END:
        raise Invalid("it has no time of submission" if submitted < 0 else f"it has over {OPEN_END} processors")
    if seconds < 0 or processors < 1 or status in PARTS_OF_A_JOB:
        return None
    used = processors * (cpu if cpu >= 0 else seconds)
    known_wait, known_limit = waited if waited >= 0 else None, limit if limit > 0 else None
    return Entry(submitted, known_wait, seconds, processors, used, known_limit, int(user), int(group))
