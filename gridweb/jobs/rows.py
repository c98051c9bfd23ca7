"""Typed copies of the tables' rows, and the queries that read them. A model instance costs thirty times as much."""

import json
from collections import defaultdict
from collections.abc import Collection
from functools import lru_cache
from typing import Literal

import msgspec

from gridweb.database import sql
from gridweb.jobs.categories import demand_of
from gridweb.jobs.progress import JobState, Progress
from gridweb.jobs.results import Ending, Result
from gridweb.language.spec import JobSpec
from gridweb.scheduler.types import Demand, Grant
from gridweb_agent.wire import Account, RunKey, Wanted, decode

RunState = Literal["transferring", "running", "finished"]
Phase = Literal["", "gathering", "open", "closing", "closed"]
MAX_ID = 2**63 - 1
RUN_IDS = "run"  # the counter
UNFINISHED = "finished_at IS NULL"
LIVE = "ended_at IS NULL"


class JobRow(msgspec.Struct, gc=False):
    id: int
    owner: str
    name: str
    is_array: bool
    mail_when: str
    submitted_at: float
    category_id: int
    tasks: str
    start_after: float | None = None
    finished_at: float | None = None

    @property
    def progress(self) -> Progress:
        return Progress.parse(self.tasks)

    @property
    def state(self) -> JobState:
        return self.progress.state

    @property
    def demand(self) -> Demand:
        return demand_of(self.category_id)


class SubmissionRow(msgspec.Struct, gc=False):
    job_id: int
    group: str
    department: str
    account: str
    host: str
    submitter: str
    spec: str

    def read_submitter(self) -> Account:
        return decode(self.submitter, Account)

    def read_spec(self) -> JobSpec:
        return decode(self.spec, JobSpec)


class RunRow(msgspec.Struct, gc=False):
    id: int
    job_id: int
    task: int
    attempt: int
    category_id: int
    queue: str
    host: str
    granted: str
    why: str
    dispatched_at: float
    state: RunState = "transferring"
    suspension: str = ""
    ending: Ending = ""
    order_serial: int | None = None
    due_at: float | None = None
    started_at: float | None = None
    ended_at: float | None = None
    stdout: str = ""
    stderr: str = ""
    measured: str = ""
    result: str = ""
    binding: str = ""
    phase: Phase = ""
    own_end: str = ""
    lease: float = 0
    nice: int | None = None

    @property
    def key(self) -> RunKey:
        return RunKey(self.job_id, self.task, self.attempt)

    @property
    def grant(self) -> Grant:
        return _grant(self.granted)

    @property
    def wanted(self) -> Wanted:
        return "kill" if self.ending else "suspend" if self.suspension else "run"

    @property
    def usage(self) -> dict[str, float]:
        return msgspec.json.decode(self.measured or "{}", type=dict[str, float])

    @property
    def outcome(self) -> Result | None:
        return msgspec.json.decode(self.result, type=Result) if self.result else None

    @property
    def bound_cores(self) -> str | None:
        """Its host's topology, with the cores that it is bound to in lower case."""
        return self.binding if self.binding.isalpha() else None

    def output_path(self, stream: Literal["stdout", "stderr"]) -> str | None:
        stored = self.stdout if stream == "stdout" else self.stderr
        return json.loads(stored) if stored else None

    def letters(self, progress: Progress) -> str:
        """Its state as qstat gives it, such as `t`, `r`, `dr`, `Rr` or `S`."""
        dying, held = "d" * (self.ending == "delete"), "h" * (self.task in progress.held)
        restarted = "R" * (self.task in progress.restarted)
        if self.suspension:
            return f"{dying}{restarted}{'S' if self.suspension[0] in 'CO' else self.suspension[0]}{held}"
        return f"{dying}{held}{restarted}{'t' if self.state == 'transferring' else 'r'}"


@lru_cache(maxsize=4096)
def _grant(text: str) -> Grant:
    return msgspec.json.decode(text, type=Grant)


JOBS = f"SELECT {sql.quoted(JobRow.__struct_fields__)} FROM jobs_job"
RUNS = f"SELECT {sql.quoted(RunRow.__struct_fields__)} FROM jobs_run"
SUBMISSIONS = f"SELECT {sql.quoted(SubmissionRow.__struct_fields__)} FROM jobs_submission"


def jobs_where(condition: str, *parameters: object) -> list[JobRow]:
    return [JobRow(*row) for row in sql.select(f"{JOBS} WHERE {condition}", parameters)]


def job_number(text: str) -> int | None:
    """The id that a user wrote, or None if it is a name."""
    return min(int(text[:20]), MAX_ID) if text.isascii() and text.isdigit() else None


def unfinished_named(name: str) -> list[JobRow]:
    return jobs_where(f"{UNFINISHED} AND name = %s", name) if name.isprintable() else []


def jobs_by_id(ids: Collection[int]) -> dict[int, JobRow]:
    return {row[0]: JobRow(*row) for row in sql.select_among(JOBS + " WHERE id IN ({})", ids)}


def submissions(ids: Collection[int]) -> dict[int, SubmissionRow]:
    return {row[0]: SubmissionRow(*row) for row in sql.select_among(SUBMISSIONS + " WHERE job_id IN ({})", ids)}


def submission_of(job_id: int) -> SubmissionRow:
    return submissions([job_id])[job_id]


def spec_of(job_id: int) -> JobSpec:
    return submission_of(job_id).read_spec()


def runs_where(condition: str, *parameters: object) -> list[RunRow]:
    return [RunRow(*row) for row in sql.select(f"{RUNS} WHERE {condition}", parameters)]


def runs_by_id(ids: Collection[int]) -> dict[int, RunRow]:
    return {row[0]: RunRow(*row) for row in sql.select_among(RUNS + " WHERE id IN ({})", ids)}


def runs_by_key(keys: Collection[RunKey]) -> dict[RunKey, RunRow]:
    """One statement reads the plain jobs, and one the tasks of each array."""
    alike = defaultdict[tuple[str, int, int], list[int]](list)
    for key in keys:
        if key.task == 1:
            alike["job_id IN ({}) AND task = %s", key.task, key.attempt].append(key.job)
        else:
            alike["task IN ({}) AND job_id = %s", key.job, key.attempt].append(key.task)
    found = (
        RunRow(*row)
        for (condition, *shared), values in alike.items()
        for row in sql.select_among(f"{RUNS} WHERE {condition} AND attempt = %s", values, shared)
    )
    return {run.key: run for run in found}


def live_runs(jobs: Collection[int]) -> dict[int, list[RunRow]]:
    """By job, in order of task."""
    found: dict[int, list[RunRow]] = {}
    for row in sql.select_among(f"{RUNS} INDEXED BY run_live WHERE job_id IN ({{}}) AND {LIVE} ORDER BY task", jobs):
        found.setdefault(row[1], []).append(RunRow(*row))
    return found


def last_event() -> int:
    return int(sql.select("SELECT coalesce(max(id), 0) FROM jobs_event")[0][0])


def event_batch_end(after: int, size: int) -> int:
    """The last id in the next batch of events. It leaps the gap that pruning or a restore has left."""
    ((first,),) = sql.select("SELECT min(id) FROM jobs_event WHERE id > %s", [after])
    return int(first or after + 1) + size - 1
