"""Jobs that wait for other jobs."""

import json
import operator
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache, reduce

from msgspec.structs import replace

from gridweb.database import sql
from gridweb.database.dialect import integers
from gridweb.jobs.ledger import Ledger
from gridweb.jobs.models import Dependency
from gridweb.jobs.progress import NONE, Progress
from gridweb.jobs.rows import JobRow
from gridweb.jobs.transitions import describe, withdraw
from gridweb.language.errors import Invalid
from gridweb.language.ranges import TaskSet

Kind = Dependency.Kind
Wait = tuple[JobRow, JobRow, Kind]  # a job and its predecessor
Edge = tuple[int, int, str]  # the same, as it is stored
CONDITIONS: dict[str, str] = {Kind.SUCCESS: "succeeded", Kind.FAILURE: "failed"}
SELECT = "SELECT job_id, predecessor_id, kind FROM jobs_dependency"
# One look into the index for each job, however many it waits for. `tasks` sorts after the kinds that block it whole.
FIRST_KINDS = f"""
    SELECT job, (SELECT min(kind) FROM jobs_dependency WHERE job_id = job)
    FROM (SELECT value AS job FROM {integers()}) given
"""
# A job, and all that wait for it, directly or not.
SUCCESSION = """
    WITH RECURSIVE later(job) AS (
        SELECT CAST(%s AS BIGINT) UNION SELECT job_id FROM later CROSS JOIN jobs_dependency ON predecessor_id = job
    ) SELECT job FROM later
"""
# These jobs, and all that go when they are deleted: a deleted job has neither succeeded nor failed.
DOOMED = f"""
    WITH RECURSIVE doomed(job) AS (
        SELECT value FROM {integers()} UNION SELECT job_id FROM doomed
        CROSS JOIN jobs_dependency ON predecessor_id = job AND kind IN ('{Kind.SUCCESS}', '{Kind.FAILURE}')
    ) SELECT job FROM doomed
"""
ANY_BETWEEN = """
    SELECT EXISTS (SELECT 1 FROM jobs_dependency WHERE job_id BETWEEN %s AND %s)
    OR EXISTS (SELECT 1 FROM jobs_dependency WHERE predecessor_id BETWEEN %s AND %s)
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
    sql.execute("DELETE FROM jobs_dependency WHERE job_id = %s AND kind = %s", [job.id, kind.value])
    _store(ledger, [(job, predecessor, kind) for predecessor in predecessors])
    _reconsider(ledger, [job])


def release(ledger: Ledger) -> None:
    """Let go whatever waited for the tasks that this transaction finished. That may delete jobs, and so on."""
    if not ledger.advanced or not sql.select(ANY_BETWEEN, (min(ledger.advanced), max(ledger.advanced)) * 2)[0][0]:
        return
    finished: set[int] = set()
    successors: dict[int, JobRow] = {}
    waits = _waits_for(ledger.advanced)
    while advanced := ledger.jobs(ledger.advanced):
        ledger.advanced = set()
        finished.update(job.id for job in advanced.values() if job.finished_at is not None)
        due = [wait for job_id in advanced for wait in waits[job_id] if wait[2] == Kind.TASKS or job_id in finished]
        successors |= ledger.jobs({job_id for job_id, _, _ in due})
        for job_id, predecessor_id, kind in due:
            _judge(ledger, successors[job_id], advanced[predecessor_id], kind)
        if unread := [job_id for job_id in ledger.advanced if job_id not in waits]:
            # All at once, or a chain would be read link by link.
            doomed = [job_id for (job_id,) in sql.select(DOOMED, [json.dumps(unread)])]
            waits |= _waits_for(doomed)
            ledger.jobs({wait[0] for job_id in doomed for wait in waits[job_id]})
    sql.delete("jobs_dependency", "job_id", finished)
    sql.delete("jobs_dependency", "predecessor_id", [job_id for job_id in finished if waits[job_id]])
    _reconsider(ledger, successors.values())


def _waits_for(predecessors: Collection[int]) -> dict[int, list[Edge]]:
    waits: dict[int, list[Edge]] = {job_id: [] for job_id in predecessors}
    for edge in edges(predecessors, "predecessor_id"):
        waits[edge[1]].append(edge)
    return waits


def edges(jobs: Collection[int], towards: str = "job_id") -> list[Edge]:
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
            elif freed := (progress.blocked - blocked) & progress.waiting:
                ledger.record(job.id, "released", describe(job, freed, "the tasks that they waited for are done"))


def _overlapping(ours: TaskSet, theirs: TaskSet) -> TaskSet:
    """A task stands for the indices up to the next one, and waits for every task that overlaps those."""
    if ours.step == theirs.step:  # both arrays begin at the same index
        return ours & theirs
    return ours.within(range(piece.start - ours.step + 1, piece.stop) for piece in theirs.ranges())


@lru_cache(maxsize=16)
def _blocking(progress: Progress, blocked: TaskSet) -> Progress:
    return replace(progress, blocked=blocked)
