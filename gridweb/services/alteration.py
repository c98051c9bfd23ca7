"""Changing a job's specification, and submitting a copy of it."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import compress
from operator import ne
from typing import NamedTuple

from msgspec.structs import astuple, replace

from gridweb.accounts.caller import Caller
from gridweb.cluster.current import current
from gridweb.database import sql
from gridweb.jobs import categories, dependencies, predecessors, rows
from gridweb.jobs.changes import changing
from gridweb.jobs.demands import demand_for
from gridweb.jobs.ledger import Ledger
from gridweb.jobs.progress import Progress
from gridweb.jobs.rows import JobRow, SubmissionRow
from gridweb.language.errors import Conflict, Denied, Invalid, Refusal
from gridweb.language.spec import JobSpec
from gridweb.language.validation import checked
from gridweb.scheduler.types import Demand, Explanation
from gridweb.services.advance import check_terms
from gridweb.services.jobs import existing_job
from gridweb.services.permissions import (
    is_operator,
    is_role_withheld,
    may_look_inside,
    require_deadline_user,
    require_no_role_gained,
)
from gridweb.services.submission import Submitted, explain_demand, submit
from gridweb.services.targets import Chosen, Outcome, Target, choose, outcomes_of
from gridweb.services.verification import check_alteration
from gridweb_agent.wire import Account, decode, encode

Edit = Callable[[JobSpec], JobSpec]

FIXED = frozenset(
    {"script", "command", "script_name", "use_shell", "submit_env", "tasks", "hold", "immediate", "verify"}
    | {"advance_reservation", "attachment"}
)
# These decide what runs under the owner's account, so that changing them would be acting as the owner.
OWNERS_ONLY = frozenset({"args", "interpreter", "workdir", "stdin", "stdout", "stderr", "env", "mail_to"})
# Both bound the memory that large scripts and environments take.
BATCH, KEPT_CHARACTERS = 256, 32 * 2**20


class Revision(NamedTuple):
    """What an edit makes of a stored specification."""

    changed: tuple[str, ...]  # fields
    spec: JobSpec
    text: str
    demand: Demand
    category: int


def alter(caller: Caller, targets: Sequence[Target], edit: Edit, users: Collection[str] = ()) -> list[Outcome]:
    """Applies to what starts from now on; a live run keeps what it was granted. A refusal changes no job."""
    return Alteration(caller, targets, edit, users).commit()


class Alteration:
    """Works out each job's revision as it is made, while no writer waits. Whatever is stale by the commit is redone."""

    def __init__(self, caller: Caller, targets: Sequence[Target], edit: Edit, users: Collection[str] = ()) -> None:
        self._caller, self._targets, self._edit, self._users = caller, targets, edit, users
        self._configuration, self._role_withheld = current(), is_role_withheld(caller)
        self._revisions: dict[tuple[str, str, int], Revision | None] = {}  # by all of a job that they depend on
        self._room = KEPT_CHARACTERS
        self._permitted: set[tuple[str, tuple[str, ...], bool]] = set()
        with suppress(Refusal):  # the commit has the last word
            for jobs in _batches(self._choose(Ledger(time.time(), ""))):
                self._revisions_of(jobs)
                if self._room <= 0:
                    break

    def commit(self) -> list[Outcome]:
        with changing(self._caller) as ledger:
            if (configuration := current()).stamp != self._configuration.stamp:
                self._configuration, self._role_withheld = configuration, is_role_withheld(self._caller)
                self._revisions, self._permitted = {}, set()
            choices, changed = self._choose(ledger), set[int]()
            for jobs in _batches(choices):
                revised = self._revisions_of(jobs)
                self._store(ledger, revised)
                changed.update(job.id for job, _ in revised)

        def outcomes(chosen: Chosen) -> Iterator[Outcome]:
            for job in chosen.jobs:
                yield Outcome(chosen.target, "changed" if job.id in changed else "unchanged", job, chosen.tasks)

        return outcomes_of(choices, outcomes)

    def _choose(self, ledger: Ledger) -> list[Chosen | Outcome]:
        choices = list(choose(ledger, self._caller, self._targets, self._users))
        if any(isinstance(choice, Chosen) and choice.target.tasks is not None for choice in choices):
            raise Invalid("denied: the selected option works only on jobs and not on tasks", "tasks")
        return choices

    def _revisions_of(self, jobs: list[JobRow]) -> list[tuple[JobRow, Revision]]:
        """Of those that the edit changes."""
        submissions = rows.submissions([job.id for job in jobs])
        demands = categories.demands_of({job.category_id for job in jobs})
        revised = []
        for job in jobs:
            submission = submissions[job.id]
            key = submission.spec, submission.submitter, job.category_id
            if key in self._revisions:
                revision = self._revisions[key]
            else:
                revision = self._revise(job, submission, demands[job.category_id])
                if self._room > 0:
                    self._revisions[key] = revision
                    self._room -= len(submission.spec)
            if revision:
                revised.append((job, revision))
        return revised

    def _revise(self, job: JobRow, submission: SubmissionRow, stored: Demand) -> Revision | None:
        before = submission.read_spec()
        after = checked(self._edit(before))
        changed = tuple(compress(JobSpec.__struct_fields__, map(ne, astuple(before), astuple(after))))
        if not changed:
            return None
        raised = after.priority > max(before.priority, 0)
        if (job.owner, changed, raised) not in self._permitted:
            _check_changes(self._caller, job, changed, raised)
            self._permitted.add((job.owner, changed, raised))
        check_alteration(self._configuration, before, after, changed)
        withheld = self._role_withheld or stored.role_withheld
        demand = demand_for(self._configuration, _account(submission.submitter), after, withheld)
        return Revision(changed, after, encode(after).decode(), demand, categories.category_of(demand))

    def _store(self, ledger: Ledger, revised: list[tuple[JobRow, Revision]]) -> None:
        categories.store(revision.demand for job, revision in revised if revision.category != job.category_id)
        texts = [(revision.text, revision.spec.account, job.id) for job, revision in revised]
        sql.update("jobs_submission", ("spec", "account"), ("job_id",), texts)
        for job, (changed, spec, _, demand, category) in revised:
            if self._role_withheld and OWNERS_ONLY.intersection(changed):  # a run on its way would start with them
                require_no_role_gained(self._caller, job.id)
            if spec.advance_reservation and "resources" in changed:
                check_terms(demand, spec.advance_reservation)
            start_after = spec.start_after if spec.start_after and spec.start_after > ledger.now else None
            ledger.revise(
                job,
                _with_limits(job.progress, bool(start_after), spec.max_running),
                name=spec.name or "",
                mail_when=spec.mail_when,
                category_id=category,
                start_after=start_after,
            )
            ledger.record(job.id, "altered", ", ".join(changed))
            _relink(ledger, job, spec, changed)


