"""How a task moves: pending, transferring, running, finished.

A pending task is a member of its job's `waiting` ranges. It has a run from its dispatch on, and a run that ends
either finishes its task or sends it back to pending.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Literal

import msgspec
from msgspec.structs import replace

from gridweb.cluster.current import current
from gridweb.database import sql
from gridweb.jobs import checkpoints, members, rows
from gridweb.jobs.ledger import Ledger
from gridweb.jobs.progress import NONE, Progress
from gridweb.jobs.results import Fate, Result, judge, printable
from gridweb.jobs.rows import JobRow, RunRow, RunState
from gridweb.language.ranges import TaskSet
from gridweb.scheduler.types import Placement
from gridweb_agent.wire import End, Start, encode

Move = Literal["dispatch", "start", "end"]

TRANSITIONS: dict[tuple[RunState | Literal["pending"], Move], RunState] = {
    ("pending", "dispatch"): "transferring",
    ("transferring", "start"): "running",
    ("transferring", "end"): "finished",  # it could not be started, or was deleted on the way
    ("running", "end"): "finished",
}


def _move(ledger: Ledger, run: RunRow, move: Move, detail: str = "") -> bool:
    """Apply the table. A move that it lacks, such as a repeated one, changes nothing."""
    state = TRANSITIONS.get(("pending" if move == "dispatch" else run.state, move))
    if state:
        ledger.touch(run).state = state
        ledger.record(run.job_id, state, detail, run)
    return state is not None


def dispatch(ledger: Ledger, job: JobRow, placements: Sequence[Placement], ids: Iterator[int]) -> list[RunRow]:
    """Give runs to the job's first startable tasks; to fewer than were placed, if the job has changed since."""
    before = job.progress
    after, tasks = before.dispatching(len(placements))
    runs = []
    for task, placement in zip(tasks, placements, strict=False):
        category, grant, why = placement.category, placement.grant, placement.why
        attempt = _last_attempt(job, task) + 1 if task in before.tried else 1
        master, granted = grant.parts[0], msgspec.json.encode(grant).decode()
        run = RunRow(next(ids), job.id, task, attempt, category, master.queue, master.host, granted, why, ledger.now)
        ledger.add_run(run)
        _move(ledger, run, "dispatch")
        if grant.pe:
            members.take_seats(ledger, run)
        runs.append(run)
    ledger.set_progress(job, after)
    if job.mail_when and runs and (not job.is_array or before.waiting == before.tasks):
        ledger.mail(job, "b")
    return runs


def adopt(ledger: Ledger, job: JobRow, runs: Sequence[RunRow], reason: str) -> None:
    """Record runs that waiting tasks turn out to have been given, whatever holds them back now."""
    for run in runs:
        ledger.add_run(run)
        _move(ledger, run, "dispatch", reason)
    before = job.progress
    tasks = before.tasks.of(run.task for run in runs)
    moved = {"waiting": before.waiting - tasks, "live": before.live | tasks, "error": (before.error - tasks) or NONE}
    ledger.set_progress(job, replace(before, **moved))


def reopen(ledger: Ledger, job: JobRow, run: RunRow) -> None:
    """Have a done task wait on hold again, since its last run turns out to have been followed by another."""
    result, before, task = msgspec.json.decode(run.result, type=Result), job.progress, job.progress.tasks.of([run.task])
    ledger.touch(run).result = msgspec.json.encode(replace(result, fate="rescheduled")).decode()
    failed = before.failed - (result.fate == "failed")
    marks = {mark: getattr(before, mark) | task for mark in ("waiting", "system_hold", "tried", "restarted")}
    ledger.revise(job, replace(before, failed=failed, **marks), finished_at=None)


def _last_attempt(job: JobRow, task: int) -> int:
    return int(sql.select("SELECT max(attempt) FROM jobs_run WHERE job_id = %s AND task = %s", [job.id, task])[0][0])


def start(ledger: Ledger, run: RunRow, started: Start) -> None:
    if _move(ledger, run, "start"):
        run.started_at, run.binding = started.at, printable(started.binding)
        if started.stdout:
            run.stdout, run.stderr = json.dumps(started.stdout), json.dumps(started.stderr)


