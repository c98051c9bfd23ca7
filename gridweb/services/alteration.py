"""Changing a job's specification, and submitting a copy of it."""

from collections.abc import Callable, Collection, Iterator, Sequence

from msgspec.structs import replace

from gridweb.accounts.caller import Caller
from gridweb.cluster.current import current
from gridweb.database import sql
from gridweb.jobs import categories, dependencies, predecessors, rows
from gridweb.jobs.demands import demand_for
from gridweb.jobs.ledger import Ledger
from gridweb.jobs.rows import JobRow
from gridweb.language.errors import Conflict, Denied, Invalid
from gridweb.language.spec import JobSpec
from gridweb.language.validation import checked
from gridweb.scheduler.types import Explanation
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
from gridweb.services.targets import Chosen, Outcome, Target, act
from gridweb.services.verification import check_alteration
from gridweb_agent.wire import encode

Edit = Callable[[JobSpec], JobSpec]

FIXED = frozenset(
    {"script", "command", "script_name", "use_shell", "submit_env", "tasks", "hold", "immediate", "verify"}
    | {"advance_reservation", "attachment"}
)
# These decide what runs under the owner's account, so that changing them would be acting as the owner.
OWNERS_ONLY = frozenset({"args", "interpreter", "workdir", "stdin", "stdout", "stderr", "env", "mail_to"})


def alter(caller: Caller, targets: Sequence[Target], edit: Edit, users: Collection[str] = ()) -> list[Outcome]:
    """Applies to what starts from now on; a live run keeps what it was granted. A refusal changes no job."""

    def action(ledger: Ledger, chosen: Chosen) -> Iterator[Outcome]:
        if chosen.target.tasks is not None:
            raise Invalid("denied: the selected option works only on jobs and not on tasks", "tasks")
        yield chosen.outcome("changed" if _alter(ledger, caller, chosen.job, edit) else "unchanged")

    return act(caller, targets, users, action)


def preview(job_id: int, edit: Edit) -> Explanation:
    """Whether the job, so changed, would find room now, later or never. Holds and dependencies aside."""
    withheld, submission = existing_job(job_id).demand.role_withheld, rows.submission_of(job_id)
    return explain_demand(demand_for(current(), submission.read_submitter(), edit(submission.read_spec()), withheld))


def _alter(ledger: Ledger, caller: Caller, job: JobRow, edit: Edit) -> bool:
    submission = rows.submission_of(job.id)
    before = submission.read_spec()
    after = checked(edit(before))
    changed = [field for field in JobSpec.__struct_fields__ if getattr(before, field) != getattr(after, field)]
    if not changed:
        return False
    _check_changes(caller, job, changed, raised=after.priority > max(before.priority, 0))
    check_alteration(before, after, changed)
    demand = demand_for(
        current(), submission.read_submitter(), after, is_role_withheld(caller) or job.demand.role_withheld
    )
    if after.advance_reservation and "resources" in changed:
        check_terms(demand, after.advance_reservation)
    categories.store([demand])
    job.name, job.mail_when, job.category_id = after.name or "", after.mail_when, categories.category_of(demand)
    job.start_after = after.start_after if after.start_after and after.start_after > ledger.now else None
    ledger.revise(job, replace(job.progress, deferred=bool(job.start_after), max_running=after.max_running))
    sql.update("jobs_submission", ("spec", "account"), ("job_id",), [(encode(after).decode(), after.account, job.id)])
    ledger.record(job.id, "altered", ", ".join(changed))
    for kind, field in predecessors.FIELDS.items():
        if field in changed:
            if str(job.id) in map(str, getattr(after, field)):
                raise Invalid(f'denied: job "{job.id}" may not be its own jobnet predecessor', field)
            dependencies.relink(ledger, job, kind, predecessors.Finder(ledger, job.owner).find(job, after, kind))
    return True


def _check_changes(caller: Caller, job: JobRow, changed: list[str], raised: bool) -> None:
    for field in changed:
        if field in FIXED:
            raise Invalid(f"the {field} of a submitted job cannot be changed", field)
        if field in OWNERS_ONLY and caller.name != job.owner:
            raise Denied(f'denied: "{caller.name}" must be the owner of job {job.id} to change its {field}', field)
    if OWNERS_ONLY.intersection(changed):  # a run that is on its way would start with the change
        require_no_role_gained(caller, job.id)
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
