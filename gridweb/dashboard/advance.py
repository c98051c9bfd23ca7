"""Making and deleting advance reservations."""

from typing import Any, Literal

import msgspec
from django.http import HttpResponse
from django.views.decorators.http import require_http_methods, require_POST

from gridweb.cluster.current import current
from gridweb.dashboard.queries import asked
from gridweb.dashboard.responses import Visit, page, redirect, toast
from gridweb.language.errors import Invalid
from gridweb.language.option_values import parse_resources
from gridweb.language.spec import Time
from gridweb.language.typed import convert
from gridweb.services import advance


class Form(msgspec.Struct):
    purpose: Literal["room", "maintenance"] = "room"
    name: str = ""
    start: Time | None = None
    end: Time | None = None
    users: str = ""
    hosts: str = ""
    slots: int = 1
    pe: str = ""
    queues: str = ""
    resources: str = ""


@require_http_methods(["GET", "POST"])
def reserve(request: Visit) -> HttpResponse:
    if request.method == "GET":
        cluster = current().cluster
        context = {
            "may": advance.may_reserve(request.caller),
            "pes": sorted(cluster.pes),
            "groups": cluster.host_groups,
        }
        return page(request, "sharing/reserve.html", context)
    made = advance.reserve(request.caller, _request(asked(request.POST, Form)))
    return redirect(request, f"/sharing#window-{made.id}", f"Granted advance reservation {made.id}. {made.warning}")


def _request(form: Form) -> advance.AdvanceRequest:
    fields: dict[str, Any] = {"name": form.name, "start": form.start, "end": form.end, "users": _names(form.users)}
    if form.purpose == "maintenance":
        if not _names(form.hosts):
            raise Invalid("a maintenance window needs hosts", "hosts")
        return convert(fields | {"hosts": _names(form.hosts)}, advance.AdvanceRequest)
    resources = parse_resources(form.resources) if form.resources else {}
    if form.pe:
        fields["parallel"] = {"name": form.pe, "slots": str(form.slots)}
    elif form.slots != 1:
        resources["slots"] = str(form.slots)
    return convert(fields | {"queues": _names(form.queues), "resources": resources}, advance.AdvanceRequest)


def _names(text: str) -> list[str]:
    return text.replace(",", " ").split()


@require_POST
def delete(request: Visit, id: int) -> HttpResponse:
    advance.delete(request.caller, [id])
    return toast(f"Deleted advance reservation {id}.")
