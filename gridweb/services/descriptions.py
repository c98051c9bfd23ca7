"""Jobs and runs as plain data, for the REST API and for `-json`. Times are seconds since 1970."""

import msgspec
from msgspec.structs import asdict

from gridweb.jobs.progress import JobState
from gridweb.jobs.results import FAILED_TEXTS, Fate, Result, signal_name
from gridweb.jobs.rows import JobRow, RunRow, RunState
from gridweb.language.spec import JobSpec
from gridweb.scheduler.types import Explanation
from gridweb.services.estimates import Estimate, estimate
from gridweb.services.jobs import Job
from gridweb.services.reasons import why_waiting


class Slots(msgspec.Struct):
    queue: str
    host: str
    slots: int
    ids: dict[str, tuple[str, ...]]


class RunEnd(msgspec.Struct):
    fate: Fate
    reason: str
    exit_status: int | None
    signal: str | None
    core_dumped: bool
    never_ran: bool
    failed: int  # qacct's code
    failed_text: str | None


class RunInfo(msgspec.Struct):
    id: int
    job: int
    task: int
    attempt: int
    state: RunState
    suspended: bool
    being_killed: bool
    queue: str
    host: str
    pe: str | None
    granted: list[Slots]
    placed_because: str
    binding: str | None  # if asked for: a topology with its cores in lower case, or "unbound: " and why
    dispatched_at: float
    started_at: float | None
    ended_at: float | None
    stdout: str | None
    stderr: str | None
    usage: dict[str, float]
    end: RunEnd | None


class TaskCounts(msgspec.Struct):
    total: int
    waiting: int
    running: int
    succeeded: int
    failed: int
    deleted: int


class JobSummary(msgspec.Struct):
    id: int
    name: str
    owner: str
    project: str | None
    state: JobState
    is_array: bool
    tasks: TaskCounts
    submitted_at: float
    finished_at: float | None


class JobInfo(JobSummary):
    spec: JobSpec
    why: Explanation | None  # it waits
    estimate: Estimate | None  # of its start
    end: RunEnd | None  # of a finished job that is no array
    usage: dict[str, float]  # of the last run of a job that is no array
    runs: list[RunInfo]  # the live ones; of a job that is no array, every attempt
    waits_for: list[int]
    awaited_by: list[int]


def summarise(job: JobRow) -> JobSummary:
    progress = job.progress
    counts = TaskCounts(
        len(progress.tasks),
        len(progress.waiting),
        len(progress.live),
        progress.succeeded,
        progress.failed,
        progress.deleted,
    )
    return JobSummary(
        job.id,
        job.name,
        job.owner,
        job.demand.project,
        job.state,
        job.is_array,
        counts,
        job.submitted_at,
        job.finished_at,
    )


def describe_job(job: Job) -> JobInfo:
    runs = [describe_run(run) for run in job.runs]
    last = runs[-1] if runs and not job.row.is_array else None
    end = None
    if job.row.finished_at is not None and not job.row.is_array:
        withdrawn = RunEnd("deleted", "deleted while it waited", None, None, False, True, 0, None)
        end = last.end if last and last.end and last.end.fate == job.row.state else withdrawn
    predecessors, successors = ([other for other, _ in edges] for edges in (job.predecessors, job.successors))
    return JobInfo(
        **asdict(summarise(job.row)),
        spec=job.spec,
        why=(why := why_waiting(job.row)),
        estimate=estimate(job.row, why),
        end=end,
        usage=last.usage if last else {},
        runs=runs,
        waits_for=predecessors,
        awaited_by=successors,
    )


def describe_run(run: RunRow) -> RunInfo:
    return RunInfo(
        id=run.id,
        job=run.job_id,
        task=run.task,
        attempt=run.attempt,
        state=run.state,
        suspended=bool(run.suspension),
        being_killed=bool(run.ending) and run.state != "finished",
        queue=run.queue,
        host=run.host,
        pe=run.grant.pe,
        granted=[Slots(part.queue, part.host, part.slots, dict(part.ids)) for part in run.grant.parts],
        placed_because=run.why,
        binding=run.binding or None,
        dispatched_at=run.dispatched_at,
        started_at=run.started_at,
        ended_at=run.ended_at,
        stdout=run.output_path("stdout"),
        stderr=run.output_path("stderr"),
        usage=run.usage,
        end=describe_end(run.outcome),
    )


def describe_end(result: Result | None) -> RunEnd | None:
    if result is None:
        return None
    return RunEnd(
        fate=result.fate,
        reason=result.reason,
        exit_status=result.exit_status,
        signal=signal_name(result.signal) if result.signal else None,
        core_dumped=result.core_dumped,
        never_ran=result.never_ran,
        failed=result.failed,
        failed_text=FAILED_TEXTS.get(result.failed),
    )
