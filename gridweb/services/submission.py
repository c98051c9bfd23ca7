"""Submitting jobs, and asking beforehand where they could run."""

import hashlib
import time
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from gridweb.accounts.caller import Caller
from gridweb.cluster.current import current
from gridweb.cluster.resolved import Configuration
from gridweb.database import sql
from gridweb.dispatch.mirror import up_to_date
from gridweb.jobs import categories, dependencies, predecessors, rows
from gridweb.jobs.changes import changing
from gridweb.jobs.demands import demand_for
from gridweb.jobs.ledger import Ledger
from gridweb.jobs.progress import NONE, ONLY_TASK, Progress
from gridweb.jobs.rows import JobRow, SubmissionRow
from gridweb.language.errors import Conflict, Denied, Invalid, LimitReached, Refusal
from gridweb.language.ranges import TaskSet, parse_ranges
from gridweb.language.spec import JobSpec
from gridweb.language.validation import checked
from gridweb.scheduler.access import admits_user
from gridweb.scheduler.types import Demand, Explanation
from gridweb.services.permissions import is_operator
from gridweb_agent.wire import encode

MAX_JOBS = 20_000  # in one request
MAX_KEY = 255


class Submitted(msgspec.Struct):
    id: int
    name: str
    tasks: str | None  # of an array: `1-10:1`
    warning: str | None = None  # with -w w: why it could never run


class Prepared(NamedTuple):
    spec: JobSpec
    text: str
    demand: Demand
    tasks: TaskSet


def submit(caller: Caller, specs: Sequence[JobSpec], key: str | None = None) -> list[Submitted]:
    """Make all of these jobs or none, with consecutive ids. A repeat with the same key makes no more."""
    if not 0 < len(specs) <= MAX_JOBS:
        raise Invalid(f"a request must hold 1 to {MAX_JOBS} jobs")
    if key and not (len(key) <= MAX_KEY and key.isprintable()):
        raise Invalid(f"an idempotency key has up to {MAX_KEY} printable characters", "Idempotency-Key")
    configuration = current()
    _check_submitter(configuration, caller)
    prepared, warnings = [], []
    for index, spec in enumerate(specs):
        try:
            prepared.append(_prepare(configuration, caller, spec))
            warnings.append(_verify(prepared[-1]))
        except Refusal as refusal:
            raise refusal.in_item(index) if len(specs) > 1 else refusal from None
    with changing(caller) as ledger:
        first = _store_once(ledger, configuration, caller, prepared, key)
    return [
        Submitted(first + index, job.spec.name or "", array_text(job.spec), warning)
        for index, (job, warning) in enumerate(zip(prepared, warnings, strict=True))
    ]


def preview(caller: Caller, spec: JobSpec) -> Explanation:
    """Whether this job could start now, later or never. Refuses what `submit` would refuse."""
    configuration = current()
    _check_submitter(configuration, caller)
    return explain_demand(_prepare(configuration, caller, spec).demand)


def explain_demand(demand: Demand) -> Explanation:
    with up_to_date() as mirror:
        return mirror.scheduler.explain(demand, time.time())


def array_text(spec: JobSpec) -> str | None:
    ranges = parse_ranges(spec.tasks) if spec.tasks else ()
    return ",".join(f"{piece.start}-{piece.stop - 1}:{piece.step}" for piece in ranges) or None


def _check_submitter(configuration: Configuration, caller: Caller) -> None:
    settings, account = configuration.settings, caller.account
    for kind, number, lowest in ("user", account.uid, settings.min_uid), ("group", account.gid, settings.min_gid):
        if number < lowest:
            minimum = f"minimum {kind} id {lowest} of cluster configuration"
            raise Denied(f"job rejected: your {kind} id {number} is lower than {minimum}")
    if not admits_user(configuration.cluster, settings.access, account.name, (account.group, *account.groups)):
        raise Denied(f'job rejected: user "{account.name}" (group "{account.group}") lacks permission to run jobs')
    if settings.enforce_user and account.name not in configuration.default_projects:
        raise Denied(f'job rejected: the user "{account.name}" does not exist')


