"""Stores accounting records as finished jobs and runs, each once however often it is imported.

A job keeps its number. If another job has that, it gets a new one, and a receipt remembers which. A task of a
parallel job has a record of its own, so it becomes a run of its own, with an attempt below 0.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import msgspec
from msgspec.structs import astuple, replace

from gridweb.cluster.resolved import Configuration
from gridweb.database import sql
from gridweb.jobs import categories, rows
from gridweb.jobs.progress import NONE, Progress
from gridweb.jobs.results import Fate, Result
from gridweb.jobs.rows import RUN_IDS, JobRow, RunRow, SubmissionRow
from gridweb.language.accounting import NOTHING, RESCHEDULED, Record
from gridweb.language.hostnames import host_key
from gridweb.language.spec import JobSpec
from gridweb.moving.demands import Demands
from gridweb.scheduler.types import Grant, Part
from gridweb_agent.wire import Account

BATCH = 2000
JOBS = "job"  # the counter of ids
ORIGIN = "Grid Engine"  # in place of the host that it was submitted on
WHY = "Grid Engine ran it there."
SCRIPT = "# Imported from an accounting file, which holds no scripts.\nexit 1\n"
EVENT_COLUMNS = "job_id", "run_id", "at", "kind", "actor", "detail"
RECEIPT_COLUMNS = "owner", "key", "digest", "first_job"


class Identity(NamedTuple):
    """Numbers wrap around, and Grid Engine resets the time of submission when it reschedules."""

    number: int
    owner: str
    name: str
    is_array: bool
    group: str
    department: str
    account: str

    @classmethod
    def of(cls, record: Record) -> "Identity":
        booked_to = record.group, record.department, record.account
        return cls(record.job_number, record.owner, record.job_name, record.task_number > 0, *booked_to)

    @property
    def receipt(self) -> str:
        return f"imported {hashlib.sha256(msgspec.json.encode(self)).hexdigest()}"


class Tally:
    """Of one or more files."""

    def __init__(self) -> None:
        self.new = self.known = self.last_job = 0
        self.renumbered: set[Identity] = set()


def reserve_ids(last_job: int) -> int:
    """Returns the id that the next job will get."""
    return sql.advance(JOBS, max(last_job - sql.counters().get(JOBS, 0), 0)).stop


class Importer:
    """For one file. Unless `storing` it only counts; otherwise call it in a transaction, after `reserve_ids`."""

    def __init__(self, configuration: Configuration, tally: Tally, storing: bool) -> None:
        self._demands, self._tally, self._storing = Demands(configuration), tally, storing
        # By id, the earlier runs that a record has been found to be. Two equal records are two runs.
        self._matched = bytearray(sql.counters().get(RUN_IDS, 0) + 1)

    def read(self, records: Iterable[Record]) -> None:
        remaining = iter(records)
        while batch := list(islice(remaining, BATCH)):
            by_job: defaultdict[Identity, list[Record]] = defaultdict(list)
            for record in batch:
                by_job[Identity.of(record)].append(record)
            self._add(by_job)

    def _add(self, by_job: dict[Identity, list[Record]]) -> None:
        tally, numbers = self._tally, {identity.number for identity in by_job}
        holders = rows.jobs_by_id(numbers)
        taken, submissions, batch = set(holders), rows.submissions(holders), Batch()
        tally.last_job = max(tally.last_job, *numbers)
        for identity, records in by_job.items():
            job, job_id = holders.get(identity.number), identity.number
            if job and _is_own(job, submissions[job.id], records[0]):
                tally.known += len(records)
                continue
            if job_id in taken and not (job and _identity(job, submissions[job.id]) == identity):
                job, job_id = _renumbered(identity), 0
                tally.renumbered |= set() if job else {identity}
            taken.add(identity.number)
            earlier = {task: _runs_of(job, task) for task in {record.task_number or 1 for record in records}}
            runs = [run for run in map(self._run, records) if not self._is_among(run, earlier[run.task])]
            tally.new += len(runs)
            tally.known += len(records) - len(runs)
            if runs and self._storing:
                batch.add(job or batch.new_job(identity, job_id, records, runs[0]), runs, earlier)
        if self._storing:
            categories.store(self._demands.of(record) for records in by_job.values() for record in records)
            batch.write()

    def _is_among(self, run: RunRow, earlier: list[RunRow]) -> bool:
        for other in earlier:
            if other.id < len(self._matched) and not self._matched[other.id] and _facts(other) == _facts(run):
                self._matched[other.id] = True
                return True
        return False

    def _run(self, record: Record) -> RunRow:
        host, pe = host_key(record.hostname), None if record.granted_pe == NOTHING else record.granted_pe
        began = record.start_time or record.end_time or record.submission_time
        return RunRow(
            id=0,
            job_id=0,
            task=record.task_number or 1,
            attempt=-1 if record.is_pe_task else 1,
            category_id=categories.category_of(self._demands.of(record)),
            queue=record.qname,
            host=host,
            granted=_json(Grant((Part(record.qname, host, record.slots),), (), pe)),
            why=f"It is task {record.pe_taskid} of a parallel job. {WHY}" if record.is_pe_task else WHY,
            dispatched_at=began,
            state="finished",
            started_at=record.start_time or None,
            ended_at=began + record.ru_wallclock * bool(record.start_time),
            measured=_json(record.usage()),
            result=_json(_result(record)),
        )


class Batch:
    """The rows that some records come to."""

    def __init__(self) -> None:
        self._new: dict[int, JobRow] = {}
        self._grown: list[JobRow] = []
        self._submissions: list[SubmissionRow] = []
        self._receipts: list[tuple[str, str, str, int]] = []
        self._runs: list[RunRow] = []
        self._superseded: list[RunRow] = []

    def new_job(self, identity: Identity, job_id: int, records: list[Record], first: RunRow) -> JobRow:
        number, owner, name, is_array, group, department, account = identity
        spec = JobSpec(script=SCRIPT, name=name, account=account)
        if not job_id:
            job_id, spec.context = sql.advance(JOBS)[0], {"grid_engine_job": str(number)}
            self._receipts.append((owner, identity.receipt, "", job_id))
        submitted = min((each.submission_time for each in records if each.submission_time), default=first.dispatched_at)
        submitter = _json(Account(owner, -1, group, -1))
        self._submissions.append(SubmissionRow(job_id, group, department, account, ORIGIN, submitter, _json(spec)))
        job = JobRow(job_id, owner, name, is_array, "", submitted, first.category_id, Progress(NONE).text)
        return self._new.setdefault(job_id, job)

    def add(self, job: JobRow, runs: list[RunRow], earlier: dict[int, list[RunRow]]) -> None:
        """Only a task's last attempt is final."""
        succeeded = job.progress.succeeded
        for run in runs:
            attempts = earlier[run.task]
            if run.attempt < 0:
                run.attempt = min([0, *(each.attempt for each in attempts)]) - 1
            elif (last := max(attempts, key=lambda each: each.attempt, default=None)) and last.attempt > 0:
                run.attempt = last.attempt + 1
                succeeded -= self._supersede(last)
            run.job_id = job.id
            succeeded += _fate(run) == "succeeded"
            attempts.append(run)
        tasks = job.progress.tasks | NONE.of(run.task for run in runs)
        job.tasks = Progress(tasks, failed=len(tasks) - succeeded).text
        job.finished_at = max(job.finished_at or 0, *(run.ended_at or 0 for run in runs))
        self._runs += runs
        self._grown += [job] * (job.id not in self._new)

    def _supersede(self, run: RunRow) -> bool:
        """Returns whether it had counted as a success."""
        result = run.outcome
        assert result
        run.result = _json(replace(result, fate="rescheduled"))
        self._superseded += [run] * bool(run.id)
        return result.fate == "succeeded"

    def write(self) -> None:
        events: list[tuple[int, int | None, float | None, str, str, str]] = [
            (job.id, None, job.submitted_at, "pending", "", f"submitted to {ORIGIN}") for job in self._new.values()
        ]
        for run, number in zip(self._runs, sql.advance(RUN_IDS, len(self._runs)), strict=True):
            run.id = number
            events.append((run.job_id, run.id, run.dispatched_at, "transferring", "", ""))
            events.append((run.job_id, run.id, run.ended_at, "finished", "", run.outcome.reason if run.outcome else ""))
        new = [(*astuple(job), job.state, False) for job in self._new.values()]
        sql.insert("jobs_job", (*JobRow.__struct_fields__, "state", "ready"), new)
        grown = [(job.tasks, job.finished_at, job.state, job.id) for job in self._grown]
        sql.update("jobs_job", ("tasks", "finished_at", "state"), ("id",), grown)
        sql.insert("jobs_submission", SubmissionRow.__struct_fields__, list(map(astuple, self._submissions)))
        sql.insert("jobs_receipt", RECEIPT_COLUMNS, self._receipts)
        sql.insert("jobs_run", RunRow.__struct_fields__, list(map(astuple, self._runs)))
        sql.update("jobs_run", ("result",), ("id",), [(run.result, run.id) for run in self._superseded])
        sql.insert("jobs_event", EVENT_COLUMNS, events)


