"""The buttons that act on jobs."""

from typing import NamedTuple

import msgspec
from django.http import HttpResponse
from django.views.decorators.http import require_http_methods, require_POST
from msgspec.structs import replace

from gridweb.cluster.current import current
from gridweb.dashboard import job_form
from gridweb.dashboard.queries import asked
from gridweb.dashboard.responses import Visit, page, redirect, toast
from gridweb.jobs.progress import HoldKind
from gridweb.language.errors import Invalid, Refusal
from gridweb.language.options import merge_by_name
from gridweb.language.ranges import parse_ranges
from gridweb.language.spec import JobSpec
from gridweb.services import alteration, jobs, structure, usage
from gridweb.services.actions import Action, act_on
from gridweb.services.jobs import Id, Job
from gridweb.services.targets import Outcome, Target

DONE: dict[Action, str] = {
    "hold": "Held",
    "release": "Released",
    "suspend": "Suspended",
    "resume": "Resumed",
    "reschedule": "Rescheduled",
    "clear": "Cleared the error of",
    "delete": "Deleted",
}
NAMED_REFUSALS, READ_FAILURES = 3, 100
RESOURCE = "resources."  # begins the name of a resource's field


class ActionForm(msgspec.Struct, forbid_unknown_fields=True):
    action: Action
    job: list[Id] = []
    tasks: str | None = None
    hold: HoldKind = "user_hold"
    force: bool = False


class RerunForm(msgspec.Struct, forbid_unknown_fields=True):
    key: str
    failed_only: bool = False
    warned: str = ""


class Offer(NamedTuple):
    """A resource that another run may be given more of."""

    name: str
    is_memory: bool
    asked: object
    ended_a_run: bool


@require_POST
def act(request: Visit) -> HttpResponse:
    form = asked(request.POST, ActionForm)
    if not form.job:
        raise Invalid("Choose some jobs first.")
    tasks = parse_ranges(form.tasks) if form.tasks else None
    targets = [Target(str(job), tasks) for job in form.job]
    return _report(form, act_on(request.caller, form.action, targets, holds=[form.hold], force=form.force))


def _report(form: ActionForm, outcomes: list[Outcome]) -> HttpResponse:
    refusals = [f"{outcome.message.capitalize()}." for outcome in outcomes if outcome.refusal]
    done = {outcome.target.job for outcome in outcomes if not outcome.refusal and outcome.effect != "unchanged"}
    lines = refusals[:NAMED_REFUSALS]
    if len(refusals) > NAMED_REFUSALS:
        lines.append(f"{len(refusals) - NAMED_REFUSALS} more were refused.")
    if not done:
        return toast("\n".join(lines), "danger") if lines else toast("There was nothing to change.", "warning")
    whom = f"job {min(done)}" if len(done) == 1 else f"{len(done)} jobs"
    summary = f"{DONE[form.action]} {f'tasks {form.tasks} of ' if form.tasks else ''}{whom}."
    return toast("\n".join([summary, *lines]), "warning" if lines else "success")


@require_http_methods(["GET", "POST"])
def rerun(request: Visit, job_id: int) -> HttpResponse:
    """The whole job or its failed tasks, perhaps with more memory or time."""
    job = jobs.get_job(request.caller, job_id)
    if request.method == "GET":
        return page(request, "jobs/rerun.html", {"job": job.row, "offers": _offers(job)})
    posted = request.POST.copy()
    amounts = {field: posted.pop(field)[-1].strip() for field in request.POST if field.startswith(RESOURCE)}
    form = asked(posted, RerunForm)

    def edit(spec: JobSpec) -> JobSpec:
        resources = dict(spec.resources)
        merge_by_name(resources, {field.removeprefix(RESOURCE): text for field, text in amounts.items() if text})
        return replace(spec, resources=resources)

    if warning := job_form.warning(request, request.caller.name, job.spec, edit(job.spec)):
        return warning
    try:
        copy = alteration.resubmit(request.caller, job_id, edit, form.failed_only, form.key)
    except Refusal as refusal:  # a toast would be behind the dialog
        return page(request, "submit/slips.html", {"refusal": refusal.message})
    return redirect(request, f"/jobs/{copy.id}", f"Submitted job {copy.id}, a copy of job {job_id}.")


def _offers(job: Job) -> list[Offer]:
    """The limits that ended its runs, each kind of memory that it asks for, and its time."""
    attributes = current().attributes
    requests = {attributes[name].name: value for name, value in job.spec.resources.items() if name in attributes}
    failures = structure.failed_runs(job.row, 1, READ_FAILURES)
    passed = [limit.name for run in failures if (limit := usage.overrun(run))]
    memories = {name for name, attribute in attributes.items() if attribute.type == "MEMORY"}
    memory = [name for name in (*passed, *requests) if name in memories] or ["mem_free"]
    return [
        Offer(name, name in memories, requests.get(name), name in passed)
        for name in dict.fromkeys([*passed, *memory, "h_rt"])
    ]