def _prepare(configuration: Configuration, caller: Caller, given: JobSpec) -> Prepared:
    spec = checked(given)
    if spec.priority > 0 and not is_operator(caller):
        raise Denied("job rejected: positive submission priority requires operator privileges", "priority")
    tasks = TaskSet.covering(parse_ranges(spec.tasks)) if spec.tasks is not None else ONLY_TASK
    if 0 < (most := configuration.settings.max_aj_tasks) < len(tasks):
        raise Invalid(f"job rejected: you tried to submit a job with more than {most} tasks", "tasks")
    return Prepared(spec, encode(spec).decode(), demand_for(configuration, caller.account, spec), tasks)


def _verify(job: Prepared) -> str | None:
    if job.spec.verify == "none":
        return None
    if job.spec.verify in ("poke", "verify"):
        raise Invalid(f'"{job.spec.verify}" asks a question and makes no job: use the preview', "verify")
    explanation = explain_demand(job.demand)
    if explanation.standing == "never" and job.spec.verify == "error":
        raise Invalid(f"error: no suitable queues\n{explanation.summary}", "verify")
    return explanation.summary if explanation.standing == "never" else None


def _store_once(
    ledger: Ledger, configuration: Configuration, caller: Caller, jobs: list[Prepared], key: str | None
) -> int:
    """Returns the first job's id."""
    if not key:
        return _store(ledger, configuration, caller, jobs)
    digest = hashlib.sha256("".join(job.text for job in jobs).encode()).hexdigest()
    receipt = 'SELECT digest, first_job FROM jobs_receipt WHERE owner = %s AND "key" = %s'
    for earlier, first in sql.select(receipt, [caller.name, key]):
        if earlier != digest:
            raise Conflict("this idempotency key was used for a different request", "Idempotency-Key")
        return int(first)
    first = _store(ledger, configuration, caller, jobs)
    sql.insert("jobs_receipt", ("owner", "key", "digest", "first_job"), [(caller.name, key, digest, first)])
    return first


def _store(ledger: Ledger, configuration: Configuration, caller: Caller, jobs: list[Prepared]) -> int:
    _check_room(configuration, caller, len(jobs))
    categories.store(job.demand for job in jobs)
    ids, submitter = sql.advance("job", len(jobs)), encode(caller.account).decode()
    group, department = caller.account.group, _department(configuration, caller)
    submissions = []
    added: dict[str, list[JobRow]] = {}
    for job_id, job in zip(ids, jobs, strict=True):
        _add(ledger, job_id, job, added)
        submissions.append((job_id, group, department, job.spec.account, caller.host, submitter, job.text))
    sql.insert("jobs_submission", SubmissionRow.__struct_fields__, submissions)
    return ids[0]


def _add(ledger: Ledger, job_id: int, prepared: Prepared, added: dict[str, list[JobRow]]) -> None:
    spec, _, demand, tasks = prepared
    start_after = spec.start_after if spec.start_after and spec.start_after > ledger.now else None
    progress = Progress(
        tasks, tasks, user_hold=tasks if spec.hold else NONE, deferred=bool(start_after), max_running=spec.max_running
    )
    category, is_array = categories.category_of(demand), spec.tasks is not None
    job = JobRow(
        job_id,
        demand.owner,
        spec.name or "",
        is_array,
        spec.mail_when,
        ledger.now,
        category,
        progress.text,
        start_after,
    )
    ledger.record(job_id, "pending", "submitted with a hold" if spec.hold else "submitted")
    waits = [
        (other, kind) for kind in predecessors.FIELDS for other in predecessors.find(ledger, job, spec, kind, added)
    ]
    ledger.add_job(job)
    added.setdefault(job.name, []).append(job)
    if waits:
        dependencies.link(ledger, job, waits)


def _check_room(configuration: Configuration, caller: Caller, more: int) -> None:
    settings, count = configuration.settings, f"SELECT count(*) FROM jobs_job WHERE {rows.UNFINISHED}"
    if settings.max_jobs and sql.select(count)[0][0] + more > settings.max_jobs:
        raise LimitReached(f"job rejected: only {settings.max_jobs} jobs are allowed per cluster")
    if settings.max_u_jobs:
        ((own,),) = sql.select(f"{count} AND +owner = %s", [caller.name])
        if own + more > settings.max_u_jobs:
            raise LimitReached(
                f"job rejected: only {settings.max_u_jobs} jobs are allowed per user (current job count: {own})"
            )


def _department(configuration: Configuration, caller: Caller) -> str:
    account = caller.account
    entries = account.name, *(f"@{group}" for group in (account.group, *account.groups))
    return next(
        (configuration.departments[entry] for entry in entries if entry in configuration.departments),
        "defaultdepartment",
    )
