"""What a change did to an object's values, and how to take that back.

Only what differs is kept, so a host that joins a group of thousands leaves a small record, and a change can be
reverted after later ones that touched something else.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec import UNSET

from gridweb.cluster.description import OVERRIDES, Values


class Edit(msgspec.Struct):
    path: list[str]  # keys into the values; none for the whole object
    before: Any = UNSET  # unset if there was nothing
    after: Any = UNSET
    at: int | msgspec.UnsetType = UNSET  # in a list: `before` and `after` are the items that went and came here


class Overtaken(Exception):
    """What an edit left is no longer there."""


def same(one: Any, other: Any) -> bool:
    """Stricter than ==, to which true is 1 and the order of keys is nothing."""
    return one is other or repr(one) == repr(other)


def differences(before: Any, after: Any, path: Sequence[str] = ()) -> Iterator[Edit]:
    if same(before, after):
        return
    if len(path) == 2 and path[0] == OVERRIDES:  # a field without values for hosts is left out
        before, after = before or {}, after or {}
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            yield from differences(before.get(key, UNSET), after.get(key, UNSET), [*path, key])
    elif isinstance(before, list) and isinstance(after, list):
        start = common_start(before, after)
        end = common_start(before[start:][::-1], after[start:][::-1])
        yield Edit(list(path), before[start : len(before) - end], after[start : len(after) - end], start)
    else:
        yield Edit(list(path), before, after)


def common_start(one: list[Any], other: list[Any]) -> int:
    return next((i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))


def undone(values: Values | None, edits: Sequence[Edit]) -> Values | None:
    """The values without these edits; None for an object that does not exist."""
    root = {} if values is None else {"": msgspec.json.decode(msgspec.json.encode(values))}
    for edit in edits:
        *parents, key = ["", *edit.path]
        holder = root
        for parent in parents:
            holder = holder.setdefault(parent, {}) if holder is not root else holder.get(parent, UNSET)
            if not isinstance(holder, dict):
                raise Overtaken(*edit.path[:1])
        restored = undo(holder.get(key, UNSET), edit)
        if restored is UNSET:
            del holder[key]
        else:
            holder[key] = restored
    return root.get("")


def undo(value: Any, edit: Edit) -> Any:
    if edit.at is UNSET:
        if value != edit.after:
            raise Overtaken(*edit.path[:1])
        return edit.before
    came = set(map(repr, edit.after))
    if not isinstance(value, list) or not came <= set(map(repr, value)):
        raise Overtaken(*edit.path[:1])
    if value[edit.at : edit.at + len(edit.after)] == edit.after:
        head, tail = value[: edit.at], value[edit.at + len(edit.after) :]
    else:
        rest = [item for item in value if repr(item) not in came]
        head, tail = rest[: edit.at], rest[edit.at :]
    present = set(map(repr, head + tail))
    return head + [item for item in edit.before if repr(item) not in present] + tail
