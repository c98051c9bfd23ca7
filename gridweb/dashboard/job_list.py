"""The list of jobs. All that chooses them is in the URL."""

from typing import Annotated, get_args

from django.http import HttpResponse, QueryDict
from django.utils.http import urlencode
from django.views.decorators.http import require_GET
from msgspec import Meta
from msgspec.structs import replace

from gridweb import wake
from gridweb.accounts.caller import Caller
from gridweb.cluster.current import current
from gridweb.dashboard.live import live_page
from gridweb.dashboard.queries import asked, changed
from gridweb.dashboard.responses import Context, Visit, redirect
from gridweb.jobs.progress import JobState
from gridweb.services import jobs, overview
from gridweb.services.jobs import JobFilter

EVERYONE = "*"
PAGE_SIZES = 50, 200, 500
SORTED_COLUMNS = "id", "name", "owner", "state", "finished"


class ListQuery(JobFilter):
    limit: Annotated[int, Meta(ge=1, le=PAGE_SIZES[-1])] = PAGE_SIZES[0]


@live_page("jobs/list.html", "jobs/list_live.html", wake.JOBS)
def job_list(caller: Caller, query: QueryDict) -> Context:
    wanted = asked(query, ListQuery)
    owner = caller.name if "owner" not in query else None if wanted.owner == EVERYONE else wanted.owner
    wanted = replace(wanted, owner=owner)
    found, _, stopped_at = jobs.find_jobs(replace(wanted, limit=wanted.limit + 1))
    shown = found[: wanted.limit]
    return {
        "wanted": wanted,
        "mine": owner == caller.name,
        "filtered": bool(wanted.search or wanted.state or wanted.project or wanted.name),
        "glances": overview.glances(shown),
        "stopped_at": stopped_at,
        "sorted_jobs": jobs.SORTED_JOBS if wanted.sort.removeprefix("-") != "id" else None,
        "sorting": {column: _sorting(query, wanted.sort, column) for column in SORTED_COLUMNS},
        "next": changed(query, cursor=shown[-1].id) if len(found) > len(shown) else None,
        "first": changed(query) if wanted.cursor else None,
        "thorough": changed(query, thorough=1),
        "everyone": changed(query, owner=EVERYONE),
        "sizes": [(size, changed(query, limit=size)) for size in PAGE_SIZES],
        "states": get_args(JobState),
        "projects": sorted(current().projects),
    }


def _sorting(query: QueryDict, order: str, column: str) -> dict[str, str | None]:
    direction = {column: "ascending", f"-{column}": "descending"}.get(order)
    return {"direction": direction, "link": changed(query, sort=f"-{column}" if order == column else column)}


@require_GET
def find(request: Visit) -> HttpResponse:
    """The box in the menu: an id leads to its job, and anything else to a search."""
    text = request.GET.get("q", "").strip().removeprefix("#")
    if text.isascii() and text.isdigit():
        return redirect(request, f"/jobs/{text[:19]}")
    return redirect(request, f"/jobs?{urlencode({'owner': EVERYONE, 'search': text})}")
