"""The global, per-host and scheduler configurations. A configuration's file is named after its host."""

from pathlib import PurePosixPath

from gridweb.cluster import text
from gridweb.cluster.description import Kind
from gridweb.cluster.kinds.settings import GLOBAL, HOST_CONFIGURATION, SCHEDULER
from gridweb.commands.qconf import objects
from gridweb.commands.qconf.console import Console, names_in
from gridweb.language.hostnames import host_key
from gridweb.services import configuration


def kind_of(host: str) -> Kind:
    return GLOBAL if host == "global" else HOST_CONFIGURATION


def hosts_in(*lists: str) -> list[str]:
    return [host_key(name) for name in names_in(*lists)] or ["global"]


def read_file(console: Console, path: str) -> tuple[Kind, str, text.Given]:
    content = console.call.file(path)
    host = HOST_CONFIGURATION.parse_name(PurePosixPath(path).name)
    return kind_of(host), host, text.read(kind_of(host), content, host)[host]


def add_from_files(console: Console, *lists: str) -> None:
    for path in (path for paths in lists for path in paths.split(",")):
        kind, host, given = read_file(console, path)
        objects.add(kind, console, {host: given})


def modify_from_files(console: Console, *lists: str) -> None:
    for path in (path for paths in lists for path in paths.split(",")):
        kind, host, given = read_file(console, path)
        objects.modify(kind, console, host, given)


def add_in_editor(console: Console, *lists: str) -> None:
    for host in hosts_in(*lists):
        kind = kind_of(host)
        if host in configuration.list_objects(kind):
            raise configuration.Exists(kind, host)
        edited, _ = console.edit(kind, text.show(kind, {host: {}}), {})
        objects.add(kind, console, text.read(kind, edited, host))


def modify_in_editor(console: Console, *lists: str) -> None:
    for host in hosts_in(*lists):
        if host in configuration.list_objects(kind_of(host)):
            objects.modify_in_editor(kind_of(host), console, host)
        else:
            add_in_editor(console, host)


def delete(console: Console, *lists: str) -> None:
    hosts = hosts_in(*lists)
    objects.delete(GLOBAL if "global" in hosts else HOST_CONFIGURATION, console, *hosts)


def show(console: Console, *lists: str) -> None:
    found = {
        name: stored
        for host in hosts_in(*lists)
        for name, stored in objects.find_each(kind_of(host), console, host).items()
    }
    console.show(GLOBAL, found)


def show_scheduler(console: Console) -> None:
    console.show(SCHEDULER, configuration.list_objects(SCHEDULER))


def scheduler_from_file(console: Console, path: str) -> None:
    [(name, given)] = text.read(SCHEDULER, console.call.file(path), SCHEDULER.key).items()
    change_scheduler(console, name, given)


def scheduler_in_editor(console: Console) -> None:
    change_scheduler(console, *objects.edit(SCHEDULER, console, SCHEDULER.key))


def change_scheduler(console: Console, name: str, given: text.Given, version: int | None = None) -> None:
    outcome = configuration.replace(console.caller, SCHEDULER, name, given, version)
    console.call.warn("changed scheduler configuration")
    console.caution(outcome)
