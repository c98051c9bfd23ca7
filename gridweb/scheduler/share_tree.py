"""The share tree: each node's due from its shares, and from how much its jobs have used."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from gridweb.language.configuration.share_tree import ROOT, children_of, descend, name_of, parent_of
from gridweb.scheduler.model import Sharing
from gridweb.scheduler.types import ShareNode

ROUNDING = 1e-9
DEFAULT = "default"  # stands for a leaf of its own for each user who has none


@dataclass(eq=False, slots=True)
class Node:
    name: str
    shares: int
    parent: "Node | None" = None
    children: list["Node"] = field(default_factory=list)
    usage: float = 0

    def add(self, name: str, shares: int) -> "Node":
        self.children.append(Node(name, shares, self))
        return self.children[-1]

    def upward(self) -> Iterator["Node"]:
        node: Node | None = self
        while node:
            yield node
            node = node.parent

    def downward(self, depth: int = 0) -> Iterator[tuple["Node", int]]:
        yield self, depth
        for child in self.children:
            yield from child.downward(depth + 1)


class Due(NamedTuple):
    """As parts of the whole cluster."""

    long_term: float  # by shares alone
    short_term: float  # more for those who have had too little

    @property
    def is_behind(self) -> bool:
        return self.short_term > self.long_term * (1 + ROUNDING)


class ShareTree:
    def __init__(self, sharing: Sharing) -> None:
        self.compensation = sharing.compensation_factor
        self.root = Node(sharing.tree_root, 1)
        self._projects: dict[str, Node] = {}
        self._leaves: dict[tuple[str | None, str], Node] = {}  # by the project that they are under, and by name
        children = children_of(sharing.tree)
        reached: dict[str, tuple[Node, str | None]] = {ROOT: (self.root, None)}
        for path in list(descend(ROOT, children))[1:]:
            (parent, project), name = reached[parent_of(path)], name_of(path)
            node = parent.add(name, sharing.tree[path])
            if path in sharing.tree_projects:
                project = name
                self._projects.setdefault(name, node)
            elif path not in children:
                self._leaves.setdefault((project, name), node)
            reached[path] = node, project

    def leaf(self, owner: str, project: str | None) -> Node | None:
        """A job whose project is not in the tree counts as one that has none."""
        if project not in self._projects:
            project = None
        elif project and not self._projects[project].children:
            return self._projects[project]
        if (project, owner) not in self._leaves and (model := self._leaves.get((project, DEFAULT))) and model.parent:
            self._leaves[project, owner] = model.parent.add(owner, model.shares)
        return self._leaves.get((project, owner))

    def set_usage(self, usage: Mapping[tuple[str, str | None], float]) -> None:
        for node, _ in self.root.downward():
            node.usage = 0
        for (owner, project), amount in usage.items():
            for node in leaf.upward() if (leaf := self.leaf(owner, project)) else ():
                node.usage += amount

    def dues(self, leaves: Iterable[Node]) -> dict[Node, Due]:
        """The whole cluster, divided among these leaves and the nodes above them."""
        active = {node for leaf in leaves for node in leaf.upward()}
        dues = {self.root: Due(1, 1)}
        reached = [self.root]
        for parent in reached:
            if siblings := [node for node in parent.children if node in active]:
                dues.update(zip(siblings, self._divide(dues[parent], siblings), strict=True))
                reached += siblings
        return dues

    def _divide(self, whole: Due, nodes: list[Node]) -> Iterator[Due]:
        long_term = _parts(whole.long_term, [node.shares for node in nodes])
        claims = [due and node.shares**2 / max(node.usage, due) for node, due in zip(nodes, long_term, strict=True)]
        short_term = _parts(whole.short_term, claims)
        if self.compensation > 0:
            capped = [min(short, self.compensation * long) for short, long in zip(short_term, long_term, strict=True)]
            short_term = _parts(whole.short_term, capped)
        return map(Due, long_term, short_term)

    def describe(self, running: Mapping[Node, int], waiting: Collection[Node]) -> list[ShareNode]:
        nodes = list(self.root.downward())
        active = self.dues([*running, *waiting])
        models = {node for (_, name), node in self._leaves.items() if name == DEFAULT}
        targets = self.dues(node for node, _ in nodes if node not in models)
        return [
            ShareNode(
                name=node.name,
                depth=depth,
                shares=node.shares,
                usage=node.usage,
                running=sum(running.get(each, 0) for each, _ in node.downward()),
                target=targets[node].long_term if node in targets else None,
                actual=node.usage / self.root.usage if self.root.usage else 0,
                due=active[node].short_term if node in active else None,
            )
            for node, depth in nodes
        ]


def _parts(whole: float, weights: list[float]) -> list[float]:
    total = sum(weights)
    return [whole * weight / total if total else 0 for weight in weights]
