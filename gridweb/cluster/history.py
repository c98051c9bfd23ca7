"""Reading the record of changes, and taking one back."""

from collections import defaultdict
from dataclasses import dataclass

import msgspec

from gridweb.cluster.changes import Difference
from gridweb.cluster.description import OVERRIDES, Kind
from gridweb.cluster.differences import Edit, Overtaken, undone
from gridweb.cluster.inventory import Draft
from gridweb.cluster.kinds import KINDS
from gridweb.cluster.models import Change, ChangedObject
from gridweb.language.errors import Conflict, NotFound


@dataclass(frozen=True, slots=True)
class Record:
    id: int
    time: float
    who: str
    reverts: int | None
    differences: list[Difference]


def records(limit: int, before: int | None = None, kind: Kind | None = None, name: str | None = None) -> list[Record]:
    """The newest first. With a kind, and perhaps a name, only the changes that touched such an object."""
    changes = Change.objects.order_by("-id")
    if before is not None:
        changes = changes.filter(id__lt=before)
    if kind:
        touched = ChangedObject.objects.filter(kind=kind.key, **({"name": name} if name else {}))
        changes = changes.filter(id__in=touched.values("change_id"))
    return _with_differences(list(changes[:limit]))


def record(change_id: int) -> Record:
    for found in _with_differences(list(Change.objects.filter(id=change_id))):
        return found
    raise NotFound(f"change {change_id} does not exist")


def _with_differences(changes: list[Change]) -> list[Record]:
    differences = defaultdict(list)
    rows = ChangedObject.objects.filter(change__in=changes).order_by("id")
    for change_id, kind, name, action, edits in rows.values_list("change_id", "kind", "name", "action", "edits"):
        differences[change_id].append(
            Difference(KINDS[kind], name, action, msgspec.json.decode(edits, type=list[Edit]))
        )
    return [Record(change.pk, change.time, change.who, change.reverts_id, differences[change.pk]) for change in changes]


def take_back(change: Record, draft: Draft) -> None:
    for difference in change.differences:
        kind, name = difference.kind, difference.name
        try:
            values = undone(draft.get(kind, name), difference.edits)
        except Overtaken as overtaken:
            what = " of ".join([*overtaken.args, kind.title(name)])
            raise Conflict(f"change {change.id} cannot be reverted: {what} has changed since") from None
        if values is not None:
            draft.put(kind, name, kind.overridden(values, values[OVERRIDES]) if kind.per_host else values)
        elif difference.edits:
            draft.delete(kind, name)
