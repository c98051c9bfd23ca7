"""Changing a job that has not finished, with the fields of the submit page."""

import shlex

from django.http import HttpResponse
from django.views.decorators.http import require_http_methods
from msgspec.structs import replace

from gridweb.accounts.caller import Caller
from gridweb.dashboard import job_form
from gridweb.dashboard.responses import Visit, page, redirect
from gridweb.language.directives import spec_from_fields
from gridweb.language.errors import Conflict, Denied
from gridweb.language.option_writing import WRITERS
from gridweb.language.spec import JobSpec
from gridweb.services import alteration, jobs
from gridweb.services.jobs import Job
from gridweb.services.permissions import may_change_job
from gridweb.services.targets import Target


@require_http_methods(["GET", "POST"])
def alter_page(request: Visit, job_id: int) -> HttpResponse:
    job = _alterable(request.caller, job_id)
    if request.method == "GET":
        values = job_form.field_values(job.spec) | {"args": shlex.join(job.spec.args)}
        locked = () if request.caller.name == job.row.owner else alteration.OWNERS_ONLY
        context = {"job": job.row, "values": values, "locked": locked, "start_after": job.row.start_after}
        return page(request, "submit/alter.html", {**context, "choices": job_form.choices()})
    if warning := job_form.warning(request, job.row.owner, job.spec, _edited(job.spec, request)):
        return warning
    (outcome,) = alteration.alter(request.caller, [Target(str(job_id))], lambda spec: _edited(spec, request))
    if outcome.refusal:
        raise outcome.refusal
    return redirect(request, f"/jobs/{job_id}", f"{outcome.message.capitalize()}.")


def _alterable(caller: Caller, job_id: int) -> Job:
    job = jobs.get_job(caller, job_id)
    if not may_change_job(caller, job.row.owner):
        raise Denied(f"job {job_id} can be changed only by its owner and by operators")
    if job.row.finished_at is not None:
        raise Conflict(f"job {job_id} has finished, so it can no longer be changed")
    return job


def _edited(spec: JobSpec, request: Visit) -> JobSpec:
    """Only what the user touched changes, so that nobody else's change is undone."""
    form, edited = request.POST, request.POST.getlist("edited")
    lines = job_form.with_options_of(spec, "")
    before, after = (
        spec_from_fields({"script": text}) for text in (lines, job_form.with_edits(lines, edited, form.dict()))
    )
    changes = {field: getattr(after, field) for field in WRITERS if getattr(after, field) != getattr(before, field)}
    if "args" in edited:
        changes["args"] = job_form.arguments(form, spec.args)
    if "start_after" in edited:
        changes["start_after"] = job_form.start_time(form)
    return replace(spec, **changes)
