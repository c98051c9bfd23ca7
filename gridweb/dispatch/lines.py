"""The jobs that could start, by category. Reading them costs what has changed, not what waits."""

import math
import time
from collections.abc import Iterator
from functools import lru_cache

import msgspec

from gridweb.database import sql
from gridweb.jobs.categories import demands_of
from gridweb.jobs.progress import Progress
from gridweb.scheduler.lines import Lines
from gridweb.scheduler.types import Line, WaitingJob

# Hops through the index from one category to the next.
ALL_CATEGORIES = """
WITH RECURSIVE hop(category) AS (
    SELECT min(category_id) FROM jobs_job WHERE ready
    UNION ALL
    SELECT (SELECT min(category_id) FROM jobs_job WHERE ready AND category_id > category)
    FROM hop WHERE category IS NOT NULL
)
SELECT category FROM hop WHERE category IS NOT NULL
"""
HEADS = """
SELECT id, category, submitted_at, tasks,
    id < (SELECT max(id) FROM jobs_job WHERE ready AND category_id = category)
FROM ({}) line JOIN jobs_job ON id = (SELECT min(id) FROM jobs_job WHERE ready AND category_id = category)
"""
ALL_HEADS = HEADS.format(ALL_CATEGORIES)
SOME_HEADS = HEADS.format("SELECT id AS category FROM jobs_category WHERE id IN ({})")
CHANGED = "SELECT job_id, (SELECT category_id FROM jobs_job WHERE id = job_id) FROM jobs_event WHERE id > %s"
BEHIND = (
    "SELECT id, submitted_at, tasks FROM jobs_job WHERE ready AND category_id = %s AND id > %s ORDER BY id LIMIT %s"
)
FIRST_PAGE, LARGEST_PAGE = 8, 512
MOST_AT_ONCE = 1000  # lines that are taken in before others get their turn at the mirror
TRUSTED_SECONDS = 300  # after which all are read again; in so little time, no event is pruned


def categories(limit: int) -> list[int]:
    return [category for (category,) in sql.select(f"{ALL_CATEGORIES} LIMIT %s", [limit])]


class Waiting(msgspec.Struct, frozen=True, gc=False):
    """One category's jobs. Those behind the first are read when they are needed."""

    category: int
    first: WaitingJob
    is_followed: bool
    max_aj_instances: int

    def __iter__(self) -> Iterator[WaitingJob]:
        yield self.first
        last, size = self.first.id, FIRST_PAGE
        while self.is_followed:
            page = sql.select(BEHIND, [self.category, last, size])
            for job, submitted, tasks in page:
                yield WaitingJob(job, submitted, _startable(tasks, self.max_aj_instances))
            if len(page) < size:
                return
            last, size = page[-1][0], min(size * 4, LARGEST_PAGE)


class Follower:
    """Keeps lines in step with the database. An event of a job makes it read that job's line again."""

    def __init__(self, lines: Lines, max_aj_instances: int) -> None:
        self._lines = lines
        self._max_aj_instances = max_aj_instances
        self._last_event, self._all_read_at = 0, -math.inf
        self._led_by: dict[int, int] = {}  # categories by their first job, which may since have moved to another
        self._read: list[Waiting] = []  # and not yet taken in; the oldest last

    def catch_up(self, last_event: int) -> bool:
        """In a snapshot. False if there is more to do: then the lines are of no use yet."""
        if len(self._read) <= MOST_AT_ONCE:
            was_behind = bool(self._read)
            self._take_in(len(self._read))
            self._read_changes(last_event)
            if was_behind:  # what has come meanwhile gets no pause, or a steady flood would let no job start
                self._take_in(len(self._read))
        self._take_in(MOST_AT_ONCE)
        return not self._read

    def _take_in(self, most: int) -> None:
        taken = [self._read.pop() for _ in range(min(most, len(self._read)))]
        demands = demands_of(each.category for each in taken)
        for each in taken:
            self._forget_leader(each.category)
            self._led_by[each.first.id] = each.category
            self._lines.put(Line(each.category, demands[each.category], each))

    def _read_changes(self, last_event: int) -> None:
        fronts, now = self._lines.fronts, time.time()
        # With more events than lines, it is less work to read all.
        if 0 <= last_event - self._last_event <= len(fronts) and now - self._all_read_at < TRUSTED_SECONDS:
            changed = sql.select(CHANGED, [self._last_event]) if last_event > self._last_event else []
            stale = {each for job, category in changed for each in (category, self._led_by.get(job, category))}
            heads = sql.select_among(SOME_HEADS, stale)
        else:
            stale, heads, self._all_read_at = set(fronts), sql.select(ALL_HEADS), now
        self._last_event, most = last_event, self._max_aj_instances
        for job, category, submitted, tasks, is_followed in sorted(heads, reverse=True):
            stale.discard(category)
            waiting = Waiting(category, WaitingJob(job, submitted, _startable(tasks, most)), bool(is_followed), most)
            if category not in fronts or fronts[category].line.jobs != waiting:
                self._read.append(waiting)
        for category in stale:
            self._forget_leader(category)
            self._lines.remove(category)

    def _forget_leader(self, category: int) -> None:
        if (front := self._lines.fronts.get(category)) and self._led_by.get(front.job.id) == category:
            del self._led_by[front.job.id]


@lru_cache(maxsize=64)
def _startable(tasks: str, max_aj_instances: int) -> int:
    return Progress.parse(tasks).startable_under(max_aj_instances)
