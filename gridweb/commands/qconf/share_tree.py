"""The share tree, whole and node by node."""

from gridweb.cluster import text
from gridweb.cluster.description import Values
from gridweb.cluster.kinds.sharing import SHARE_TREE
from gridweb.commands.qconf.console import Console, names_in
from gridweb.commands.qconf.objects import TEMPLATE
from gridweb.language.configuration.share_tree import ROOT, NodePath, children_of, descend, name_of, parent_of
from gridweb.language.errors import Conflict, Invalid, NotFound
from gridweb.services import configuration, sharing

NAME = SHARE_TREE.key
FIRST_NODE = {"nodes": {ROOT: 0}}


def tree() -> Values:
    return configuration.get_object(SHARE_TREE, NAME).values


def locate(text: str, nodes: dict[str, int]) -> str:
    """A path that does not start at the root may start anywhere. Dots part names too, where no name has them."""
    for spelling in (text, text.replace(".", "/")):
        path = NodePath().parse(spelling)
        anywhere = (node for node in nodes if node.endswith(path) and not spelling.startswith(ROOT))
        if found := path if path in nodes else next(anywhere, None):
            return found
    raise NotFound(f"Unable to locate {text} in sharetree")


def show_file(console: Console) -> None:
    if not tree()["nodes"]:
        raise NotFound("no sharetree element")
    console.show(SHARE_TREE, configuration.list_objects(SHARE_TREE))


def show_outline(console: Console) -> None:
    values = tree()
    nodes = values["nodes"]
    if not nodes:
        console.call.warn("No sharetree")
        return
    lines = (
        f"{'   ' * path.rstrip(ROOT).count('/')}{name_of(path) or values['root']}={nodes[path]}"
        for path in descend(ROOT, children_of(nodes))
    )
    console.print(lines, nodes)


def show_nodes(console: Console, *lists: str) -> None:
    nodes = tree()["nodes"]
    if not nodes:
        console.call.warn("No sharetree")
        return
    children = children_of(nodes)
    for name in names_in(*lists):
        branch = {path: nodes[path] for path in descend(locate(name, nodes), children)}
        console.print((f"{path}={shares}" for path, shares in branch.items()), branch)


def load_file(console: Console, path: str) -> None:
    replace(console, console.call.file(path))


def edit(console: Console) -> None:
    values = tree() if tree()["nodes"] else tree() | FIRST_NODE | {"root": TEMPLATE}
    lines = text.show(SHARE_TREE, {NAME: values})
    edited, versions = console.edit(SHARE_TREE, lines, configuration.list_objects(SHARE_TREE))
    replace(console, edited, versions.get(NAME, -1))


def replace(console: Console, content: str, version: int | None = None) -> None:
    given = text.read(SHARE_TREE, content, NAME)[NAME]
    outcome = configuration.replace(console.caller, SHARE_TREE, NAME, given, version)
    console.call.warn("changed sharetree")
    console.caution(outcome)


def delete(console: Console) -> None:
    if not configuration.replace(console.caller, SHARE_TREE, NAME, {}).change:
        raise NotFound("sharetree does not exist")
    console.call.warn(f"{console.caller} removed sharetree list")


def clear_usage(console: Console) -> None:
    sharing.clear_usage(console.caller)
    console.call.warn(f"{console.caller} cleared the share tree's usage")


def set_nodes(may_add: bool, console: Console, *lists: str) -> None:
    nodes, said = dict(tree()["nodes"] or {ROOT: 1}), []
    for item in names_in(*lists):
        name, sign, shares = item.partition("=")
        if not sign:
            raise Invalid(f'"{item}" is not like node_path=shares')
        try:
            path = locate(name, nodes)
        except NotFound:
            if not may_add:
                raise
            parent = locate(parent_of(name), nodes)
            path = NodePath().parse(f"{parent}/{name_of(name)}")
        nodes[path] = shares
        said += ["setting ", f"{path}={shares}"]
    change_nodes(console, nodes, said)


def delete_nodes(console: Console, *lists: str) -> None:
    nodes, said = dict(tree()["nodes"]), []
    for name in names_in(*lists):
        path = locate(name, nodes)
        del nodes[path]
        said += ["removing ", path]
    if parents := children_of(nodes).keys() - nodes.keys():
        raise Conflict(f"can't delete nodes with children: {min(parents)}")
    change_nodes(console, nodes, said)


def change_nodes(console: Console, nodes: dict[str, int], said: list[str]) -> None:
    given = {"nodes": nodes, "project_nodes": [path for path in tree()["project_nodes"] if path in nodes]}
    outcome = configuration.update(console.caller, SHARE_TREE, NAME, given)
    for line in [*said, "modified sharetree"]:
        console.call.warn(line)
    console.caution(outcome)
