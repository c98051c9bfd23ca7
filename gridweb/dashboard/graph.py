"""Lays a job's dependencies out from left to right, in pixels."""

from typing import NamedTuple

from gridweb.dashboard.responses import Context
from gridweb.services.structure import Graph, GraphJob

BOX_WIDTH, BOX_HEIGHT, COLUMN, ROW = 140, 50, 222, 62
LABELS = {"success": "succeeds", "failure": "fails", "tasks": "by task"}


class Box(NamedTuple):
    job: GraphJob
    state: str
    x: int
    y: int


class Arrow(NamedTuple):
    path: str
    label: str
    x: int  # of its middle
    y: int


def drawing(graph: Graph) -> Context | None:
    if not graph.waits:
        return None
    steps = sorted({job.step for job in graph.jobs})
    columns = [[job for job in graph.jobs if job.step == step] for step in steps]
    tallest = max(map(len, columns))
    boxes = {
        job.id: Box(
            job,
            "dependent" if job.blocked else job.state,
            across * COLUMN,
            (2 * down + tallest - len(column)) * ROW // 2,
        )
        for across, column in enumerate(columns)
        for down, job in enumerate(column)
    }
    return {
        "boxes": list(boxes.values()),
        "arrows": [_arrow(boxes[wait.predecessor], boxes[wait.job], wait.kind) for wait in graph.waits],
        "box": {"width": BOX_WIDTH, "height": BOX_HEIGHT},
        "width": (len(columns) - 1) * COLUMN + BOX_WIDTH,
        "height": (tallest - 1) * ROW + BOX_HEIGHT,
        "complete": graph.complete,
    }


def _arrow(start: Box, end: Box, kind: str) -> Arrow:
    x1, y1, x2, y2 = start.x + BOX_WIDTH, start.y + BOX_HEIGHT // 2, end.x, end.y + BOX_HEIGHT // 2
    middle = (x1 + x2) // 2
    path = f"M{x1} {y1}C{middle} {y1} {middle} {y2} {x2} {y2}m-6 -4l6 4l-6 4"
    return Arrow(path, LABELS.get(kind, ""), middle, (y1 + y2) // 2 - 6)
