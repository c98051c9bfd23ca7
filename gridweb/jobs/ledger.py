"""The only code that writes jobs and runs.

A ledger gathers one transaction's changes in memory and writes them in a few batched statements, each conditional
on the state that was read. State, history, accounting and mail therefore always commit together.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from operator import attrgetter
from typing import Literal

from msgspec.structs import astuple

from gridweb import wake
from gridweb.database import sql
from gridweb.jobs import rows
from gridweb.jobs.progress import Progress
from gridweb.jobs.rows import JobRow, RunRow, RunState, SubmissionRow

EventKind = Literal[
    "pending",  # submitted
    "transferring",
    "running",
    "finished",  # of a run
    "resent",
    "gathered",  # the slave hosts of a run
    "deleted",
    "killing",
    "held",
    "released",
    "suspended",
    "resumed",
    "altered",
    "error",
    "cleared",
]
RESEND_SECONDS = 10

Columns = tuple[tuple[str, object], ...]  # each with its new value

RUN_CHANGES = RunRow.__struct_fields__[RunRow.__struct_fields__.index("state") :]
_run_changes = attrgetter(*RUN_CHANGES)


class Ledger:
    def __init__(self, now: float, actor: str) -> None:
        self.now = now
        self.actor = actor
        self._jobs: dict[int, JobRow] = {}
        self._changed_jobs: dict[int, str | None] = {}  # the stored progress; None for a new job
        self._revised: dict[int, Columns] = {}  # what else has changed in their rows
        self._submissions: list[sql.Parameters] = []
        self._changed_runs: dict[int, tuple[RunRow, RunState | None]] = {}
        self._ordered: dict[int, RunRow] = {}
        self._events: list[tuple[int, int | None, float, EventKind, str, str]] = []
        self._mails: list[tuple[int, str, float, int]] = []
        self.advanced: set[int] = set()  # jobs with tasks newly done, which others may be waiting for

    def jobs(self, ids: Collection[int]) -> dict[int, JobRow]:
        """Those that exist, as this transaction has them."""
        self._jobs |= rows.jobs_by_id({job_id for job_id in ids if job_id not in self._jobs})
        return {job_id: self._jobs[job_id] for job_id in ids if job_id in self._jobs}

    def adopt(self, jobs: Iterable[JobRow]) -> list[JobRow]:
        """This transaction's own copies of rows that were read within it."""
        return [self._jobs.setdefault(job.id, job) for job in jobs]

    def adopt_run(self, run: RunRow) -> RunRow:
        return self._changed_runs[run.id][0] if run.id in self._changed_runs else run

    def add_job(self, job: JobRow) -> None:
        self._jobs[job.id] = job
        self._changed_jobs[job.id] = None

    def add_submissions(self, submissions: Iterable[sql.Parameters]) -> None:
        """Each with the values of a SubmissionRow."""
        self._submissions += submissions

    def set_progress(self, job: JobRow, progress: Progress) -> None:
        self.set_progress_of([job], progress)

    def set_progress_of(self, jobs: Iterable[JobRow], progress: Progress) -> None:
        text, is_over, ended = progress.text, not progress.unfinished, (("finished_at", self.now),)
        for job in jobs:
            self._changed_jobs.setdefault(job.id, job.tasks)
            job.tasks = text
            if is_over and job.finished_at is None:
                job.finished_at = self.now
                self._revised[job.id] = self._revised.get(job.id, ()) + ended
                if job.start_after is not None:
                    self.revise(job, progress, start_after=None)

    def revise(self, job: JobRow, progress: Progress, **columns: object) -> None:
        """Change more of its row than the progress."""
        changed = tuple((column, value) for column, value in columns.items() if getattr(job, column) != value)
        for column, value in changed:
            setattr(job, column, value)
        self._revised[job.id] = self._revised.get(job.id, ()) + changed
        self.set_progress(job, progress)

    def add_run(self, run: RunRow) -> None:
        self._changed_runs[run.id] = run, None

    def touch(self, run: RunRow) -> RunRow:
        """Call before changing a run, to have it saved."""
        self._changed_runs.setdefault(run.id, (run, run.state))
        return run

    def order(self, run: RunRow) -> None:
        """Tell the run's host what is wanted of it, until it acknowledges."""
        self.touch(run)
        if run.phase not in ("gathering", "closing"):  # it has not got the run yet, or is done with it
            self._ordered[run.id] = run

    def tight_runs(self) -> list[RunRow]:
        return [run for run, _ in self._changed_runs.values() if run.phase]

    def acknowledge(self, run: RunRow) -> None:
        self._ordered.pop(run.id, None)
        self.touch(run).order_serial = run.due_at = None

    def record(self, job_id: int, kind: EventKind, detail: str = "", run: RunRow | None = None) -> None:
        self._events.append((job_id, run.id if run else None, self.now, kind, self.actor, detail))

    def record_each(self, jobs: Iterable[JobRow], kind: EventKind, detail: str = "") -> None:
        now, actor = self.now, self.actor
        self._events += [(job.id, None, now, kind, actor, detail) for job in jobs]

    def mail(self, job: JobRow, *occasions: str) -> None:
        """Send one mail, for the first of these occasions that the job asked for."""
        for occasion in occasions:
            if occasion in job.mail_when:
                self._mails.append((job.id, occasion, self.now, 0))
                return

    def flush(self) -> None:
        self._insert_jobs()  # while any row lacks its job, SQLite looks through five tables for each new one
        sql.insert("jobs_submission", SubmissionRow.__struct_fields__, self._submissions)
        sql.insert_alike("jobs_event", ("job_id", "run_id", "at", "kind", "actor", "detail"), self._events)
        sql.insert("jobs_mail", ("job_id", "occasion", "due_at", "tries"), self._mails)
        self._update_jobs()
        self._write_runs()
        topics = {wake.host(run.host) for run in self._ordered.values()}
        topics.update(map(wake.job, {*self._changed_jobs, *(event[0] for event in self._events)}))
        if topics:
            wake.on_commit(wake.JOBS, *topics)

    def _insert_jobs(self) -> None:
        jobs = (self._jobs[job_id] for job_id, stored in self._changed_jobs.items() if stored is None)
        new = [(*astuple(job), (progress := job.progress).state, progress.startable > 0) for job in jobs]
        sql.insert("jobs_job", (*JobRow.__struct_fields__, "state", "ready"), new)

    def _update_jobs(self) -> None:
        alike = defaultdict[tuple[str, str, Columns], list[int]](list)
        for job_id, stored in self._changed_jobs.items():
            if stored is not None:
                alike[stored, self._jobs[job_id].tasks, self._revised.get(job_id, ())].append(job_id)
        updates = defaultdict[tuple[str, ...], dict[tuple[object, ...], list[int]]](dict)
        for (stored, tasks, revised), ids in alike.items():
            changes = _progress_columns(stored, tasks) | dict(revised)
            updates[tuple(changes)].setdefault((*changes.values(), stored), []).extend(ids)
        for columns, by_values in updates.items():
            sql.update_alike("jobs_job", columns, "tasks", by_values)

    def _write_runs(self) -> None:
        if self._ordered:
            for run, serial in zip(self._ordered.values(), sql.advance("order", len(self._ordered)), strict=True):
                run.order_serial, run.due_at = serial, self.now + RESEND_SECONDS
        runs = self._changed_runs.values()
        sql.insert("jobs_run", RunRow.__struct_fields__, [astuple(run) for run, stored in runs if stored is None])
        changed = [(*_run_changes(run), run.id, stored) for run, stored in runs if stored]
        sql.update("jobs_run", RUN_CHANGES, ("id", "state"), changed)


def _progress_columns(stored: str, tasks: str) -> dict[str, object]:
    """Leaves out what stays the same, since SQLite rewrites the indexes of each column that an update names."""
    before, after = Progress.parse(stored), Progress.parse(tasks)
    columns: dict[str, object] = {"tasks": tasks}
    if after.state != before.state:
        columns["state"] = after.state
    if (after.startable > 0) != (before.startable > 0):
        columns["ready"] = after.startable > 0
    return columns
