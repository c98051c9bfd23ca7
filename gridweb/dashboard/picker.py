"""The directory picker of the job's fields."""

import posixpath

from django.http import HttpResponse
from django.views.decorators.http import require_GET

from gridweb.dashboard.responses import Context, Visit, page
from gridweb.jobs.results import printable
from gridweb.language.errors import Refusal
from gridweb.services.directories import list_directory


@require_GET
def directories(request: Visit) -> HttpResponse:
    path = request.GET.get("path") or "~"
    context: Context
    try:
        found = list_directory(request.caller, path)
    except Refusal as refusal:
        context = {"path": path, "parent": posixpath.dirname(path.rstrip("/")), "problem": refusal.message}
    else:
        names = [name for name in found.directories if printable(name) == name]  # a form can send no others
        entries = [(name, posixpath.join(found.path, name)) for name in names]
        context = {"path": found.path, "parent": posixpath.dirname(found.path), "found": found, "entries": entries}
    return page(request, "submit/listing.html", context)
