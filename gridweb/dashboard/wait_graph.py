"""Lays ranks out on a circle, with an arrow from each to those that it waits for."""

import math
from typing import NamedTuple

from gridweb.dashboard.responses import Context
from gridweb.diagnosis.report import Finding, RankReport

MOST_RANKS = 24
RADIUS, SPACING, LEAST_ORBIT = 22, 72, 90  # of a rank's disc; from one to the next; of the circle
TONES = {"deadlocked": "bad", "waiting": "wait", "moving": "good", "busy": "busy", "finishing": "off"}
LABEL_ROOM = 125, 45  # beside the circle, and above and below it


class Node(NamedTuple):
    rank: int
    report: RankReport | None  # None for one that is waited for but was not found
    x: int
    y: int
    label_x: int
    label_y: int
    anchor: str

    @property
    def tone(self) -> str:
        return tone_of(self.report)


class Arrow(NamedTuple):
    path: str
    in_cycle: bool
    optional: bool


def tone_of(rank: RankReport | None) -> str:
    return TONES.get(rank.state if rank else "", "warn")


def drawing(ranks: list[RankReport], findings: list[Finding]) -> Context | None:
    """Of one world. If it is large, its cycles come first, and then other ranks that wait."""
    waiting = [rank for rank in ranks if rank.waits_for]
    if not waiting:
        return None
    cycles = [finding.ranks for finding in findings if finding.kind == "cycle"]
    involved = [number for cycle in cycles for number in cycle]
    involved += [number for rank in waiting for number in (rank.rank, *rank.waits_for)]
    numbers = list(dict.fromkeys(involved + [rank.rank for rank in ranks]))
    shown, reports = numbers[:MOST_RANKS], {rank.rank: rank for rank in ranks}
    orbit = max(LEAST_ORBIT, round(len(shown) * SPACING / math.tau))
    nodes = {
        number: _node(number, reports.get(number), place / len(shown), orbit) for place, number in enumerate(shown)
    }
    steps = {step for cycle in cycles for step in zip(cycle, cycle[1:] + cycle[:1], strict=True)}
    arrows = [
        Arrow(_path(nodes[rank.rank], nodes[peer]), (rank.rank, peer) in steps, rank.waits_for_any)
        for rank in waiting
        for peer in rank.waits_for
        if rank.rank in nodes and peer in nodes
    ]
    width, height = (orbit + RADIUS + room for room in LABEL_ROOM)
    return {
        "nodes": list(nodes.values()),
        "arrows": sorted(arrows, key=lambda arrow: arrow.in_cycle),
        "radius": RADIUS,
        "box": f"{-width} {-height} {2 * width} {2 * height}",
        "width": 2 * width,
        "left_out": len(numbers) - len(shown),
        "has_optional": any(arrow.optional for arrow in arrows),
    }


def _node(rank: int, report: RankReport | None, turn: float, orbit: int) -> Node:
    across, down = math.sin(turn * math.tau), -math.cos(turn * math.tau)
    anchor = "middle" if abs(across) < 0.1 else "start" if across > 0 else "end"
    label = round(across * (orbit + RADIUS + 8)), round(down * (orbit + RADIUS + 22))
    return Node(rank, report, round(across * orbit), round(down * orbit), *label, anchor)


def _path(start: Node, end: Node) -> str:
    """Bent to its left, so that two ranks that wait for each other have two arrows."""
    if start is end:
        return f"M{start.x - 12} {start.y + RADIUS - 3}c-24 44 48 44 25 3"
    origin, target = complex(start.x, start.y), complex(end.x, end.y)
    bend = (origin + target) / 2 - 0.14j * (target - origin)
    first, last = (point + (bend - point) / abs(bend - point) * (RADIUS + 3) for point in (origin, target))
    return "M{:.0f} {:.0f}Q{:.0f} {:.0f} {:.0f} {:.0f}".format(
        *(part for z in (first, bend, last) for part in (z.real, z.imag))
    )
