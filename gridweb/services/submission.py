"""Submitting jobs, and asking beforehand where they could run."""

import hashlib
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec
from django.db import transaction

from gridweb import slow_lane, wake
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
from gridweb.jobs.rows import JobRow
from gridweb.language.directives import spec_from_fields
from gridweb.language.errors import Conflict, Denied, Invalid, LimitReached, Refusal
from gridweb.language.ranges import TaskSet, parse_ranges, ranges_text
from gridweb.language.spec import JobSpec
from gridweb.language.validation import checked
from gridweb.scheduler.access import admits_user
from gridweb.scheduler.types import Demand, Explanation
from gridweb.services.advance import admit
from gridweb.services.permissions import is_operator, is_role_withheld, require_deadline_user
from gridweb.services.verification import verified
from gridweb_agent.wire import encode

MAX_JOBS = 20_000  # in one request
MAX_KEY = 255


class Submitted(msgspec.Struct):
    id: int
    name: str
    tasks: str | None  # of an array: `1-10:1`
    warning: str | None = None  # with -w w: why it could never run


class Receipt(NamedTuple):
    key: str
    digest: str  # of the request as it came, since a verifier need not answer the same twice


class Prepared(NamedTuple):
    spec: JobSpec
    text: str
    demand: Demand
    tasks: TaskSet


def requested(fields: object) -> JobSpec:
    """A new job from REST or a form, over the cluster's default options."""
    return spec_from_fields(fields, current().settings.sge_request)


def requested_list(items: Iterable[object]) -> list[JobSpec]:
    """The same for several. A refusal names the item."""
    defaults, specs = current().settings.sge_request, []
    for index, fields in enumerate(items):
        try:
            specs.append(spec_from_fields(fields, defaults))
        except Refusal as refusal:
            raise refusal.in_item(index) from None
    return specs


def submit(caller: Caller, specs: Sequence[JobSpec], key: str | None = None, as_list: bool = False) -> list[Submitted]:
    """Make all of these jobs or none, with consecutive ids. A repeat with the same key makes no more.

    A refusal names the item if there are several, or if the caller sent them `as_list`.
    """
    if not 0 < len(specs) <= MAX_JOBS:
        raise Invalid(f"a request must hold 1 to {MAX_JOBS} jobs")
    check_key(key)
    configuration = current()
    _check_submitter(configuration, caller)
    receipt = Receipt(key, hashlib.sha256(encode(specs)).hexdigest()) if key else None
    ids = None
    if configuration.settings.jsv_url:
        slow_lane.enter("verifiers")
        if earlier := _repeated(caller, receipt, len(specs)):
            return earlier
        with transaction.atomic():  # the verifier is told each job's id
            ids = sql.advance("job", len(specs))
    prepared, warnings = [], []
    for index, spec in enumerate(specs):
        try:
            if ids:
                spec = verified(configuration, caller, spec, ids[index])
                configuration = current()  # it may have changed meanwhile
            prepared.append(_prepare(configuration, caller, spec))
            warnings.append(_verify(prepared[-1]))
        except Refusal as refusal:
            raise refusal.in_item(index) if as_list or len(specs) > 1 else refusal from None
    with changing(caller) as ledger:
        if earlier := _repeated(caller, receipt, len(specs)):
            return earlier
        ids = ids or sql.advance("job", len(specs))
        _store(ledger, configuration, caller, dict(zip(ids, prepared, strict=True)))
        wake.on_commit(wake.SUBMITTED)
        if receipt:
            sql.insert("jobs_receipt", ("owner", *Receipt._fields, "first_job"), [(caller.name, *receipt, ids[0])])
    return [_submitted(job_id, job.spec, warning) for job_id, job, warning in zip(ids, prepared, warnings, strict=True)]


def check_key(key: str | None) -> None:
    if key and not (len(key) <= MAX_KEY and key.isprintable()):
        raise Invalid(f"an idempotency key has up to {MAX_KEY} printable characters", "Idempotency-Key")


