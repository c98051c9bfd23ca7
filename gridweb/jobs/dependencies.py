"""Jobs that wait for other jobs."""

import json
import operator
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache, reduce

from msgspec.structs import replace

from gridweb.database import sql
from gridweb.database.dialect import json_items
from gridweb.jobs.ledger import Ledger
from gridweb.jobs.models import Dependency
from gridweb.jobs.progress import NONE, Progress
from gridweb.jobs.rows import JobRow
from gridweb.jobs.transitions import withdraw
from gridweb.language.errors import Invalid
from gridweb.language.ranges import TaskSet

Kind = Dependency.Kind
Wait = tuple[JobRow, JobRow, Kind]  # a job and its predecessor
CONDITIONS: dict[str, str] = {Kind.SUCCESS: "succeeded", Kind.FAILURE: "failed"}
SELECT = "SELECT job_id, predecessor_id, kind FROM jobs_dependency"
# One look into the index for each job, however many it waits for. `tasks` sorts after the kinds that block it whole.
FIRST_KINDS = f"""
    SELECT job, (SELECT min(kind) FROM jobs_dependency WHERE job_id = job)
    FROM (SELECT CAST(value AS BIGINT) job FROM {json_items("%s")}) given
"""
# A job, and all that wait for it, directly or not.
SUCCESSION = """
    WITH RECURSIVE later(job) AS (
        SELECT CAST(%s AS BIGINT) UNION SELECT job_id FROM later CROSS JOIN jobs_dependency ON predecessor_id = job
    ) SELECT job FROM later
"""


def link(ledger: Ledger, waits: Collection[Wait]) -> None:
    """Make each job wait for its predecessor. One that has finished counts by how it ended."""
    _store(ledger, waits)
    _reconsider(ledger, (job for job, _, _ in waits))


def relink(ledger: Ledger, job: JobRow, kind: Kind, predecessors: list[JobRow]) -> None:
    """Replace the predecessors of one kind."""
    later = {job_id for (job_id,) in sql.select(SUCCESSION, [job.id])} if predecessors else set()
    if any(predecessor.id in later for predecessor in predecessors):
        raise Invalid(f"denied: job {job.id} would then wait for itself", "after")
    Dependency.objects.filter(job_id=job.id, kind=kind).delete()
    _store(ledger, [(job, predecessor, kind) for predecessor in predecessors])
    _reconsider(ledger, [job])


def release(ledger: Ledger) -> None:
    """Let go whatever waited for the tasks that this transaction finished. That may delete jobs, and so on."""
    finished: set[int] = set()
    awaited: set[int] = set()
    successors: dict[int, JobRow] = {}
    while advanced := ledger.jobs(ledger.advanced):
        ledger.advanced = set()
        finished.update(job.id for job in advanced.values() if job.finished_at is not None)
        waits = sql.select_among(SELECT + " WHERE predecessor_id IN ({})", advanced)
        waits = [wait for wait in waits if wait[2] == Kind.TASKS or wait[1] in finished]
        successors |= ledger.jobs({job_id for job_id, _, _ in waits})
        for job_id, predecessor_id, kind in waits:
            awaited.add(predecessor_id)
            _judge(ledger, successors[job_id], advanced[predecessor_id], kind)
    for column, ids in ("job_id", finished), ("predecessor_id", finished & awaited):
        sql.delete("jobs_dependency", column, ids)
    _reconsider(ledger, successors.values())


def edges(jobs: Collection[int], towards: str = "job_id") -> list[tuple[int, int, str]]:
    """(job, predecessor, kind) for what these jobs wait for, or with `predecessor_id` for what waits for them."""
    return sorted(sql.select_among(f"{SELECT} WHERE {towards} IN ({{}})", jobs))


def _store(ledger: Ledger, waits: Iterable[Wait]) -> None:
    unmet = []
    for job, predecessor, kind in waits:
        if predecessor.finished_at is None:
            unmet.append((job.id, predecessor.id, kind.value))
        else:
            _judge(ledger, job, predecessor, kind)
    sql.insert("jobs_dependency", ("job_id", "predecessor_id", "kind"), unmet, "ON CONFLICT DO NOTHING")


def _judge(ledger: Ledger, job: JobRow, predecessor: JobRow, kind: str) -> None:
    wanted = CONDITIONS.get(kind)
    if wanted and predecessor.state != wanted and job.progress.waiting:
        became = "was deleted" if predecessor.state == "deleted" else predecessor.state
        withdraw(
            ledger, job, job.progress.waiting, f"it was to run only if job {predecessor.id} {wanted}, which {became}"
        )


def _reconsider(ledger: Ledger, jobs: Iterable[JobRow]) -> None:
    """Work out anew which of their tasks are blocked."""
    unfinished = {job.id: job for job in jobs if job.finished_at is None}
    if not unfinished:
        return
    kinds = dict(sql.select(FIRST_KINDS, [json.dumps(list(unfinished))]))
    by_task = edges([job_id for job_id, kind in kinds.items() if kind == Kind.TASKS])
    arrays = ledger.jobs({predecessor_id for _, predecessor_id, _ in by_task})
    awaited: defaultdict[int, list[TaskSet]] = defaultdict(list)
    for job_id, predecessor_id, _ in by_task:
        awaited[job_id].append(arrays[predecessor_id].progress.unfinished)
    for job in unfinished.values():
        progress = job.progress
        blocked = progress.unfinished if kinds[job.id] else NONE
        if kinds[job.id] == Kind.TASKS:
            blocked = reduce(operator.or_, (_overlapping(blocked, theirs) for theirs in awaited[job.id])) or NONE
        if blocked != progress.blocked:
            ledger.set_progress(job, _blocking(progress, blocked))
            if not blocked:
                ledger.record(job.id, "released", "the jobs that it waited for are done")


def _overlapping(ours: TaskSet, theirs: TaskSet) -> TaskSet:
    """A task stands for the indices up to the next one, and waits for every task that overlaps those."""
    if ours.step == theirs.step:  # both arrays begin at the same index
        return ours & theirs
    return ours.within(range(piece.start - ours.step + 1, piece.stop) for piece in theirs.ranges())


@lru_cache(maxsize=16)
def _blocking(progress: Progress, blocked: TaskSet) -> Progress:
    return replace(progress, blocked=blocked)