def _identity(job: JobRow, submission: SubmissionRow) -> Identity | None:
    booked_to = submission.group, submission.department, submission.account
    return Identity(job.id, job.owner, job.name, bool(job.is_array), *booked_to) if submission.host == ORIGIN else None


def _is_own(job: JobRow, submission: SubmissionRow, record: Record) -> bool:
    """The file is one that this cluster has written."""
    same = (job.owner, job.name, int(job.submitted_at)) == (record.owner, record.job_name, record.submission_time)
    return same and submission.host != ORIGIN


def _renumbered(identity: Identity) -> JobRow | None:
    receipt = 'id = (SELECT first_job FROM jobs_receipt WHERE owner = %s AND "key" = %s AND digest = %s)'
    return next(iter(rows.jobs_where(receipt, identity.owner, identity.receipt, "")), None)


def _runs_of(job: JobRow | None, task: int) -> list[RunRow]:
    return rows.runs_where("job_id = %s AND task = %s", job.id, task) if job else []


def _facts(run: RunRow) -> tuple[object, ...]:
    return run.queue, run.host, run.started_at, run.ended_at, run.why


def _fate(run: RunRow) -> Fate | None:
    return outcome.fate if (outcome := run.outcome) else None


def _result(record: Record) -> Result:
    fate: Fate = "failed" if record.failed or record.exit_status else "succeeded"
    if record.is_pe_task or record.failed in RESCHEDULED:
        fate = "retried" if record.is_pe_task else "rescheduled"
    reason = f"exited with status {record.exit_status}"
    if record.failed:
        reason += f", and {ORIGIN} recorded failure {record.failed}"
    return Result(fate, reason, record.failed, record.exit_status, never_ran=not record.start_time)


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
