"""The buttons that act on jobs."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import msgspec
from django.http import HttpResponse
from django.views.decorators.http import require_POST
from msgspec.structs import replace

from gridweb.dashboard.queries import asked
from gridweb.dashboard.responses import Visit, redirect, toast
from gridweb.jobs.progress import HoldKind
from gridweb.language.errors import Invalid
from gridweb.language.ranges import parse_ranges
from gridweb.language.spec import JobSpec
from gridweb.services import alteration, control
from gridweb.services.jobs import Id
from gridweb.services.targets import Outcome, Target

Action = Literal["hold", "release", "suspend", "resume", "reschedule", "clear", "delete"]
DONE: dict[Action, str] = {
    "hold": "Held",
    "release": "Released",
    "suspend": "Suspended",
    "resume": "Resumed",
    "reschedule": "Rescheduled",
    "clear": "Cleared the error of",
    "delete": "Deleted",
}
NAMED_REFUSALS = 3


class ActionForm(msgspec.Struct, forbid_unknown_fields=True):
    action: Action
    job: list[Id] = []
    tasks: str | None = None
    hold: HoldKind = "user_hold"
    force: bool = False


class RerunForm(msgspec.Struct, forbid_unknown_fields=True):
    key: str
    memory_name: str
    memory: str | None = None
    time: str | None = None
    failed_only: bool = False


@require_POST
def act(request: Visit) -> HttpResponse:
    form = asked(request.POST, ActionForm)
    if not form.job:
        raise Invalid("Choose some jobs first.")
    actions: dict[Action, Callable[..., list[Outcome]]] = {
        "hold": partial(control.set_holds, kinds=[form.hold]),
        "release": partial(control.set_holds, kinds=[form.hold], on=False),
        "suspend": control.set_suspended,
        "resume": partial(control.set_suspended, on=False),
        "reschedule": partial(control.reschedule, force=form.force),
        "clear": control.clear_error,
        "delete": partial(control.delete, force=form.force),
    }
    tasks = parse_ranges(form.tasks) if form.tasks else None
    return _report(form, actions[form.action](request.caller, [Target(str(job), tasks) for job in form.job]))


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


@require_POST
def rerun(request: Visit, job_id: int) -> HttpResponse:
    """The whole job or its failed tasks, perhaps with more memory or time."""
    form = asked(request.POST, RerunForm)
    more = {name: amount for name, amount in ((form.memory_name, form.memory), ("h_rt", form.time)) if amount}

    def edit(spec: JobSpec) -> JobSpec:
        return replace(spec, resources=spec.resources | more)

    copy = alteration.resubmit(request.caller, job_id, edit, form.failed_only, form.key)
    return redirect(request, f"/jobs/{copy.id}", f"Submitted job {copy.id}, a copy of job {job_id}.")
