"""What must hold between configuration objects. Checking a draft also completes it."""

from collections.abc import Iterable

from gridweb.cluster.complexes import check_complexes
from gridweb.cluster.description import Field, Kind, Values, blaming
from gridweb.cluster.groups import hosts_in, resolve_groups
from gridweb.cluster.inventory import Draft
from gridweb.cluster.kinds import KINDS
from gridweb.cluster.kinds.hosts import COMPLEX, HOST, HOST_GROUP
from gridweb.cluster.kinds.people import ACCESS_LIST, MANAGER, PROJECT, USER
from gridweb.cluster.kinds.queues import QUEUE
from gridweb.cluster.kinds.settings import GLOBAL, HOST_CONFIGURATION, SCHEDULER
from gridweb.cluster.kinds.sharing import SHARE_TREE
from gridweb.cluster.resolve import resolve_attributes, seconds
from gridweb.language.configuration.share_tree import ROOT, children_of, name_of
from gridweb.language.configuration.types import Reference
from gridweb.language.errors import Conflict, Invalid


def check(draft: Draft) -> None:
    changes = draft.changes()
    kinds = {kind for kind, *_ in changes}
    removed = {(kind, name) for kind, name, _, after in changes if not after}
    if COMPLEX in kinds:
        check_complexes(draft)
    references = References(draft)
    for kind, name, _, after in changes:
        if after and kind is not COMPLEX:
            draft.put(kind, name, references.checked(kind, name, after.values))
    if removed or COMPLEX in kinds:
        references.check_all()
    _check_removals(draft, removed)
    _check_share_tree(draft, removed)
    if ACCESS_LIST in kinds:
        _check_departments(draft)
    if "global" in draft.objects[HOST_CONFIGURATION]:
        raise Conflict("configuration global already exists", "name")
    _check_subordinates(draft)
    if SCHEDULER in kinds and GLOBAL not in kinds:
        _switch_reprioritizing(draft)
    _add_execution_hosts(draft)


def in_use(kind: Kind, name: str, place: str) -> Conflict:
    return Conflict(f'denied: {kind.noun} "{name}" is still referenced in {place}')


class References:
    """Checks that what an object names exists, and that its resource values suit their complexes."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.attributes = resolve_attributes(draft.objects)
        self.earlier_attributes = resolve_attributes(draft.base)

    def check_all(self) -> None:
        for kind, objects in self.draft.objects.items():
            for name, stored in {stored.json: (name, stored) for name, stored in objects.items()}.values():
                try:
                    self.checked(kind, name, stored.values)
                except Invalid as refusal:
                    raise Conflict(f"denied: that does not suit {kind.title(name)}: {refusal.message}") from None

    def checked(self, kind: Kind, name: str, values: Values) -> Values:
        for field in kind.fields:
            groups = ((HOST_GROUP.key, where) for where in field.overrides(values) if where.startswith("@"))
            self._require(groups, kind, name, field)
            if field.type.refers_to:
                for value in field.every_value(values):
                    self._require(field.type.references(value), kind, name, field)
        return kind.mapped(values, self._checked_value)

    def _checked_value(self, field: Field, value: object) -> object:
        if field.type.refers_to != COMPLEX.key:
            return value
        with blaming(field.name):
            return field.type.checked(value, self.attributes)

    def _require(self, references: Iterable[Reference], kind: Kind, name: str, field: Field) -> None:
        for key, wanted in references:
            target = KINDS[key]
            if wanted in (self.attributes if target is COMPLEX else self.draft.objects[target]):
                continue
            if wanted in (self.earlier_attributes if target is COMPLEX else self.draft.base[target]):
                raise in_use(target, wanted, f"{field.name} of {kind.title(name)}")
            raise Invalid(f'{field.name}: {target.noun} "{wanted}" does not exist', field.name)


def _check_removals(draft: Draft, removed: set[tuple[Kind, str]]) -> None:
    for kind, name in removed:
        if name == kind.permanent:
            raise Conflict(f"denied: {kind.title(name)} may not be deleted")
        if kind is MANAGER and not draft.objects[MANAGER]:
            raise Conflict(f'may not remove user "{name}" from manager list: there would be no manager left')
        if kind is MANAGER and name == "root":
            raise Conflict('may not remove user "root" from manager list')
    if hosts := {name for kind, name in removed if kind is HOST}:
        for kind in (QUEUE, HOST_GROUP):
            for name, stored in draft.objects[kind].items():
                if named := hosts.intersection(stored.values["hostlist"]):
                    raise in_use(HOST, min(named), f"hostlist of {kind.title(name)}")


def _check_share_tree(draft: Draft, removed: set[tuple[Kind, str]]) -> None:
    nodes = draft.objects[SHARE_TREE]["share-tree"].values["nodes"]
    children = children_of(nodes)
    if missing := children.keys() - nodes.keys():
        raise Invalid(f"Unable to locate {min(missing)} in sharetree", "nodes")
    for leaf in (name_of(path) for path in nodes if path != ROOT and path not in children):
        if leaf == "default" or leaf in draft.objects[USER] or leaf in draft.objects[PROJECT]:
            continue
        for kind in (USER, PROJECT):
            if (kind, leaf) in removed:
                raise in_use(kind, leaf, "the share tree")
        advice = 'add that user or project first, or let a leaf named "default" stand for users with no entry'
        raise Invalid(f'denied: share tree contains reference to unknown user/project "{leaf}"; {advice}', "nodes")


def _check_departments(draft: Draft) -> None:
    homes: dict[str, str] = {}
    for name, stored in draft.objects[ACCESS_LIST].items():
        for member in stored.values["entries"] if "DEPT" in stored.values["type"] else ():
            if name == "defaultdepartment":
                raise Invalid('all users are assigned to the "defaultdepartment" automatically', "entries")
            if homes.setdefault(member, name) != name:
                raise Conflict(f'"{member}" cannot be in both departments "{homes[member]}" and "{name}"', "entries")


def _check_subordinates(draft: Draft) -> None:
    field = QUEUE.field("subordinate_list")
    for name, stored in draft.objects[QUEUE].items():
        if any((QUEUE.key, name) in field.type.references(value) for value in field.every_value(stored.values)):
            raise Invalid(f'Cluster queue "{name}" can\'t get subordinated by itself', field.name)
        if any(sum("(" in entry for entry in value) > 1 for value in field.every_value(stored.values)):
            raise Invalid(f"{field.name}: give all slotwise subordinates in one slots=N(...)", field.name)


def _switch_reprioritizing(draft: Draft) -> None:
    """As in Grid Engine, setting the interval is enough."""
    was, now = (each[SCHEDULER]["scheduler"].values["reprioritize_interval"] for each in (draft.base, draft.objects))
    if seconds(was) != seconds(now):
        draft.put(GLOBAL, "global", draft.objects[GLOBAL]["global"].values | {"reprioritize": seconds(now) > 0})


def _add_execution_hosts(draft: Draft) -> None:
    groups = resolve_groups(draft.objects)
    for stored in draft.objects[QUEUE].values():
        for host in sorted(hosts_in(stored.values["hostlist"], groups).difference(draft.objects[HOST])):
            draft.add(HOST, host)
