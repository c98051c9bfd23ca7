"""Many jobs at a glance: where each runs, why it waits or how it ended, and which of them need their owner."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from gridweb.accounts.caller import Caller
from gridweb.database import sql
from gridweb.database.dialect import order_within, pinned
from gridweb.dispatch.mirror import up_to_date
from gridweb.jobs import rows
from gridweb.jobs.progress import JobState
from gridweb.jobs.rows import JobRow, RunRow
from gridweb.scheduler.types import Explanation
from gridweb.services.jobs import JobFilter, find_jobs
from gridweb.services.reasons import why_waiting
from gridweb.services.structure import only_blocked

MOST_COUNTED = 1000  # a count stops here
MOST_EXPLAINED = 20  # different demands in one list, since no cycle can run meanwhile
LOOKED_AT = 50  # of each state, for what needs attention
RECENT_SECONDS = 86400


class Glance(NamedTuple):
    job: JobRow
    run: RunRow | None  # the last, of a job that is no array
    why: Explanation | None  # none of its tasks runs


class Counts(msgspec.Struct):
    """Jobs, up to 1,000. Those that have finished are of the last 24 hours."""

    running: int
    waiting: int
    held: int
    error: int
    succeeded: int
    failed: int


def glances(jobs: Sequence[JobRow]) -> list[Glance]:
    single = [job.id for job in jobs if not job.is_array]
    attempts = sql.select_among(rows.RUNS + " WHERE job_id IN ({}) ORDER BY attempt", single)
    last_runs = {row[1]: RunRow(*row) for row in attempts}
    reasons = _reasons([job for job in jobs if job.progress.waiting and not job.progress.live])
    return [Glance(job, last_runs.get(job.id), reasons.get(job.id)) for job in jobs]


def _reasons(jobs: list[JobRow]) -> dict[int, Explanation | None]:
    """What `why_waiting` says, but with no query for each job."""
    demands = list(dict.fromkeys(job.demand for job in jobs if job.progress.startable))[:MOST_EXPLAINED]
    explained = {}
    if demands:
        with up_to_date() as mirror:
            explained = {demand: mirror.scheduler.explain(demand, time.time()) for demand in demands}

    def reason(job: JobRow) -> Explanation | None:
        progress = job.progress
        if progress.startable:
            return explained.get(job.demand)
        if only_blocked(progress):
            return Explanation("dependent", "It waits for other jobs.")
        return why_waiting(job)

    return {job.id: reason(job) for job in jobs}


def own_counts(caller: Caller) -> Counts:
    def count(state: str) -> str:
        own = f"{pinned('owner', 'state', state)} ORDER BY {order_within(('owner', 'state'), 'id DESC')}"
        newest = f"SELECT finished_at FROM jobs_job WHERE {own} LIMIT {MOST_COUNTED}"
        return f"(SELECT count(*) FROM ({newest}) newest WHERE finished_at IS NULL OR finished_at > %s)"

    states, since = Counts.__struct_fields__, time.time() - RECENT_SECONDS
    return Counts(*sql.select(f"SELECT {','.join(map(count, states))}", [caller.name, since] * len(states))[0])


def needing_attention(caller: Caller) -> list[Glance]:
    """The caller's jobs that will not go on by themselves, then those that have failed lately."""

    def newest(*states: JobState) -> list[JobRow]:
        return find_jobs(JobFilter(caller.name, list(states), limit=LOOKED_AT)).jobs

    since = time.time() - RECENT_SECONDS
    failing = [job for job in newest("running") if job.progress.failed or job.progress.error]
    failed = [job for job in newest("failed") if (job.finished_at or 0) > since]
    found = glances([*newest("error"), *newest("waiting"), *failing, *failed])
    return [
        glance
        for glance in found
        if glance.job.state != "waiting" or (glance.why and glance.why.standing in ("never", "unavailable"))
    ]
