"""Changing a job that has not finished, with the fields of the submit page."""

import shlex

from django.http import HttpResponse
from django.views.decorators.http import require_http_methods
from msgspec.structs import replace

from gridweb.dashboard import job_form
from gridweb.dashboard.responses import Visit, page, redirect
from gridweb.dashboard.submit import arguments, start_time
from gridweb.language.directives import spec_from_fields
from gridweb.language.option_writing import WRITERS
from gridweb.language.spec import JobSpec
from gridweb.services import alteration, jobs
from gridweb.services.targets import Target


@require_http_methods(["GET", "POST"])
def alter_page(request: Visit, job_id: int) -> HttpResponse:
    if request.method == "GET":
        job = jobs.get_job(request.caller, job_id)
        values = job_form.field_values(job.spec) | {"args": shlex.join(job.spec.args)}
        context = {"job": job.row, "values": values, "start_after": job.row.start_after}
        return page(request, "submit/alter.html", {**context, "choices": job_form.choices()})
    (outcome,) = alteration.alter(request.caller, [Target(str(job_id))], lambda spec: _edited(spec, request))
    if outcome.refusal:
        raise outcome.refusal
    return redirect(request, f"/jobs/{job_id}", f"{outcome.message.capitalize()}.")


def _edited(spec: JobSpec, request: Visit) -> JobSpec:
    """Only what the user touched changes, so that nobody else's change is undone."""
    form, edited = request.POST, request.POST.getlist("edited")
    lines = job_form.with_options_of(spec, "")
    before, after = (
        spec_from_fields({"script": text}) for text in (lines, job_form.with_edits(lines, edited, form.dict()))
    )
    changes = {field: getattr(after, field) for field in WRITERS if getattr(after, field) != getattr(before, field)}
    changes |= {
        field: read(form) for field, read in (("args", arguments), ("start_after", start_time)) if field in edited
    }
    return replace(spec, **changes)
