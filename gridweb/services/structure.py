"""The inside of a job, and its surroundings: each task of an array, and the jobs that it is chained to."""

from collections.abc import Collection

import msgspec

from gridweb.database import sql
from gridweb.database.dialect import json_text
from gridweb.jobs import rows
from gridweb.jobs.predecessors import FIELDS
from gridweb.jobs.progress import JobState, Progress
from gridweb.jobs.rows import JobRow, RunRow
from gridweb.language.ranges import MAX_TASK_ID
from gridweb.services.jobs import existing_job

SEARCHED_TASKS = 10_000  # for failures
DEPTH, WIDTH = 2, 8  # of a graph: steps in each direction, and jobs at each step


class TaskState(msgspec.Struct):
    task: int
    state: JobState


class GraphJob(msgspec.Struct):
    id: int
    name: str
    state: JobState
    blocked: bool  # it is held only by other jobs
    step: int  # negative before the job, positive after it


class Wait(msgspec.Struct, frozen=True, order=True):
    job: int
    predecessor: int
    kind: str  # end, success, failure or tasks


class Graph(msgspec.Struct):
    jobs: list[GraphJob]
    waits: list[Wait]
    complete: bool  # False if a step had more jobs than are given


def task_states(job: JobRow, first: int, limit: int) -> list[TaskState]:
    """From the task `first` on."""
    progress = job.progress
    first = min(first, MAX_TASK_ID + 1)
    tasks = progress.tasks.within([range(first, MAX_TASK_ID + 1)]).first(limit)
    ended = f"""
        SELECT task, {json_text("result", "fate")} FROM jobs_run
        WHERE job_id = %s AND task BETWEEN %s AND %s AND result != '' ORDER BY task, attempt
    """
    fates = dict(sql.select(ended, [job.id, first, max(tasks, default=0)]))
    return [TaskState(task, _task_state(progress, task, fates.get(task))) for task in tasks]


def _task_state(progress: Progress, task: int, fate: str | None) -> JobState:
    if task in progress.live:
        return "running"
    if task not in progress.waiting:
        return "succeeded" if fate == "succeeded" else "failed" if fate == "failed" else "deleted"
    if task in progress.error:
        return "error"
    return "held" if task in progress.held or task in progress.blocked else "waiting"


def only_blocked(progress: Progress) -> bool:
    return progress.state == "held" and not progress.waiting & progress.held


def failed_runs(job: JobRow, first: int, limit: int) -> list[RunRow]:
    """The first few from the task `first` on."""
    if not job.progress.failed:
        return []
    failed = f"job_id = %s AND task BETWEEN %s AND %s AND {json_text('result', 'fate')} = 'failed'"
    last = first + SEARCHED_TASKS * job.progress.tasks.step
    return rows.runs_where(f"{failed} ORDER BY task LIMIT %s", job.id, first, last, limit)


def dependency_graph(job_id: int) -> Graph:
    """A dependency is forgotten once it is met, so the finished jobs are only those that this one names by id."""
    with sql.snapshot():
        steps, waits, complete = {existing_job(job_id).id: 0}, set[Wait](), True
        for direction, near, far in (-1, "job_id", "predecessor"), (1, "predecessor_id", "job"):
            frontier = [job_id]
            for distance in range(1, DEPTH + 1):
                found = _waits(near, frontier) + (_named(job_id) if direction * distance == -1 else [])
                beyond = sorted({getattr(wait, far) for wait in found} - steps.keys())
                frontier, complete = beyond[:WIDTH], complete and len(beyond) <= WIDTH
                steps |= dict.fromkeys(frontier, direction * distance)
                waits.update(found)
        jobs = rows.jobs_by_id(steps)
    return Graph(
        [GraphJob(job.id, job.name, job.state, only_blocked(job.progress), steps[job.id]) for job in jobs.values()],
        sorted(wait for wait in waits if wait.job in jobs and wait.predecessor in jobs),
        complete,
    )


def _waits(column: str, jobs: Collection[int]) -> list[Wait]:
    statement = f"SELECT job_id, predecessor_id, kind FROM jobs_dependency WHERE {column} IN ({{}}) LIMIT %s"
    return [Wait(*row) for row in sql.select_among(statement, jobs, [len(FIELDS) * WIDTH * WIDTH])]


def _named(job_id: int) -> list[Wait]:
    spec = rows.spec_of(job_id)
    return [
        Wait(job_id, number, kind.value)
        for kind, field in FIELDS.items()
        for reference in getattr(spec, field)[: WIDTH + 1]
        if (number := rows.job_number(str(reference))) and number < job_id
    ]
