"""The jobs that could start, by category. Reading them costs what is read, not what waits."""

from collections.abc import Iterator
from functools import lru_cache

from gridweb.cluster.current import current
from gridweb.database import sql
from gridweb.jobs.categories import demands_of
from gridweb.jobs.progress import Progress
from gridweb.scheduler.types import Line, WaitingJob

# Hops through the index from one category to the next.
HEADS = """
WITH RECURSIVE line(category) AS (
    SELECT min(category_id) FROM jobs_job WHERE ready
    UNION ALL
    SELECT (SELECT min(category_id) FROM jobs_job WHERE ready AND category_id > category)
    FROM line WHERE category IS NOT NULL
)
SELECT category, id, submitted_at, tasks FROM line
JOIN jobs_job ON id = (SELECT min(id) FROM jobs_job WHERE ready AND category_id = category)
"""
BEHIND = (
    "SELECT id, submitted_at, tasks FROM jobs_job WHERE ready AND category_id = %s AND id > %s ORDER BY id LIMIT %s"
)
FIRST_PAGE, LARGEST_PAGE = 8, 512


def heads() -> list[tuple[int, WaitingJob]]:
    most = current().settings.max_aj_instances
    return [(category, _waiting(job, submitted, tasks, most)) for category, job, submitted, tasks in sql.select(HEADS)]


def lines() -> list[Line]:
    most, found = current().settings.max_aj_instances, heads()
    demands = demands_of(category for category, _ in found)
    return [Line(category, demands[category], _from(head, category, most), head.submitted) for category, head in found]


def _from(head: WaitingJob, category: int, max_aj_instances: int) -> Iterator[WaitingJob]:
    yield head
    last, size = head.id, FIRST_PAGE
    while True:
        page = sql.select(BEHIND, [category, last, size])
        for job, submitted, tasks in page:
            yield _waiting(job, submitted, tasks, max_aj_instances)
        if len(page) < size:
            return
        last, size = page[-1][0], min(size * 4, LARGEST_PAGE)


def _waiting(job: int, submitted: float, tasks: str, max_aj_instances: int) -> WaitingJob:
    return WaitingJob(job, submitted, _startable(tasks, max_aj_instances))


@lru_cache(maxsize=64)
def _startable(tasks: str, max_aj_instances: int) -> int:
    return Progress.parse(tasks).startable_under(max_aj_instances)
