"""Which live runs are to be suspended: with a queue instance that has closed by itself, or slot by slot."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Literal, NamedTuple

import numpy as np

from gridweb.scheduler.closures import Closures
from gridweb.scheduler.layout import Layout
from gridweb.scheduler.types import Booking

Ground = Literal["calendar", "superior"]


class Tree(NamedTuple):
    """An instance with `slots=N(...)`, and all below it on its host."""

    root: int
    threshold: int
    below: dict[int, tuple[int, int, int]]  # each instance's depth and order; then 1 if the youngest goes first, or -1


def _tree(layout: Layout, root: int, threshold: int) -> Tree:
    below: dict[int, tuple[int, int, int]] = {}
    reached = [(root, 0)]
    for index, depth in reached:
        instance = layout.instances[index]
        for queue, order, youngest_first in instance.slotwise.queues if instance.slotwise else ():
            inferior = layout.indexes.get((queue, instance.host), root)
            if inferior != root and inferior not in below:
                below[inferior] = depth + 1, order, 1 if youngest_first else -1
                reached.append((inferior, depth + 1))
    return Tree(root, threshold, below)


class Preemption:
    def __init__(self, closures: Closures) -> None:
        self.closures = closures
        self.layout = layout = closures.layout
        trees = (_tree(layout, at, each.slotwise.slots) for at, each in enumerate(layout.instances) if each.slotwise)
        self.trees = sorted(trees, key=lambda tree: len(tree.below))  # so a branch comes before the tree it is part of
        members = [(number, index) for number, tree in enumerate(self.trees) for index in (tree.root, *tree.below)]
        self._numbers, self._members = np.array(members, np.intp).reshape(-1, 2).T
        self._thresholds = np.array([tree.threshold for tree in self.trees])

    def victims(self, runs: Mapping[int, Booking], stopped: Collection[int], now: float) -> dict[int, Ground]:
        """`stopped` are the runs that are suspended on other grounds, and so leave their processors free."""
        used = self.closures.used()
        closed = [
            (closure.letter, index)
            for closure in self.closures.at(now)
            if closure.letter != "D"
            for index in np.flatnonzero(closure.instances & (used > 0)).tolist()
        ]
        over = np.bincount(self._numbers, used[self._members], len(self.trees)) > self._thresholds
        if not closed and not over.any():
            return {}
        slots = self._slots_by_instance(runs)
        victims: dict[int, Ground] = {}
        for letter, index in closed:
            if letter == "C":
                victims |= dict.fromkeys(slots[index], "calendar")
            else:
                for run in slots[index].keys() - self._superior_runs(index, slots):
                    victims.setdefault(run, "superior")
        for number in np.flatnonzero(over).tolist():
            _make_way(self.trees[number], slots, stopped, victims)
        return victims

    def _slots_by_instance(self, runs: Mapping[int, Booking]) -> defaultdict[int, dict[int, int]]:
        slots: defaultdict[int, dict[int, int]] = defaultdict(dict)
        for run, (_, grant, _) in runs.items():
            for part in grant.parts:
                slots[self.layout.indexes.get((part.queue, part.host), -1)][run] = part.slots
        return slots

    def _superior_runs(self, index: int, slots: Mapping[int, dict[int, int]]) -> set[int]:
        """A parallel job with slots in both queues would otherwise suspend itself for ever."""
        neighbours = self.layout.on_host[self.layout.host_places[self.layout.instances[index].host]]
        return {run for other in neighbours if index in self.closures.suspended_by(other) for run in slots[other]}


def _make_way(
    tree: Tree, slots: Mapping[int, dict[int, int]], stopped: Collection[int], victims: dict[int, Ground]
) -> None:
    active: defaultdict[int, int] = defaultdict(int)
    for index in (tree.root, *tree.below):
        for run, count in slots[index].items():
            if run not in stopped and run not in victims:
                active[run] += count
    excess = sum(active.values()) - tree.threshold
    # Ids rise with the time of dispatch.
    in_line = ((depth, order, sign * run, run) for at, (depth, order, sign) in tree.below.items() for run in slots[at])
    for *_, run in sorted(in_line, reverse=True):
        if excess > 0 and run in active and run not in slots[tree.root]:
            victims[run] = "superior"
            excess -= active.pop(run)
