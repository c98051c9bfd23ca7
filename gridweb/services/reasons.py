"""Why is it waiting?"""

from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cache

from gridweb.cluster.current import current
from gridweb.jobs import dependencies
from gridweb.jobs.progress import Progress
from gridweb.jobs.rows import JobRow
from gridweb.scheduler.types import Explanation
from gridweb.services.submission import explain_demand

NAMED_PREDECESSORS = 10
WAITS = {"end": "to end", "success": "to succeed", "failure": "to fail", "tasks": "task by task"}


def why_waiting(job: JobRow) -> Explanation | None:
    """None if no task of it waits. Of an array, it speaks of the tasks that are nearest to starting."""
    return why_each_waits([job])[0] if job.progress.waiting else None


def why_each_waits(jobs: Iterable[JobRow]) -> list[Explanation | None]:
    """Jobs of one category that need nothing but room wait for the same reason."""
    most, explain = current().settings.max_aj_instances, cache(explain_demand)
    return [explain(job.demand) if job.progress.startable_under(most) else _out_of_line(job, most) for job in jobs]


def _out_of_line(job: JobRow, most_live: int) -> Explanation | None:
    progress = job.progress
    if not progress.waiting:
        return None
    if progress.eligible:
        limit = f"max_aj_instances allows {most_live}" if progress.startable else f"-tc allows {progress.max_running}"
        return Explanation("limited", f"{len(progress.live)} of its tasks are running, and {limit}.")
    if progress.error:
        return Explanation("error", f"It is in the error state until that is cleared: {progress.error_reason}")
    if progress.waiting & progress.held:
        return Explanation("held", f"It is held by {_holders(progress)} until it is released.")
    if progress.waiting & progress.blocked:
        return Explanation("dependent", f"It waits for {_predecessors(job)}.")
    moment = datetime.fromtimestamp(job.start_after or 0, UTC)
    return Explanation("deferred", f"It is not to start before {moment:%Y-%m-%d %H:%M:%S} UTC.")


def _holders(progress: Progress) -> str:
    holds = {
        "a user hold": progress.user_hold,
        "an operator hold": progress.operator_hold,
        "a system hold": progress.system_hold,
    }
    return " and ".join(name for name, tasks in holds.items() if tasks & progress.waiting)


def _predecessors(job: JobRow) -> str:
    edges = dependencies.edges([job.id])
    named = ", ".join(f"job {other} {WAITS[kind]}" for _, other, kind in edges[:NAMED_PREDECESSORS])
    more = len(edges) - NAMED_PREDECESSORS
    return f"{named} and {more} more jobs" if more > 0 else named or "a job that has just ended"
