"""Showing execution hosts with their load, and what host groups hold."""

import socket
from collections.abc import Iterator

from gridweb.cluster import text
from gridweb.cluster.current import current
from gridweb.cluster.kinds.hosts import HOST, HOST_GROUP
from gridweb.commands.qconf.console import Console, find
from gridweb.dispatch.hosts import load_values
from gridweb.language.hostnames import host_key
from gridweb.language.values import UNITS, Complex
from gridweb.services import configuration


def show_host(console: Console, name: str) -> None:
    [(name, stored)] = find(HOST, name).items()
    load, attributes = load_values(name), current().attributes
    processors = int(load.get("num_proc", 0))
    settings = list(text.settings_of(HOST, name, stored.values).items())
    shown = ",".join(f"{key}={load_text(attributes.get(key), value)}" for key, value in load.items())
    after_complex_values = list(dict(settings)).index("complex_values") + 1
    settings[after_complex_values:after_complex_values] = zip(
        text.REPORTED, (shown or "NONE", str(processors)), strict=True
    )
    data = configuration.as_json(name, stored) | {"load_values": load, "processors": processors}
    console.print(console.folded(text.aligned(HOST, dict(settings))), data)


def load_text(attribute: Complex | None, value: float | str) -> str:
    if isinstance(value, str):
        return value
    if attribute and attribute.type == "MEMORY":
        return f"{value / UNITS['M']:f}M"
    return f"{value:f}" if attribute and attribute.type == "DOUBLE" else f"{value:.15g}"


def show_scheduler_host(console: Console) -> None:
    host = host_key(socket.gethostname())
    console.print([host], [host])


def descend(group: str, each_once: bool) -> Iterator[tuple[int, str]]:
    """The group and all in it, with their depths: its hosts first, and then its inner groups."""
    groups = configuration.list_objects(HOST_GROUP)
    [group] = find(HOST_GROUP, group)
    waiting, seen = [(0, group)], set()
    while waiting:
        depth, entry = waiting.pop()
        if each_once and entry in seen:
            continue
        seen.add(entry)
        yield depth, entry
        inside = sorted(groups[entry].values["hostlist"], key=groups.__contains__) if entry in groups else []
        waiting += [(depth + 1, inner) for inner in reversed(inside)]


def show_group_tree(console: Console, group: str) -> None:
    entries = list(descend(group, each_once=False))
    lines = ("   " * depth + entry for depth, entry in entries)
    console.print(lines, [{"name": entry, "depth": depth} for depth, entry in entries])


def show_group_hosts(console: Console, group: str) -> None:
    hosts = [entry for _, entry in descend(group, each_once=True) if not entry.startswith("@")]
    console.print([" ".join(hosts)] if hosts else [], hosts)
