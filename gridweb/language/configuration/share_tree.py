"""The share tree. It is stored as shares by path, `/` for the root; its file numbers the nodes instead."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from gridweb.language.configuration.files import logical_lines
from gridweb.language.configuration.lists import items
from gridweb.language.configuration.types import USER, Type
from gridweb.language.errors import Invalid

ROOT = "/"
MAX_DEPTH = 100
NODE_KEYS = ("id", "name", "type", "shares", "childnodes")


class NodePath(Type):
    def parse(self, text: str) -> str:
        names = [USER.parse(name) for name in text.split("/") if name]
        if len(names) > MAX_DEPTH:
            raise Invalid(f"the share tree may be at most {MAX_DEPTH} nodes deep")
        return ROOT + "/".join(names)


def parent_of(path: str) -> str:
    return path.rpartition("/")[0] or ROOT


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def children_of(paths: Iterable[str]) -> Mapping[str, list[str]]:
    children = defaultdict(list)
    for path in paths:
        if path != ROOT:
            children[parent_of(path)].append(path)
    return children


def descend(path: str, children: Mapping[str, list[str]]) -> Iterator[str]:
    """This node, then each branch below it in turn."""
    yield path
    for child in children.get(path, ()):
        yield from descend(child, children)


def show_tree(tree: Mapping[str, Any]) -> Iterator[str]:
    children = children_of(tree["nodes"])
    ids = {path: str(number) for number, path in enumerate(descend(ROOT, children))}
    projects = set(tree["project_nodes"])
    for path, number in ids.items():
        below = ",".join(ids[child] for child in children.get(path, ())) or "NONE"
        values = number, name_of(path) or tree["root"], int(path in projects), tree["nodes"][path], below
        yield from (f"{key}={value}" for key, value in zip(NODE_KEYS, values, strict=True))


def read_tree(text: str) -> dict[str, Any]:
    numbered = _read_nodes(text)
    root = next(iter(numbered))
    tree: dict[str, Any] = {"root": numbered[root]["name"], "nodes": {}, "project_nodes": []}
    waiting = [(root, "")]
    while waiting:
        number, parent = waiting.pop()
        if number not in numbered:
            raise Invalid(f"share tree node {number} is missing, or is a child twice")
        node = numbered.pop(number)
        path = NodePath().parse(f"{parent}/{USER.parse(node['name'])}") if parent else ROOT
        if path in tree["nodes"]:
            raise Invalid(f'share tree node "{path}" appears twice')
        tree["nodes"][path] = node["shares"]
        if node["type"] == "1":
            tree["project_nodes"].append(path)
        waiting += [(child, path) for child in reversed(items(node["childnodes"]))]
    if numbered:
        raise Invalid(f"share tree node {next(iter(numbered))} is no node's child")
    return tree


def _read_nodes(text: str) -> dict[str, dict[str, str]]:
    nodes: list[dict[str, str]] = []
    for line in logical_lines(text):
        key, _, value = line.partition("=")
        if (key := key.strip().lower()) == "id":
            nodes.append({})
        if key not in NODE_KEYS or not nodes or key in nodes[-1]:
            raise Invalid(f'"{line}" is out of place: each node has the lines {"=, ".join(NODE_KEYS)}=')
        nodes[-1][key] = value.strip()
    for node in nodes:
        if missing := [key for key in NODE_KEYS if key not in node]:
            raise Invalid(f'required attribute "{missing[0]}" is missing')
        if node["type"] not in {"0", "1"}:
            raise Invalid(f'type "{node["type"]}" of share tree node {node["id"]} is neither 0 nor 1')
    numbered = {node["id"]: node for node in nodes}
    if len(numbered) < len(nodes):
        raise Invalid("two share tree nodes have the same id")
    return numbered
