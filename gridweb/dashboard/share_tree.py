"""The share tree, edited as a tree. The form holds the whole draft, which is reviewed and saved like any change."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Annotated, Any, Literal

import msgspec
from django.http import HttpResponse, QueryDict
from django.views.decorators.http import require_http_methods
from msgspec import Meta

from gridweb.cluster.description import Values
from gridweb.cluster.kinds.people import PROJECT, USER
from gridweb.cluster.kinds.sharing import SHARE_TREE
from gridweb.dashboard.admin.review import review
from gridweb.dashboard.queries import asked
from gridweb.dashboard.responses import Context, Visit, page, redirect
from gridweb.language.configuration import types
from gridweb.language.configuration.share_tree import MAX_DEPTH, ROOT, children_of, descend, name_of
from gridweb.language.errors import Conflict, Invalid
from gridweb.scheduler.share_tree import DEFAULT
from gridweb.services import configuration, sharing
from gridweb.services.jobs import Id

NAME, URL = "share-tree", "/sharing/tree"
NEW_SHARES = "100"
MOST_NODES = 2000


class Posted(msgspec.Struct):
    step: Literal["review", "confirm", "show", "add", "remove", "pick", "move"] = "review"
    at: Id = 0  # the row whose button it was
    moving: Id = 0
    version: Id = 0
    depth: list[Annotated[int, Meta(ge=0, le=MAX_DEPTH)]] = []
    project: list[int] = []  # the rows that are marked as projects


@dataclass
class Row:
    """A node, as typed. Its branches are the deeper rows that follow it."""

    depth: int
    name: str
    shares: str
    is_project: bool = False


@require_http_methods(["GET", "POST"])
def edit(request: Visit) -> HttpResponse:
    configuration.require_permission(request.caller, SHARE_TREE)
    stored = configuration.get_object(SHARE_TREE, NAME)
    if request.method == "GET":
        if len(stored.values["nodes"]) > MOST_NODES:
            return redirect(request, f"/config/{NAME}", f"A tree of over {MOST_NODES:,} nodes is edited as text.")
        return page(request, "sharing/tree.html", _context(_rows_of(stored.values), stored.version))
    posted = asked(request.POST, Posted)
    rows, version, extra = _read(posted, request.POST), posted.version, dict[str, Any]()
    if posted.step in ("review", "confirm"):
        try:
            values, dry_run = _values(rows), posted.step == "review"
            outcome = configuration.replace(request.caller, SHARE_TREE, NAME, values, version, dry_run=dry_run)
            if not dry_run:
                return redirect(request, "/sharing#shares", "Saved the share tree.")
            extra["review"] = review(outcome, "Save the share tree?", "Save", URL)
        except (Invalid, Conflict) as refusal:
            extra["problem"] = refusal.message
            if refusal.field == "version":
                extra["problem"] = "It was changed after you opened it. Review again to see what yours would replace."
                version = stored.version
    else:
        extra["focus"] = _rearrange(rows, posted)
    moving = posted.at if posted.step == "pick" else 0
    return page(request, "sharing/tree_form.html", _context(rows, version, moving) | extra | {"edited": True})


def _rows_of(tree: Values) -> list[Row]:
    nodes = tree["nodes"] or {ROOT: 1}
    return [
        Row(path.rstrip("/").count("/"), name_of(path) or tree["root"], str(nodes[path]), path in tree["project_nodes"])
        for path in descend(ROOT, children_of(nodes))
    ]


def _read(posted: Posted, form: QueryDict) -> list[Row]:
    depths, names, shares = posted.depth, form.getlist("name"), form.getlist("shares")
    is_tree = depths[:1] == [0] and all(0 < depth <= above + 1 for above, depth in pairwise(depths))
    if not (is_tree and max(posted.at, posted.moving) < len(depths) == len(names) == len(shares)):
        raise Invalid("this form does not describe a tree; reload the page")
    projects = set(posted.project)
    return [Row(depth, names[at].strip(), shares[at].strip(), at in projects) for at, depth in enumerate(depths)]


def _branch(rows: list[Row], at: int) -> range:
    """A row, and all below it in the tree."""
    return range(at, next((end for end in range(at + 1, len(rows)) if rows[end].depth <= rows[at].depth), len(rows)))


def _rearrange(rows: list[Row], posted: Posted) -> int:
    """Returns the row that is to have the focus."""
    here, moved = _branch(rows, posted.at), _branch(rows, posted.moving)
    if posted.step == "add":
        added = [Row(rows[posted.at].depth + 1, "", NEW_SHARES)]
    elif posted.step == "move" and posted.at not in moved:
        shift = rows[posted.at].depth + 1 - rows[posted.moving].depth
        added = [replace(rows[at], depth=rows[at].depth + shift) for at in moved]
    elif posted.step == "remove" and posted.at:
        del rows[here.start : here.stop]
        return posted.at - 1
    else:
        return posted.at
    if max(row.depth for row in added) > MAX_DEPTH:
        raise Invalid(f"the share tree may be at most {MAX_DEPTH} nodes deep")
    rows[here.stop : here.stop] = added
    if posted.step == "add":
        return here.stop
    left_behind = moved.start + len(added) * (moved.start >= here.stop)
    del rows[left_behind : left_behind + len(added)]
    return here.stop - len(added) * (moved.start < here.stop)


def _paths(nodes: list[tuple[int, str]]) -> list[str]:
    """Of nodes from the root down, each with its depth and name."""
    above: list[str] = []
    paths = []
    for depth, name in nodes:
        above[depth:] = [name]
        paths.append(ROOT + "/".join(above[1:]))
    return paths


def _values(rows: list[Row]) -> Values:
    """A root alone is no tree."""
    paths = _paths([(row.depth, row.name) for row in rows])
    for row, path in zip(rows, paths, strict=True):
        if not row.name:
            raise Invalid(f"a node under {path} has no name" if row.depth else "the root has no name")
        types.USER.parse(row.name)  # a slash in it would move the node
        if _shares(row) is None:
            raise Invalid(f'the shares of {path} must be a whole number, not "{row.shares}"')
    if twice := [path for path, count in Counter(paths).items() if count > 1]:
        raise Invalid(f"{twice[0]} appears twice")
    nodes = dict(zip(paths, rows, strict=True)) if len(rows) > 1 else {}
    return {
        "root": rows[0].name,
        "nodes": {path: _shares(row) for path, row in nodes.items()},
        "project_nodes": [path for path, row in nodes.items() if row.is_project],
    }


def _shares(row: Row) -> int | None:
    return int(row.shares) if row.shares.isascii() and row.shares.isdigit() and len(row.shares) < 20 else None


def _context(rows: list[Row], version: int, moving: int = 0) -> dict[str, Any]:
    users, projects = (configuration.list_objects(kind).keys() for kind in (USER, PROJECT))
    now = sharing.share_tree()
    charted = dict(zip(_paths([(node.depth, node.name) for node in now]), now, strict=True))
    moved = _branch(rows, moving) if moving else range(0)
    nodes: list[Context] = [
        {"row": row, "path": path, "now": charted.get(path), "moves": at in moved}
        | {"is_ambiguous": row.name in users and row.name in projects}
        for at, (row, path) in enumerate(zip(rows, _paths([(row.depth, row.name) for row in rows]), strict=True))
    ]
    return {"form": True, "nodes": nodes, "version": version, "moving": moving, "names": [DEFAULT, *projects, *users]}
