"""The directory picker of the job's fields."""

import posixpath
from contextlib import suppress

from django.http import HttpResponse
from django.views.decorators.http import require_GET

from gridweb.accounts.caller import Caller
from gridweb.dashboard.responses import Context, Visit, page
from gridweb.jobs.results import printable
from gridweb.language.errors import NotFound, Refusal
from gridweb.services.directories import Directory, list_directory

HOMES = "~", "$HOME"
TRIED_PARENTS = 12


@require_GET
def directories(request: Visit) -> HttpResponse:
    """With `workdir`, the path is a field's: it may be relative to that, and may name a file or nothing yet."""
    path, workdir = request.GET.get("path", ""), request.GET.get("workdir")
    if workdir and not path.startswith(HOMES):
        path = posixpath.join(workdir, path)
    path = path or "~"
    context: Context
    try:
        found = list_directory(request.caller, path) if workdir is None else _nearest(request.caller, path)
    except Refusal as refusal:
        context = {"path": path, "parent": posixpath.dirname(path.rstrip("/")), "problem": refusal.message}
    else:
        names = [name for name in found.directories if printable(name) == name]  # a form can send no others
        entries = [(name, posixpath.join(found.path, name)) for name in names]
        context = {"path": found.path, "parent": posixpath.dirname(found.path), "found": found, "entries": entries}
    return page(request, "submit/listing.html", context)


def _nearest(caller: Caller, path: str) -> Directory:
    for _ in range(TRIED_PARENTS):
        with suppress(NotFound):
            return list_directory(caller, path)
        path = posixpath.dirname(path.rstrip("/")) or "~"
    return list_directory(caller, "~")
