"""The kinds of configuration, the objects of each, and deleting one."""

from collections.abc import Collection

import msgspec
from django.http import HttpResponse
from django.views.decorators.http import require_GET, require_POST

from gridweb.cluster.description import Field, Kind, Values
from gridweb.cluster.kinds import KINDS
from gridweb.dashboard.admin.kinds import kind_at, may_change, url_of
from gridweb.dashboard.admin.review import review
from gridweb.dashboard.paging import paged
from gridweb.dashboard.queries import asked
from gridweb.dashboard.responses import Visit, page, redirect
from gridweb.services import configuration
from gridweb.services.jobs import Id

ALL_COLUMNS, CHOSEN_COLUMNS = 7, 5


class Removal(msgspec.Struct):
    version: Id
    step: str = "review"


@require_GET
def kind_list(request: Visit) -> HttpResponse:
    kinds = [(kind, len(configuration.list_objects(kind))) for kind in KINDS.values()]
    groups = {
        "Settings": [each for each in kinds if each[0].effective and each[0].single],
        "Objects": [each for each in kinds if each[0].effective and not each[0].single],
        "Kept, with no effect": [each for each in kinds if not each[0].effective],
    }
    return page(request, "admin/kinds.html", {"groups": groups.items()})


@require_GET
def object_list(request: Visit, key: str) -> HttpResponse:
    kind = kind_at(key)
    if kind.single and kind.permanent:
        return redirect(request, url_of(kind, kind.permanent))
    objects, search = configuration.list_objects(kind), request.GET.get("search", "").strip().lower()
    names, pager = paged(
        [name for name, stored in objects.items() if _mentions(name, stored.values, search)], request.GET
    )
    shown = {name: objects[name].values for name in names}
    columns = _columns(kind, shown.values())
    rows = [
        (name, url_of(kind, name), [field.show(values) if field.name in values else "" for field in columns])
        for name, values in shown.items()
    ]
    context = {"kind": kind, "columns": columns, "rows": rows, "pager": pager, "any_object": bool(objects)}
    return page(request, "admin/objects.html", context | {"may_change": may_change(request.caller, kind)})


def _mentions(name: str, values: Values, search: str) -> bool:
    return search in name.lower() or search in str(list(values.values())).lower()


def _columns(kind: Kind, objects: Collection[Values]) -> list[Field]:
    """Of many fields, those that these objects have set most often."""
    if len(kind.fields) <= ALL_COLUMNS:
        return list(kind.fields)

    def times_set(field: Field) -> int:
        return sum(any(value != field.initial for value in field.every_value(values)) for values in objects)

    chosen = sorted(filter(times_set, kind.fields), key=times_set, reverse=True)[:CHOSEN_COLUMNS]
    return [field for field in kind.fields if field in chosen]


@require_POST
def delete(request: Visit, key: str, name: str) -> HttpResponse:
    kind, wanted = kind_at(key), asked(request.POST, Removal)
    outcome = configuration.delete(request.caller, kind, [name], wanted.version, dry_run=wanted.step != "confirm")
    if outcome.change:
        return redirect(request, f"/config/{key}", f"Deleted {kind.title(name)}.")
    context = review(outcome, f"Delete {kind.title(name)}?", "Delete", f"{url_of(kind, name)}/delete")
    return page(request, "admin/review.html", {"review": context})
