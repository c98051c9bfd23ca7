"""Writing a job: afresh, from a template or from an earlier job."""

import json
import shlex
from posixpath import basename
from typing import Any, NamedTuple

import msgspec
from django.http import HttpResponse, JsonResponse
from django.utils.http import urlencode
from django.views.decorators.http import require_http_methods, require_POST
from msgspec.structs import replace

from gridweb.accounts.address import address
from gridweb.accounts.caller import Caller
from gridweb.dashboard import job_form
from gridweb.dashboard.queries import asked
from gridweb.dashboard.responses import Visit, page, redirect, render
from gridweb.jobs.results import printable
from gridweb.language.directives import spec_from_fields
from gridweb.language.errors import Denied, Invalid, Refusal
from gridweb.language.option_writing import command_line
from gridweb.language.spec import JobSpec
from gridweb.services import estimates, jobs, submission, templates
from gridweb.services.jobs import Id
from gridweb.services.slips import find_slips

FIRST_SCRIPT = '#!/bin/bash\n#$ -N hello\n\necho "Hello from $(hostname), as job $JOB_ID"\n'
SCRIPT_NAME = "job.sh"


class Origin(msgspec.Struct, forbid_unknown_fields=True):
    job: Id | None = None
    template: str | None = None


class Draft(NamedTuple):
    script: str  # with the form's last edits written in
    fields: dict[str, Any]  # as the REST API would be given them
    scripted_start: float | None  # of an `-a` line, which takes the place of the field


@require_http_methods(["GET", "POST"])
def submit_page(request: Visit) -> HttpResponse:
    if request.method == "POST":
        (job,) = submission.submit(request.caller, [_spec(request)], request.POST.get("key"))
        return redirect(request, f"/jobs/{job.id}", f"Submitted job {job.id}. {job.warning or ''}")
    origin = asked(request.GET, Origin)
    spec = _as_script(_original(request.caller, origin))
    script = job_form.with_options_of(spec, spec.script or "")
    if printable(script) != script:
        raise Invalid("this script is not UTF-8 text, so editing it here would harm it; run it again unchanged")
    context = {
        "origin": origin,
        "script": script,
        "script_name": SCRIPT_NAME if spec.script_name == JobSpec().script_name else basename(spec.script_name),
        "values": job_form.field_values(job_form.directed(script)) | {"args": shlex.join(spec.args)},
        "templates": templates.list_templates(request.caller),
    }
    return page(request, "submit/page.html", {**context, "choices": job_form.choices()})


@require_POST
def check(request: Visit) -> HttpResponse:
    """While the user types: brings script and fields into agreement, and says where the job could run."""
    answer: dict[str, Any] = {}
    context: dict[str, Any] = {}
    try:
        draft = _draft(request)
        answer["script"], answer["scripted_start"] = draft.script, draft.scripted_start
        spec = submission.requested(draft.fields)
        answer["values"] = job_form.field_values(spec_from_fields(draft.fields))
        context = {"spec": spec, "slips": find_slips(request.caller, spec), **_commands(spec, draft)}
        context["carried"] = sorted(draft.fields.get("env", {}).items())
        context["why"] = why = estimates.dry_run(request.caller, spec)
        answer["again"] = why.estimate is not None and why.estimate.certainty == "pending"
    except Refusal as refusal:
        context["refusal"], answer["fault"] = refusal.message, job_form.field_at_fault(refusal.field)
    parts = {part: render(f"submit/{part}.html", context) for part in ("verdict", "commands")}
    return JsonResponse({**answer, "parts": parts})


@require_POST
def save_template(request: Visit) -> HttpResponse:
    name = request.POST.get("template_name", "").strip()
    fields = _draft(request).fields
    dropped = ' It does not keep "Not before".' if fields.pop("start_after", None) else ""
    templates.save_template(request.caller, name, spec_from_fields(fields))
    return redirect(request, f"/submit?{urlencode({'template': name})}", f'Saved the template "{name}".{dropped}')


@require_POST
def delete_template(request: Visit) -> HttpResponse:
    name = request.GET.get("template", "")
    templates.delete_template(request.caller, name)
    return redirect(request, "/submit", f'Deleted the template "{name}".')


def _original(caller: Caller, origin: Origin) -> JobSpec:
    if origin.template:
        return templates.get_template(caller, origin.template)
    if origin.job is None:
        return spec_from_fields({"script": FIRST_SCRIPT, "script_name": SCRIPT_NAME})
    job = jobs.get_job(caller, origin.job)
    if not job.is_open:
        raise Denied(f"the script of job {origin.job} is for its owner and for managers")
    return replace(job.spec, hold=False)


def _as_script(spec: JobSpec) -> JobSpec:
    if spec.command is None:
        return spec
    line = job_form.command_text(spec)
    return replace(spec, script=f"\n{line}\n", script_name=SCRIPT_NAME, command=None, args=[])


def _carried_variables(original: JobSpec, drafted: JobSpec) -> dict[str, str]:
    """Those that came from qsub's -v or -V, and not from the script, until the script's line for one is edited."""
    written = job_form.directed(original.script or "").env
    return {name: value for name, value in original.env.items() if value != written.get(name) == drafted.env.get(name)}


def _draft(request: Visit) -> Draft:
    form, original = request.POST, _original(request.caller, asked(request.GET, Origin))
    script = job_form.with_edits(form.get("script", "").replace("\r\n", "\n"), form.getlist("edited"), form.dict())
    drafted = job_form.directed(script)
    fields = {
        "script_name": form.get("script_name") or SCRIPT_NAME,
        "args": job_form.arguments(form, original.args),
        "start_after": None if drafted.start_after else job_form.start_time(form),
        "deadline": None if drafted.deadline else original.deadline,
        "env": _carried_variables(original, drafted),
        "submit_env": original.submit_env,
    }
    given = {name: value for name, value in fields.items() if value}
    return Draft(script, {"script": script} | given, drafted.start_after)


def _spec(request: Visit) -> JobSpec:
    return submission.requested(_draft(request).fields)


def _commands(spec: JobSpec, draft: Draft) -> dict[str, str]:
    options = command_line(spec) + ["-V"] * ("env" in draft.fields)
    qsub = ["qsub", *map(shlex.quote, options)]
    if start_after := draft.fields.get("start_after"):
        qsub.append(f'-a "$(date -d @{start_after:.0f} +%Y%m%d%H%M)"')
    curl = (
        f"curl {address.browser_url}/api/v1/jobs",
        '-H "Authorization: Bearer $GRIDWEB_TOKEN"',
        "-H 'Content-Type: application/json'",
        f"-d {shlex.quote(json.dumps(draft.fields))}",
    )
    return {"qsub": " ".join([*qsub, shlex.join([spec.script_name, *spec.args])]), "curl": " \\\n  ".join(curl)}
