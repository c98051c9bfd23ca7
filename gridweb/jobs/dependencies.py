"""Jobs that wait for other jobs."""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from gridweb.database import sql
from gridweb.jobs.ledger import Ledger
from gridweb.jobs.models import Dependency
from gridweb.jobs.progress import NONE
from gridweb.jobs.rows import JobRow
from gridweb.jobs.transitions import withdraw
from gridweb.language.errors import Invalid

Kind = Dependency.Kind
CONDITIONS: dict[str, str] = {Kind.SUCCESS: "succeeded", Kind.FAILURE: "failed"}
SELECT = "SELECT job_id, predecessor_id, kind FROM jobs_dependency"


def link(ledger: Ledger, job: JobRow, predecessors: Iterable[tuple[JobRow, Kind]]) -> None:
    """Make `job` wait for these. One that has finished counts by how it ended."""
    waits = []
    for predecessor, kind in predecessors:
        if predecessor.finished_at is None:
            waits.append((job.id, predecessor.id, kind.value))
        else:
            _judge(ledger, job, predecessor, kind)
    sql.insert("jobs_dependency", ("job_id", "predecessor_id", "kind"), waits, "ON CONFLICT DO NOTHING")
    _reconsider(ledger, job)


def relink(ledger: Ledger, job: JobRow, kind: Kind, predecessors: list[JobRow]) -> None:
    """Replace the predecessors of one kind."""
    ancestors = {predecessor.id for predecessor in predecessors}
    frontier = set(ancestors)
    while frontier:
        frontier = {row[1] for row in sql.select_among(SELECT + " WHERE job_id IN ({})", frontier)} - ancestors
        ancestors |= frontier
    if job.id in ancestors:
        raise Invalid(f"denied: job {job.id} would then wait for itself", "after")
    Dependency.objects.filter(job_id=job.id, kind=kind).delete()
    link(ledger, job, ((predecessor, kind) for predecessor in predecessors))


def release(ledger: Ledger) -> None:
    """Let go whatever waited for the tasks that this transaction finished. That may delete jobs, and so on."""
    while advanced := ledger.jobs(ledger.advanced):
        ledger.advanced = set()
        finished = [job.id for job in advanced.values() if job.finished_at is not None]
        waits = sql.select_among(SELECT + " WHERE predecessor_id IN ({})", advanced)
        waits = [wait for wait in waits if wait[2] == Kind.TASKS or advanced[wait[1]].finished_at is not None]
        for column in "job_id", "predecessor_id":
            sql.select_among(f"DELETE FROM jobs_dependency WHERE {column} IN ({{}})", finished)
        successors = ledger.jobs({job_id for job_id, _, _ in waits})
        for job_id, predecessor_id, kind in waits:
            _judge(ledger, successors[job_id], advanced[predecessor_id], kind)
        for successor in successors.values():
            _reconsider(ledger, successor)


def edges(jobs: Collection[int], towards: str = "job_id") -> list[tuple[int, int, str]]:
    """(job, predecessor, kind) for what these jobs wait for, or with `predecessor_id` for what waits for them."""
    return sorted(sql.select_among(f"{SELECT} WHERE {towards} IN ({{}})", jobs))


def _judge(ledger: Ledger, job: JobRow, predecessor: JobRow, kind: str) -> None:
    wanted = CONDITIONS.get(kind)
    if wanted and predecessor.state != wanted and job.progress.waiting:
        became = "was deleted" if predecessor.state == "deleted" else predecessor.state
        withdraw(
            ledger, job, job.progress.waiting, f"it was to run only if job {predecessor.id} {wanted}, which {became}"
        )


def _reconsider(ledger: Ledger, job: JobRow) -> None:
    progress = job.progress
    whole = "job_id = %s AND kind IN ('end', 'success', 'failure') LIMIT 1"
    if sql.select(f"{SELECT} WHERE {whole}", [job.id]):
        blocked = progress.unfinished
    else:
        arrays = ledger.jobs([row[1] for row in sql.select(f"{SELECT} WHERE job_id = %s", [job.id])])
        # A task stands for the indices up to the next one, and waits for every task that overlaps those.
        blocked = progress.unfinished.within(
            range(piece.start - progress.tasks.step + 1, piece.stop)
            for array in arrays.values()
            for piece in array.progress.unfinished.ranges()
        )
    if (blocked or NONE) != progress.blocked:
        ledger.set_progress(job, replace(progress, blocked=blocked or NONE))
        if not blocked and progress.unfinished:
            ledger.record(job.id, "released", "the jobs that it waited for are done")
