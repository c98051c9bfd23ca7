"""The fields that describe a job. Each stands for a `#$` option, so the script alone holds what they say."""

import hashlib
import re
import shlex
from collections.abc import Iterable, Mapping
from contextlib import suppress

from django.http import HttpResponse, QueryDict

from gridweb.cluster.current import current
from gridweb.dashboard.responses import Context, Visit, page
from gridweb.jobs.results import printable
from gridweb.language.directives import spec_from_fields
from gridweb.language.errors import Invalid
from gridweb.language.option_writing import WRITERS, arguments_of, with_field, with_resources
from gridweb.language.spec import JobSpec, Time
from gridweb.language.typed import convert
from gridweb.language.validation import MAX_STRING
from gridweb.services.slips import new_slips

TEXT_FIELDS = (
    *("name", "project", "queues", "workdir", "stdout", "stderr", "tasks", "max_running", "priority"),
    *("after", "after_success", "after_failure", "after_tasks", "rerun", "mail_when", "mail_to"),
    *("checkpoint", "checkpoint_when", "checkpoint_interval"),
)
SWITCHES = {"merge": ["y"], "immediate": ["y"], "hold": [], "notify": []}  # the arguments when ticked
RESOURCE_FIELDS = {
    "time": ("h_rt",),
    "memory": ("mem_free", "mf"),
    "slots": ("slots", "s"),
}  # each name of the resource
OWN_FIELD = {name: field for field, names in RESOURCE_FIELDS.items() for name in names}
EXAMPLES = {"MEMORY": "4G", "TIME": "1:00:00", "BOOL": "true", "INT": "1", "RSMAP": "1", "DOUBLE": "1"}
LINE_END = re.compile(r"\r\n?")


def field_values(spec: JobSpec) -> dict[str, str]:
    values = {field: "".join(arguments_of(spec, field) or ()) for field in TEXT_FIELDS}
    values |= {field: "on" * getattr(spec, field) for field in SWITCHES}
    values |= dict.fromkeys(RESOURCE_FIELDS, "")
    values |= {OWN_FIELD[name]: str(value) for name, value in spec.resources.items() if name in OWN_FIELD}
    values["pe"], values["slots"] = arguments_of(spec, "parallel") or ("", values["slots"])
    values["resources"] = ",".join(f"{name}={value}" for name, value in spec.resources.items() if name not in OWN_FIELD)
    return values


def with_edits(script: str, edited: Iterable[str], form: Mapping[str, str]) -> str:
    """Writes these fields of the form into the script."""
    for field in dict.fromkeys(edited):
        text = form.get(field, "").strip()
        if field in TEXT_FIELDS:
            script = with_field(script, field, [text] if text else None)
        elif field in SWITCHES:
            script = with_field(script, field, SWITCHES[field] if text else None)
        elif field in ("pe", "slots"):
            pe, slots = form.get("pe", ""), form.get("slots", "").strip()
            script = with_field(script, "parallel", [pe, slots or "1"] if pe else None)
            script = with_resources(script, RESOURCE_FIELDS["slots"], f"slots={slots}" if slots and not pe else "")
        elif names := RESOURCE_FIELDS.get(field):
            script = with_resources(script, names, text and f"{names[0]}={text}")
        elif field == "resources":
            script = with_resources(script, OWN_FIELD, text, others=True)
    return script


def with_options_of(spec: JobSpec, script: str) -> str:
    """The script, with `#$` lines for whatever the job was given besides, as on qsub's command line."""
    written = directed(script)
    for field in WRITERS:
        if (arguments := arguments_of(spec, field)) != arguments_of(written, field):
            script = with_field(script, field, arguments)
    return script


def directed(script: str) -> JobSpec:
    """What the script's own lines ask for; nothing, while they have a mistake."""
    with suppress(Invalid):
        return spec_from_fields({"script": script})
    return JobSpec()


def command_text(spec: JobSpec) -> str:
    """As a shell would be given it. Of a script, the arguments alone."""
    if spec.command is None:
        return shlex.join(spec.args)
    words = [spec.command, *spec.args]
    return " ".join(words) if spec.use_shell else shlex.join(words)


def warning(request: Visit, owner: str, before: JobSpec, after: JobSpec) -> HttpResponse | None:
    """Stops a form once for the slips that it would add to a job. Sent again with the same slips, it passes."""
    slips = new_slips(owner, before, after)
    warned = hashlib.sha256(repr(slips).encode()).hexdigest()
    if not slips or request.POST.get("warned") == warned:
        return None
    return page(request, "submit/slips.html", {"slips": slips, "warned": warned})


def field_at_fault(spec_field: str | None) -> str:
    """The form's field for one that a refusal names, such as `resources.h_rt`."""
    field, _, resource = (spec_field or "").partition(".")
    return OWN_FIELD.get(resource) or {"parallel": "slots"}.get(field, field)


def choices() -> Context:
    configuration = current()
    complexes = [one for one in configuration.cluster.complexes.values() if one.requestable != "NO"]
    offered = sorted((one for one in complexes if one.name not in OWN_FIELD), key=lambda one: one.name)
    return {
        "queues": sorted(configuration.queues),
        "projects": sorted(configuration.projects),
        "pes": sorted(configuration.cluster.pes),
        "checkpoints": sorted(configuration.checkpoints),
        "resources": [
            (label, [(one.name, EXAMPLES.get(one.type, "*")) for one in offered if (one.consumable != "NO") == counted])
            for label, counted in (("Consumable", True), ("Limits and properties", False))
        ],
    }


def arguments(form: QueryDict, original: list[str]) -> list[str]:
    """Left as they were shown, they stay exact, though a browser changes line ends and shows only UTF-8."""
    text = LINE_END.sub("\n", form.get("args", ""))
    if text == LINE_END.sub("\n", printable(shlex.join(original))):
        return original
    if len(text) > MAX_STRING:
        raise Invalid(f"this field takes up to {MAX_STRING} characters of arguments", "args")
    try:
        return shlex.split(text)
    except ValueError as error:
        raise Invalid(f"in the arguments: {str(error).lower()}", "args") from None


def start_time(form: QueryDict) -> float | None:
    """The browser gives it in seconds, since only it knows the user's zone."""
    text = form.get("start_after")
    return convert(text, Time, from_text=True) if text else None