def finish(ledger: Ledger, ends: Iterable[tuple[RunRow, End]]) -> None:
    fates: defaultdict[tuple[int, Fate], list[int]] = defaultdict(list)
    reasons = {}
    for run, end in ends:
        if run.phase and run.phase != "closed":
            _begin_closing(ledger, run, end)
            continue
        result = judge(end, run.ending, run.state == "running")
        if not end.failure and result.fate in ("rescheduled", "error") and _may_not_ask(result.fate):
            result = replace(result, fate="failed", failed=0, reason=f"exited with status {end.exit_status}")
        if result.fate == "error" and not rows.spec_of(run.job_id).error_state:
            result = replace(result, fate="failed")
        if _move(ledger, run, "end", result.reason):
            run.ended_at, run.result = end.at, msgspec.json.encode(result).decode()
            run.measured, run.suspension = msgspec.json.encode(checkpoints.final_usage(run, end)).decode(), ""
            ledger.acknowledge(run)
            fates[run.job_id, result.fate].append(run.task)
            reasons[run.job_id, result.fate] = result.reason
    jobs = ledger.jobs({job_id for job_id, _ in fates})
    for (job_id, fate), tasks in fates.items():
        job = jobs[job_id]
        _settle(ledger, [job], job.progress.tasks.of(tasks), fate, reasons[job_id, fate])


def _may_not_ask(fate: Fate) -> bool:
    settings = current().settings
    return settings.forbid_error if fate == "error" else settings.forbid_reschedule


def _begin_closing(ledger: Ledger, run: RunRow, end: End) -> None:
    """A tightly integrated run keeps its first end until its tasks are dead."""
    if run.phase != "closing":
        ledger.acknowledge(run)
        run.phase, run.own_end = "closing", encode(end).decode()


def withdraw(ledger: Ledger, job: JobRow, tasks: TaskSet, reason: str = "") -> None:
    """Delete pending tasks."""
    withdraw_alike(ledger, [job], tasks, reason)


def withdraw_alike(ledger: Ledger, jobs: Sequence[JobRow], tasks: TaskSet, reason: str = "") -> None:
    """The same tasks of jobs with the same progress, which are all arrays or all none."""
    ledger.record_each(jobs, "deleted", describe(jobs[0], tasks, reason))
    _settle(ledger, jobs, tasks, "deleted", "")


def put_in_error(ledger: Ledger, job: JobRow, reason: str) -> None:
    ledger.record(job.id, "error", reason)
    _settle(ledger, [job], job.progress.waiting, "error", reason)


def clear_error(ledger: Ledger, job: JobRow, tasks: TaskSet, reason: str = "") -> TaskSet:
    """Returns those of the tasks that were in the error state."""
    before = job.progress
    if cleared := before.error & tasks:
        left = (before.error - cleared) or NONE
        ledger.set_progress(job, replace(before, error=left, error_reason=before.error_reason if left else ""))
        ledger.record(job.id, "cleared", describe(job, cleared, reason))
    return cleared


def describe(job: JobRow, tasks: TaskSet, detail: str = "") -> str:
    """An event's detail, which names the tasks if it concerns only some."""
    if not job.is_array or tasks == job.progress.tasks:
        return detail
    return f"{detail}{': ' * bool(detail)}tasks {tasks}"


def tasks_named(detail: str) -> str | None:
    """The tasks that `describe` has put into a detail."""
    named = re.search(r"(?:^|: )tasks ([0-9:,-]+)$", detail)
    return named[1] if named else None


def _settle(ledger: Ledger, jobs: Sequence[JobRow], tasks: TaskSet, fate: Fate, reason: str) -> None:
    """They have the same progress."""
    before = jobs[0].progress
    after = _after(before, tasks, fate, reason if fate == "error" else "")
    ledger.set_progress_of(jobs, after)
    if after.unfinished != before.unfinished:
        ledger.advanced.update([job.id for job in jobs])
    for job in [job for job in jobs if job.mail_when]:
        if not after.unfinished:
            ledger.mail(job, *{"succeeded": "e", "failed": "ea"}.get(after.state, "ae" if before.live else "a"))
        elif (fate == "error" and not before.error) or (fate == "rescheduled" and not job.is_array):
            ledger.mail(job, "a")


@lru_cache(maxsize=16)
def _after(progress: Progress, tasks: TaskSet, fate: Fate, reason: str) -> Progress:
    if fate in ("succeeded", "failed", "deleted"):
        return replace(
            progress.without_marks(tasks),
            waiting=progress.waiting - tasks,
            live=progress.live - tasks,
            failed=progress.failed + len(tasks) * (fate == "failed"),
            deleted=progress.deleted + len(tasks) * (fate == "deleted"),
        )
    tried = progress.tried | (tasks & progress.live)
    progress = replace(progress, waiting=progress.waiting | tasks, live=progress.live - tasks, tried=tried)
    if fate == "error":
        return replace(progress, error=progress.error | tasks, error_reason=reason)
    return replace(progress, restarted=progress.restarted | tasks) if fate == "rescheduled" else progress