def preview(caller: Caller, spec: JobSpec) -> Explanation:
    """Whether this job could start now, later or never. Refuses what `submit` would, its verifier aside."""
    configuration = current()
    _check_submitter(configuration, caller)
    job = _prepare(configuration, caller, spec)
    for kind, other in predecessors.foresee(caller.name, job.spec, job.tasks):
        condition = f"it needs job {other.id} to have {dependencies.CONDITIONS[kind]}"
        return Explanation("never", f"It can never run: {condition}, and that has ended otherwise.")
    return explain_demand(job.demand)


def explain_demand(demand: Demand) -> Explanation:
    with up_to_date() as mirror:
        return mirror.scheduler.explain(demand, time.time())


def array_text(spec: JobSpec) -> str | None:
    return ranges_text(parse_ranges(spec.tasks)) if spec.tasks else None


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
    if spec.override_tickets and not is_operator(caller):
        raise Denied("job rejected: override tickets require operator privileges", "override_tickets")
    if spec.deadline is not None:
        require_deadline_user(caller)
    tasks = TaskSet.covering(parse_ranges(spec.tasks)) if spec.tasks is not None else ONLY_TASK
    if 0 < (most := configuration.settings.max_aj_tasks) < len(tasks):
        raise Invalid(f"job rejected: you tried to submit a job with more than {most} tasks", "tasks")
    demand = demand_for(configuration, caller.account, spec, is_role_withheld(caller))
    if spec.advance_reservation:
        admit(demand, spec.advance_reservation)
    return Prepared(spec, encode(spec).decode(), demand, tasks)


def _verify(job: Prepared) -> str | None:
    if job.spec.verify == "none":
        return None
    if job.spec.verify in ("poke", "verify"):
        raise Invalid(f'"{job.spec.verify}" asks a question and makes no job: use the preview', "verify")
    explanation = explain_demand(job.demand)
    if explanation.standing == "never" and job.spec.verify == "error":
        raise Invalid(f"error: no suitable queues\n{explanation.summary}", "verify")
    return explanation.summary if explanation.standing == "never" else None


def _submitted(job_id: int, spec: JobSpec, warning: str | None = None) -> Submitted:
    return Submitted(job_id, spec.name or "", array_text(spec), warning)


def _repeated(caller: Caller, receipt: Receipt | None, count: int) -> list[Submitted]:
    """The jobs that this request has made before, if any."""
    if not receipt:
        return []
    stored = 'SELECT digest, first_job FROM jobs_receipt WHERE owner = %s AND "key" = %s'
    for digest, first in sql.select(stored, [caller.name, receipt.key]):
        if digest != receipt.digest:
            raise Conflict("this idempotency key was used for a different request", "Idempotency-Key")
        made = rows.submissions(range(first, first + count))
        return [_submitted(job_id, made[job_id].read_spec()) for job_id in sorted(made)]
    return []


def _store(ledger: Ledger, configuration: Configuration, caller: Caller, jobs: dict[int, Prepared]) -> None:
    _check_room(configuration, caller, len(jobs))
    categories.store(job.demand for job in jobs.values())
    submitter = encode(caller.account).decode()
    group = caller.account.group
    department = configuration.cluster.sharing.department_of(caller.name, sorted({group, *caller.account.groups}))
    submissions, waits = [], []
    finder = predecessors.Finder(ledger, caller.name)
    for job_id, job in jobs.items():
        waits += _add(ledger, job_id, job, finder)
        submissions.append((job_id, group, department, job.spec.account, caller.host, submitter, job.text))
    ledger.add_submissions(submissions)
    dependencies.link(ledger, waits)


def _add(ledger: Ledger, job_id: int, prepared: Prepared, finder: predecessors.Finder) -> list[dependencies.Wait]:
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
    waits = [(job, other, kind) for kind in predecessors.FIELDS for other in finder.find(job, spec, kind)]
    ledger.add_job(job)
    finder.add(job)
    return waits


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
