"""The history of the configuration, and taking a change back."""

from typing import NamedTuple

import msgspec
from django.http import HttpResponse, QueryDict
from django.views.decorators.http import require_GET, require_POST

from gridweb import wake
from gridweb.accounts.caller import Caller
from gridweb.cluster.description import Kind
from gridweb.cluster.history import Record
from gridweb.cluster.kinds import KINDS
from gridweb.dashboard.admin.kinds import kind_at, may_change
from gridweb.dashboard.admin.review import Comparison, compare, review
from gridweb.dashboard.live import live_page
from gridweb.dashboard.paging import paged
from gridweb.dashboard.queries import asked, changed
from gridweb.dashboard.responses import Context, Visit, page, redirect
from gridweb.language.errors import Invalid
from gridweb.services import configuration
from gridweb.services.jobs import Id

PAGE_SIZE, OBJECTS_IN_LIST, LINES_IN_LIST, LINES_ON_PAGE = 20, 4, 6, 1000


class ChangeQuery(msgspec.Struct):
    kind: str | None = None
    name: str | None = None
    cursor: Id | None = None


class Entry(NamedTuple):
    id: int
    time: float
    who: str
    reverts: int | None
    comparison: Comparison
    may_revert: bool


@live_page("admin/changes.html", "admin/changes_live.html", wake.SETTINGS, every=60)
def change_list(caller: Caller, query: QueryDict) -> Context:
    wanted = asked(query, ChangeQuery)
    kind = kind_at(wanted.kind) if wanted.kind else None
    try:
        records = configuration.list_changes(PAGE_SIZE + 1, wanted.cursor, kind, wanted.name)
    except Invalid:  # a name that is still being typed
        records = []
    allowed = {each for each in KINDS.values() if may_change(caller, each)}
    return {
        "wanted": wanted,
        "kinds": list(KINDS.values()),
        "changes": [
            _entry(record, compare(record.differences, OBJECTS_IN_LIST, LINES_IN_LIST), _kinds(record) <= allowed)
            for record in records[:PAGE_SIZE]
        ],
        "first": changed(query) if wanted.cursor else None,
        "next": changed(query, cursor=records[PAGE_SIZE - 1].id) if len(records) > PAGE_SIZE else None,
    }


@require_GET
def change_page(request: Visit, change_id: int) -> HttpResponse:
    record = configuration.get_change(change_id)
    differences, pager = paged(record.differences, request.GET)
    allowed = all(may_change(request.caller, kind) for kind in _kinds(record))
    change = _entry(record, compare(differences, len(differences), LINES_ON_PAGE), allowed)
    return page(request, "admin/change.html", {"change": change, "pager": pager})


@require_POST
def revert(request: Visit, change_id: int) -> HttpResponse:
    confirmed = request.POST.get("step") == "confirm"
    outcome = configuration.revert(request.caller, change_id, dry_run=not confirmed)
    if confirmed:
        return redirect(request, "/changes", f"Change {change_id} is reverted.")
    context = review(outcome, f"Revert change {change_id}?", "Revert", request.path)
    return page(request, "admin/review.html", {"review": context})


def _kinds(record: Record) -> set[Kind]:
    return {difference.kind for difference in record.differences}


def _entry(record: Record, comparison: Comparison, may_revert: bool) -> Entry:
    return Entry(record.id, record.time, record.who, record.reverts, comparison, may_revert)
