"""Following a job's tasks to their ends. Each look costs what has happened since the one before."""

from typing import NamedTuple

from gridweb.database import sql
from gridweb.jobs import rows
from gridweb.jobs.progress import NONE
from gridweb.jobs.results import Result
from gridweb.jobs.rows import JobRow
from gridweb.language.ranges import TaskSet
from gridweb.services.jobs import existing_job

ENDS = "SELECT id, run_id FROM jobs_event WHERE job_id = %s AND id > %s AND +kind = 'finished' ORDER BY id"


class Endings(NamedTuple):
    job: JobRow
    results: list[tuple[int, Result]]  # by task, in order of time; a run's end need not be its task's
    withdrawn: TaskSet  # deleted while they waited; told once the whole job has finished
    cursor: int


def endings_since(job_id: int, cursor: int = 0) -> Endings:
    with sql.snapshot():
        job, events = existing_job(job_id), sql.select(ENDS, [job_id, cursor])
        runs = rows.runs_by_id([run_id for _, run_id in events])
        results = [(runs[run_id].task, result) for _, run_id in events if (result := runs[run_id].outcome)]
        withdrawn = _withdrawn(job) if job.finished_at is not None and job.progress.deleted else NONE
    return Endings(job, results, withdrawn, events[-1][0] if events else cursor)


def _withdrawn(job: JobRow) -> TaskSet:
    runs, tasks = rows.runs_where("job_id = %s", job.id), job.progress.tasks
    return tasks - tasks.of(run.task for run in runs if (result := run.outcome) and result.final)
