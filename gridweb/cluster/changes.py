"""The one way in which the configuration changes: a draft is checked, recorded and written."""

import secrets
import time
from collections import defaultdict
from dataclasses import dataclass

import msgspec
from msgspec import UNSET

from gridweb import wake
from gridweb.cluster.checks import check
from gridweb.cluster.current import State, current_state, remember
from gridweb.cluster.description import Kind
from gridweb.cluster.differences import Edit, differences
from gridweb.cluster.inventory import Draft
from gridweb.cluster.models import Change, ChangedObject, Stamp
from gridweb.cluster.resolve import resolve
from gridweb.cluster.resolved import Configuration

BATCH = 500


@dataclass(frozen=True, slots=True)
class Difference:
    kind: Kind
    name: str
    action: str  # added, modified or removed
    edits: list[Edit]


@dataclass(frozen=True, slots=True)
class Plan:
    """A draft that has passed every check, and what would come of it."""

    draft: Draft
    differences: list[Difference]
    configuration: Configuration


def new_draft() -> Draft:
    return Draft(current_state().inventory)


def plan(draft: Draft) -> Plan:
    if not draft.changes():
        return Plan(draft, [], current_state().configuration)
    check(draft)
    found = [
        Difference(
            kind,
            name,
            "modified" if before and after else "added" if after else "removed",
            list(differences(before.values if before else UNSET, after.values if after else UNSET)),
        )
        for kind, name, before, after in draft.changes()
    ]
    return Plan(draft, found, resolve(draft.objects, secrets.token_hex(16)))


def idle_settings(planned: Plan) -> list[str]:
    """A warning for each thing that was just set, has no effect, and would be counted on."""
    warnings = []
    for kind, _, before, after in planned.draft.changes():
        if after and not kind.effective and kind.fields and after.values != kind.defaults():
            warnings.append(f"a {kind.noun} is stored, but has no effect")
        for field in kind.fields if after else ():
            now = field.every_value(after.values) if after and field.misleading else []
            was = field.every_value(before.values) if before and now else []
            if now != was and any(value != field.initial for value in now):
                warnings.append(f"{field.name} of a {kind.noun} is stored, but has no effect")
    return list(dict.fromkeys(warnings))


def save(planned: Plan, who: str, reverts: int | None = None) -> int | None:
    """In the transaction in which the draft was begun. The id of the change, or None if nothing differs."""
    if not planned.differences:
        return None
    before = current_state()
    change = Change.objects.create(time=time.time(), who=who, reverts_id=reverts)
    names = defaultdict(list)
    records = []
    for each in planned.differences:
        names[each.kind].append(each.name)
        edits = msgspec.json.encode(each.edits).decode()
        records.append(
            ChangedObject(change=change, kind=each.kind.key, name=each.name, action=each.action, edits=edits)
        )
    ChangedObject.objects.bulk_create(records)
    for kind in names:
        write(planned.draft, kind, names[kind], change.pk)
    Stamp(pk=1, value=planned.configuration.stamp).save()
    remember(State(planned.draft.objects, planned.configuration), beside=before)
    wake.on_commit(wake.CYCLE, wake.CLUSTER, wake.SETTINGS)
    if planned.configuration.host_settings != before.configuration.host_settings:
        wake.on_commit(wake.HOST_SETTINGS)
    return change.pk


def write(draft: Draft, kind: Kind, names: list[str], version: int) -> None:
    objects, table = draft.objects[kind], kind.model._default_manager
    for start in range(0, len(names), BATCH):
        table.filter(name__in=names[start : start + BATCH]).delete()
    kept = [name for name in names if name in objects]
    objects.update({name: objects[name]._replace(version=version) for name in kept})
    table.bulk_create(kind.model(name=name, version=version, settings=objects[name].json) for name in kept)
