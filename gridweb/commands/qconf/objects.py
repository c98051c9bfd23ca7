"""Adding, changing, deleting, showing and listing, as most kinds have them."""

from gridweb.cluster import text
from gridweb.cluster.description import Kind
from gridweb.cluster.inventory import Stored
from gridweb.cluster.kinds.hosts import HOST
from gridweb.commands.qconf import wording
from gridweb.commands.qconf.console import Console, find, names_in, values_of
from gridweb.language.errors import Invalid, NotFound
from gridweb.services import configuration

TEMPLATE = "template"


def add_from_file(kind: Kind, console: Console, path: str) -> None:
    add(kind, console, text.read(kind, console.call.file(path)))


def add_in_editor(kind: Kind, console: Console, name: str = TEMPLATE) -> None:
    if kind is HOST and name != TEMPLATE:  # the host to copy
        template = {TEMPLATE: next(iter(find(kind, name).values())).values}
    elif name in configuration.list_objects(kind):
        raise configuration.Exists(kind, name)
    else:
        template = {name if name == TEMPLATE else kind.parse_name(name): kind.defaults()}
    edited, _ = console.edit(kind, console.folded(text.show(kind, template)), {})
    add(kind, console, text.read(kind, edited))


def add(kind: Kind, console: Console, objects: dict[str, text.Given]) -> None:
    outcome = configuration.create(console.caller, kind, objects)
    for name in objects:
        console.announce("added", kind, name)
    console.caution(outcome)


def modify_from_file(kind: Kind, console: Console, path: str) -> None:
    [(name, given)] = text.read(kind, console.call.file(path)).items()
    modify(kind, console, name, given)


def modify_in_editor(kind: Kind, console: Console, name: str) -> None:
    name, given, version = edit(kind, console, name)
    modify(kind, console, name, given, version)


def edit(kind: Kind, console: Console, name: str) -> tuple[str, text.Given, int]:
    objects = find(kind, name)
    [name] = objects
    edited, versions = console.edit(kind, console.folded(text.show(kind, values_of(objects))), objects)
    [(new_name, given)] = text.read(kind, edited, name).items()
    if new_name != name:
        raise Invalid(f'the name of {kind.title(name)} cannot be changed to "{new_name}"')
    return name, given, versions.get(name, -1)


def modify(kind: Kind, console: Console, name: str, given: text.Given, version: int | None = None) -> None:
    outcome = configuration.replace(console.caller, kind, name, given, version)
    console.announce("modified", kind, name)
    console.caution(outcome)


def delete(kind: Kind, console: Console, *lists: str) -> None:
    """Those that exist go together, or none does."""
    configuration.require_permission(console.caller, kind)
    existing = configuration.list_objects(kind)
    names = list(dict.fromkeys(map(kind.key_of, names_in(*lists))))
    for name in names:
        if name not in existing:
            console.call.fail(wording.missing(kind, name, to_delete=True))
    names = [name for name in names if name in existing]
    configuration.delete(console.caller, kind, names)
    for name in names:
        console.announce("removed", kind, name)


def show(kind: Kind, console: Console, *lists: str) -> None:
    console.show(kind, find_each(kind, console, *lists))


def find_each(kind: Kind, console: Console, *lists: str) -> dict[str, Stored]:
    objects: dict[str, Stored] = {}
    for name in names_in(*lists):
        try:
            objects |= find(kind, name)
        except NotFound as refusal:
            console.call.fail(refusal.message)
    return objects


def list_names(kind: Kind, console: Console) -> None:
    names = [name for name in configuration.list_objects(kind) if name != kind.permanent]
    if not names and not console.wants_json:
        raise NotFound(f"no {wording.WORDING[kind].none} defined")
    console.print(names, names)
