"""One task, with all that its page shows. A job that is no array has the one task 1."""

from typing import Annotated, get_args

import msgspec
from msgspec import Meta

from gridweb.database import sql
from gridweb.jobs.control import SUSPENSIONS
from gridweb.jobs.progress import HoldKind, JobState
from gridweb.language.errors import NotFound
from gridweb.services import pe_tasks, usage
from gridweb.services.descriptions import RunInfo, describe_run
from gridweb.services.jobs import existing_job, runs_of
from gridweb.services.structure import task_states


class TaskDetail(msgspec.Struct):
    task: int
    state: JobState
    holds: list[HoldKind]
    blocked: Annotated[bool, Meta(description="By the jobs that it waits for.")]
    suspended_by_hand: bool
    suspensions: Annotated[list[str], Meta(description="Each ground on which it is suspended, in words.")]
    run: Annotated[RunInfo | None, Meta(description="Its last attempt.")]
    limits: Annotated[dict[str, float], Meta(description="That attempt's time and memory, in seconds and bytes.")]
    hosts: Annotated[list[pe_tasks.HostShare], Meta(description="Of a tightly integrated parallel task that runs.")]


def task_detail(job_id: int, task: int) -> TaskDetail:
    with sql.snapshot():
        job = existing_job(job_id)
        if task not in (progress := job.progress).tasks:
            raise NotFound(f"job {job_id} has no task {task}")
        (found,) = task_states(job, task, 1)
        run = next(reversed(runs_of(job_id, task=task)), None)
        shares = pe_tasks.shares(run)
    suspension, limits = (run.suspension, usage.allowance(job, run)[1:]) if run else ("", ())
    return TaskDetail(
        task=task,
        state=found.state,
        holds=[kind for kind in get_args(HoldKind) if task in getattr(progress, kind)],
        blocked=task in progress.blocked,
        suspended_by_hand="s" in suspension,
        suspensions=[SUSPENSIONS[letter] for letter in suspension],
        run=describe_run(run) if run else None,
        limits=dict(filter(None, limits)),
        hosts=shares,
    )
