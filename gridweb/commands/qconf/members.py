"""Lists of bare names: managers, operators, administrative and submit hosts, and the members of access lists."""

from gridweb.cluster import text
from gridweb.cluster.description import Kind
from gridweb.cluster.kinds.hosts import ADMIN_HOST, SUBMIT_HOST
from gridweb.cluster.kinds.people import ACCESS_LIST
from gridweb.commands.qconf import objects, wording
from gridweb.commands.qconf.console import Console, names_in
from gridweb.services import configuration


def add_names(kind: Kind, console: Console, *lists: str) -> None:
    configuration.require_permission(console.caller, kind)
    is_host = kind in (ADMIN_HOST, SUBMIT_HOST)
    existing = configuration.list_objects(kind)
    names = dict.fromkeys(map(kind.parse_name, names_in(*lists)))
    configuration.create(console.caller, kind, {name: {} for name in names if name not in existing})
    for name in names:
        if name in existing:  # set-up scripts add a host each time it boots, and count on that to succeed
            (console.call.warn if is_host else console.call.fail)(wording.exists(kind, name))
        elif is_host:
            console.call.warn(f"{name} added to {kind.noun} list")
        else:
            console.announce("added", kind, name)


def add_to_access_lists(console: Console, users: str, *lists: str) -> None:
    configuration.require_permission(console.caller, ACCESS_LIST)
    existing, members = configuration.list_objects(ACCESS_LIST), names_in(users)
    for name in names_in(*lists):
        if name in existing:
            entries = existing[name].values["entries"]
            configuration.update(console.caller, ACCESS_LIST, name, {"entries": entries + members})
        else:
            entries = []
            configuration.create(console.caller, ACCESS_LIST, {name: {"entries": members}})
        present = set(entries)
        for member in members:
            if member in present:
                console.call.fail(f'"{member}" is already in access list "{name}"')
            else:
                console.call.warn(f'added "{member}" to access list "{name}"')


def delete_from_access_lists(console: Console, users: str, *lists: str) -> None:
    configuration.require_permission(console.caller, ACCESS_LIST)
    existing, members = configuration.list_objects(ACCESS_LIST), dict.fromkeys(names_in(users))
    for name in names_in(*lists):
        if name not in existing:
            console.call.fail(f'access list "{name}" doesn\'t exist')
            continue
        entries = dict.fromkeys(existing[name].values["entries"])
        rest = [entry for entry in entries if entry not in members]
        configuration.update(console.caller, ACCESS_LIST, name, {"entries": rest})
        for member in members:
            if member in entries:
                console.call.warn(f'deleted user "{member}" from access list "{name}"')
            else:
                console.call.fail(f'user "{member}" is not in access list "{name}"')


def edit_access_lists(console: Console, *lists: str) -> None:
    """A list that is not there yet is made."""
    for name in names_in(*lists):
        if name in configuration.list_objects(ACCESS_LIST):
            objects.modify_in_editor(ACCESS_LIST, console, name)
        else:
            template = {ACCESS_LIST.parse_name(name): ACCESS_LIST.updated(ACCESS_LIST.defaults(), {"type": "ACL DEPT"})}
            edited, _ = console.edit(ACCESS_LIST, text.show(ACCESS_LIST, template), {})
            objects.add(ACCESS_LIST, console, text.read(ACCESS_LIST, edited))