def _batches(choices: list[Chosen | Outcome]) -> Iterator[list[JobRow]]:
    """Each job once, however often it was named."""
    jobs = list({job.id: job for choice in choices if isinstance(choice, Chosen) for job in choice.jobs}.values())
    return (jobs[start : start + BATCH] for start in range(0, len(jobs), BATCH))


@lru_cache(maxsize=16)
def _account(submitter: str) -> Account:
    return decode(submitter, Account)


@lru_cache(maxsize=16)
def _with_limits(progress: Progress, deferred: bool, max_running: int) -> Progress:
    return replace(progress, deferred=deferred, max_running=max_running)


def _relink(ledger: Ledger, job: JobRow, spec: JobSpec, changed: Collection[str]) -> None:
    for kind, field in predecessors.FIELDS.items():
        if field in changed:
            if str(job.id) in map(str, getattr(spec, field)):
                raise Invalid(f'denied: job "{job.id}" may not be its own jobnet predecessor', field)
            dependencies.relink(ledger, job, kind, predecessors.Finder(ledger, job.owner).find(job, spec, kind))


def preview(job_id: int, edit: Edit) -> Explanation:
    """Whether the job, so changed, would find room now, later or never. Holds and dependencies aside."""
    withheld, submission = existing_job(job_id).demand.role_withheld, rows.submission_of(job_id)
    return explain_demand(demand_for(current(), submission.read_submitter(), edit(submission.read_spec()), withheld))


def _check_changes(caller: Caller, job: JobRow, changed: Collection[str], raised: bool) -> None:
    for field in changed:
        if field in FIXED:
            raise Invalid(f"the {field} of a submitted job cannot be changed", field)
        if field in OWNERS_ONLY and caller.name != job.owner:
            raise Denied(f'denied: "{caller.name}" must be the owner of job {job.id} to change its {field}', field)
    if raised and not is_operator(caller):
        raise Denied(f'denied: "{caller.name}" must be operator to increase job priority', "priority")
    if "override_tickets" in changed and not is_operator(caller):
        message = f'denied: "{caller.name}" must be operator to change amount of override tickets'
        raise Denied(message, "override_tickets")
    if "deadline" in changed:
        require_deadline_user(caller)


def resubmit(
    caller: Caller, job_id: int, edit: Edit | None = None, failed_only: bool = False, key: str | None = None
) -> Submitted:
    """A new job of the caller's, like one that waits, runs or has finished; perhaps of its failed tasks alone."""
    job = existing_job(job_id)
    if not may_look_inside(caller, job.owner):
        raise Denied(f'denied: "{caller.name}" must be at least owner of job {job.id} to copy it')
    original = rows.spec_of(job.id)
    spec = replace(original, hold=False, immediate=False, override_tickets=0, attachment=None)
    if failed_only:
        ended = rows.runs_where("job_id = %s AND result != ''", job.id)
        failed = job.progress.tasks.of(run.task for run in ended if run.outcome and run.outcome.fate == "failed")
        if not failed:
            raise Conflict(f"job {job.id} has no failed task")
        spec = replace(spec, tasks=str(failed) if job.is_array else None, after_tasks=[])
    return submit(caller, [edit(spec) if edit else spec], key)[0]
