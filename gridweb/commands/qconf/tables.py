"""Complexes and resource quota sets, of which one file holds many."""

from gridweb.cluster import text
from gridweb.cluster.inventory import Stored
from gridweb.cluster.kinds.hosts import COMPLEX
from gridweb.cluster.kinds.sharing import QUOTA_SET
from gridweb.commands.qconf import wording
from gridweb.commands.qconf.console import Console, Versions, names_in, values_of
from gridweb.commands.qconf.objects import TEMPLATE
from gridweb.language.errors import NotFound
from gridweb.services import configuration


def show_complexes(console: Console) -> None:
    complexes = configuration.list_objects(COMPLEX)
    data = [configuration.as_json(name, stored) for name, stored in complexes.items()]
    console.print(text.show(COMPLEX, values_of(complexes)), data)


def complexes_from_file(console: Console, path: str) -> None:
    replace_complexes(console, console.call.file(path))


def complexes_in_editor(console: Console) -> None:
    complexes = configuration.list_objects(COMPLEX)
    replace_complexes(console, *console.edit(COMPLEX, text.show(COMPLEX, values_of(complexes)), complexes))


def replace_complexes(console: Console, content: str, versions: Versions | None = None) -> None:
    outcome = configuration.replace_all(console.caller, COMPLEX, text.read(COMPLEX, content), versions)
    for difference in outcome.differences:
        console.announce(difference.action, COMPLEX, difference.name)
    if not outcome.differences:
        console.call.warn("Complex attribute configuration has not been changed")


def quota_sets(names: list[str]) -> dict[str, Stored]:
    """Those of these names that exist; without names, all."""
    every = configuration.list_objects(QUOTA_SET)
    return {name: every[name] for name in names or every if name in every}


def show_quota_sets(console: Console, *lists: str) -> None:
    found = quota_sets(names_in(*lists))
    if not found:
        raise NotFound(wording.unknown(QUOTA_SET, ""))
    console.show(QUOTA_SET, found)


def add_quota_sets_from_file(console: Console, path: str) -> None:
    add_quota_sets(console, console.call.file(path))


def add_quota_sets_in_editor(console: Console, *lists: str) -> None:
    templates = dict.fromkeys(names_in(*lists) or [TEMPLATE], QUOTA_SET.defaults())
    add_quota_sets(console, console.edit(QUOTA_SET, text.show(QUOTA_SET, templates), {})[0])


def add_quota_sets(console: Console, content: str) -> None:
    sets = text.read(QUOTA_SET, content)
    outcome = configuration.create(console.caller, QUOTA_SET, sets)
    # Grid Engine names only the first, and on standard output.
    console.call.say(wording.done(console.caller, "added", QUOTA_SET, next(iter(sets))))
    console.caution(outcome)


def quota_sets_from_file(console: Console, path: str, *lists: str) -> None:
    names, sets = names_in(*lists), text.read(QUOTA_SET, console.call.file(path))
    for name in names:
        if name not in sets:
            raise NotFound(f'resource quota set "{name}" not found in file "{path}"')
    replace_quota_sets(console, {name: sets[name] for name in names or sets}, names)


def quota_sets_in_editor(console: Console, *lists: str) -> None:
    names = names_in(*lists)
    found = quota_sets(names)
    edited, versions = console.edit(QUOTA_SET, console.folded(text.show(QUOTA_SET, values_of(found))), found)
    replace_quota_sets(console, text.read(QUOTA_SET, edited), names, versions)


def replace_quota_sets(
    console: Console, sets: dict[str, text.Given], names: list[str], versions: Versions | None = None
) -> None:
    """Without names, these sets take the place of all."""
    old = quota_sets(names)
    outcome = configuration.replace_all(console.caller, QUOTA_SET, sets, versions, among=names or None)
    staying = old.keys() & sets.keys() if names else set()
    for name in old:
        console.announce("modified" if name in staying else "removed", QUOTA_SET, name)
    for name in sets:
        if name not in staying:
            console.announce("added", QUOTA_SET, name)
    console.caution(outcome)
