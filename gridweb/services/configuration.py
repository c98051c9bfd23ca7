"""What a caller can do with the configuration. Anyone may read it; managers change it, and operators access lists.

Each change is one transaction. With `dry_run` it meets every check and tells its differences, and nothing is saved.
A `version`, where given, must be the one that the object still has.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.db import transaction

from gridweb.accounts.address import server_host
from gridweb.accounts.caller import Caller
from gridweb.cluster import history
from gridweb.cluster.attributes import AttributeChange, How, Remark, purged
from gridweb.cluster.changes import Difference, Plan, idle_settings, new_draft, plan, save
from gridweb.cluster.current import current, current_state
from gridweb.cluster.description import Kind, Values
from gridweb.cluster.inventory import Draft, Stored
from gridweb.cluster.kinds.hosts import ADMIN_HOST, COMPLEX, HOST
from gridweb.cluster.kinds.people import ACCESS_LIST, PROJECT
from gridweb.cluster.kinds.queues import CHECKPOINT, PE, QUEUE
from gridweb.dispatch import hosts, queue_states
from gridweb.jobs.holdings import Holdings
from gridweb.language.configuration.types import HostOrGroup
from gridweb.language.errors import Conflict, Invalid, NotFound
from gridweb.services.permissions import require_manager, require_operator

Given = Mapping[str, Any]  # settings by field, each as JSON or as its qconf text


class Missing(NotFound):
    def __init__(self, kind: Kind, name: str) -> None:
        super().__init__(f"{kind.title(name)} does not exist")
        self.kind, self.name = kind, name


class Exists(Conflict):
    def __init__(self, kind: Kind, name: str) -> None:
        super().__init__(f"{kind.title(name)} already exists", "name")
        self.kind, self.name = kind, name


@dataclass(frozen=True, slots=True)
class Outcome:
    change: int | None  # None if nothing differed, or in a dry run
    differences: list[Difference]
    warnings: list[str]  # about what was set and has no effect


def list_objects(kind: Kind) -> dict[str, Stored]:
    """In the order of their names."""
    objects = current_state().inventory[kind]
    return {name: objects[name] for name in sorted(objects)}


def get_object(kind: Kind, name: str) -> Stored:
    return _existing(current_state().inventory[kind], kind, name)[1]


def as_json(name: str, stored: Stored) -> dict[str, Any]:
    return {"name": name, "version": stored.version, **stored.values}


def require_permission(caller: Caller, kind: Kind) -> None:
    (require_operator if kind is ACCESS_LIST else require_manager)(caller)


def create(caller: Caller, kind: Kind, objects: Mapping[str, Given], *, dry_run: bool = False) -> Outcome:
    """New objects by name. What is not given has its default."""

    def edit(draft: Draft) -> None:
        for text, given in objects.items():
            if (name := kind.parse_name(text)) in draft.objects[kind] or kind.single:
                raise Exists(kind, name)
            draft.put(kind, name, _loaded(kind, name, given))

    return _change(caller, [kind], edit, dry_run)


def replace(
    caller: Caller, kind: Kind, name: str, given: Given, version: int | None = None, *, dry_run: bool = False
) -> Outcome:
    """What is not given returns to its default."""
    return _modify(caller, kind, name, lambda _: kind.updated(kind.defaults(), given), version, dry_run)


def update(
    caller: Caller, kind: Kind, name: str, given: Given, version: int | None = None, *, dry_run: bool = False
) -> Outcome:
    """What is not given stays."""
    return _modify(caller, kind, name, lambda values: kind.updated(values, given), version, dry_run)


def replace_all(
    caller: Caller,
    kind: Kind,
    objects: Mapping[str, Given],
    versions: Mapping[str, int] | None = None,
    *,
    among: Collection[str] | None = None,
    dry_run: bool = False,
) -> Outcome:
    """Make these the only objects of their kind, or the only ones `among` some names. `versions` has all of them."""

    def edit(draft: Draft) -> None:
        old = {name: stored.version for name, stored in draft.base[kind].items() if among is None or name in among}
        if versions is not None and versions != old:
            raise _changed_meanwhile(kind, min(versions.items() ^ old.items())[0])
        new = {kind.parse_name(name): given for name, given in objects.items()}
        for name in sorted(old.keys() - new.keys()):
            draft.delete(kind, name)
        for name, given in new.items():
            if name in draft.base[kind] and name not in old:
                raise Exists(kind, name)
            draft.put(kind, name, _loaded(kind, name, given))

    return _change(caller, [kind], edit, dry_run)


def delete(
    caller: Caller, kind: Kind, names: Iterable[str], version: int | None = None, *, dry_run: bool = False
) -> Outcome:
    def edit(draft: Draft) -> None:
        for name in names:
            draft.delete(kind, _existing(draft.objects[kind], kind, name, version)[0])

    return _change(caller, [kind], edit, dry_run)


def change_attributes(
    caller: Caller, kind: Kind, targets: Sequence[tuple[str, str | None]], how: How, settings: Mapping[str, str]
) -> tuple[Outcome, dict[str, list[Remark]]]:
    """Set attributes or items in them, from qconf text. A target is an object and perhaps a part of it.

    The remarks are by the name of each object.
    """
    remarks: dict[str, list[Remark]] = {}

    def edit(draft: Draft) -> None:
        parts = defaultdict(list)
        for name, part in targets:
            parts[_existing(draft.objects[kind], kind, name)[0]].append(part)
        attributes = current().attributes
        for name in parts:
            change, values = AttributeChange(kind, how, attributes), draft.objects[kind][name].values
            for attribute, text in settings.items():
                values = change.apply(values, attribute, text, parts[name])
            draft.put(kind, name, values)
            remarks[name] = change.remarks

    return _change(caller, [kind], edit), remarks


def purge(caller: Caller, queue: str, where: str, attributes: Collection[str]) -> Outcome:
    """Drop what a queue says about a host or a @group in these attributes."""
    return _modify(caller, QUEUE, queue, lambda values: purged(QUEUE, values, attributes, HostOrGroup().parse(where)))


def list_changes(
    limit: int, before: int | None = None, kind: Kind | None = None, name: str | None = None
) -> list[history.Record]:
    return history.records(limit, before, kind, kind.parse_name(name) if kind and name else None)


def get_change(change_id: int) -> history.Record:
    return history.record(change_id)


def revert(caller: Caller, change_id: int, *, dry_run: bool = False) -> Outcome:
    """A new change that takes this one back. Later changes to other settings stay."""
    change = history.record(change_id)
    kinds = {difference.kind for difference in change.differences}
    return _change(caller, kinds, lambda draft: history.take_back(change, draft), dry_run, reverts=change_id)


def change_anything(caller: Caller, edit: Callable[[Draft], None], dry_run: bool) -> tuple[Outcome, Plan]:
    require_manager(caller)
    return _planned_change(caller, edit, dry_run, None)


def _loaded(kind: Kind, name: str, given: Given) -> Values:
    """A refusal names the object, since it may be one of many."""
    try:
        return kind.updated(kind.defaults(), given)
    except Invalid as refusal:
        raise Invalid(f"{kind.title(name)}: {refusal.message}", refusal.field) from None


def _existing(objects: Mapping[str, Stored], kind: Kind, text: str, version: int | None = None) -> tuple[str, Stored]:
    name = kind.key_of(text)
    if name not in objects:
        raise Missing(kind, text)
    if version is not None and version != objects[name].version:
        raise _changed_meanwhile(kind, name)
    return name, objects[name]


def _changed_meanwhile(kind: Kind, name: str) -> Conflict:
    return Conflict(f"{kind.title(name)} was changed by someone else meanwhile; nothing was saved", "version")


def _modify(
    caller: Caller,
    kind: Kind,
    name: str,
    modified: Callable[[Values], Values],
    version: int | None = None,
    dry_run: bool = False,
) -> Outcome:
    def edit(draft: Draft) -> None:
        key, stored = _existing(draft.objects[kind], kind, name, version)
        draft.put(kind, key, modified(stored.values))

    return _change(caller, [kind], edit, dry_run)


@transaction.atomic
def _change(
    caller: Caller,
    kinds: Iterable[Kind],
    edit: Callable[[Draft], None],
    dry_run: bool = False,
    reverts: int | None = None,
) -> Outcome:
    for kind in kinds:
        require_permission(caller, kind)
    return _planned_change(caller, edit, dry_run, reverts)[0]


@transaction.atomic
def _planned_change(
    caller: Caller, edit: Callable[[Draft], None], dry_run: bool, reverts: int | None
) -> tuple[Outcome, Plan]:
    before, draft = current(), new_draft()
    edit(draft)
    planned = plan(draft)
    _check_nothing_is_stranded(planned)
    change = None if dry_run else save(planned, str(caller), reverts)
    if change:
        for difference in planned.differences:
            if difference.kind is HOST and difference.action == "removed":
                hosts.forget(difference.name)
        queue_states.initialise(before, planned.configuration)
    return Outcome(change, planned.differences, idle_settings(planned)), planned


def _check_nothing_is_stranded(planned: Plan) -> None:
    risks = [each for each in planned.differences if each.action == "removed" or _changes_meaning(each)]
    held = Holdings()
    users = {QUEUE: held.running_queues, HOST: held.running_hosts, PE: held.pes, COMPLEX: held.resources}
    users |= {PROJECT: held.projects, CHECKPOINT: held.checkpoints}
    used = {kind: users[kind]() for kind in users.keys() & {each.kind for each in risks}}
    for each in risks:
        if each.name in used.get(each.kind, ()):
            what = "it cannot be deleted" if each.action == "removed" else "its type and consumable cannot change"
            raise Conflict(f"denied: {each.kind.title(each.name)} is still used by unfinished jobs, so {what}")
        if each.kind is ADMIN_HOST and each.name == server_host():
            raise Conflict(f'denied: can\'t delete master host "{each.name}" from admin host list')


def _changes_meaning(difference: Difference) -> bool:
    return difference.kind is COMPLEX and any(edit.path in (["type"], ["consumable"]) for edit in difference.edits)
