"""Differences as lines that people can read, and the review that comes before a change is made."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from msgspec import UNSET

from gridweb.cluster.changes import Difference
from gridweb.cluster.description import OVERRIDES, Field, Kind, Values
from gridweb.cluster.differences import Edit, same
from gridweb.dashboard.admin.kinds import url_of
from gridweb.dashboard.responses import Context
from gridweb.language.configuration.types import spelled
from gridweb.services.configuration import Outcome
from gridweb.services.effects import effect_of

SHOWN_OBJECTS, SHOWN_LINES, LONGEST_VALUE, SHOWN_CATEGORIES = 10, 60, 600, 5


class Line(NamedTuple):
    setting: str
    where: str  # a host or @group
    before: str | None
    after: str | None


class Changed(NamedTuple):
    noun: str
    name: str  # empty for the only one of its kind
    url: str
    action: str
    lines: list[Line]
    more_lines: int


class Comparison(NamedTuple):
    objects: list[Changed]
    more: int


def compare(differences: Sequence[Difference], objects: int = SHOWN_OBJECTS, lines: int = SHOWN_LINES) -> Comparison:
    shown = []
    for each in differences[:objects]:
        kind = each.kind
        found = [line for edit in each.edits for line in _lines(kind, edit)]
        name, more = "" if kind.single else each.name, max(0, len(found) - lines)
        shown.append(Changed(kind.noun, name, url_of(kind, each.name), each.action, found[:lines], more))
    return Comparison(shown, len(differences) - len(shown))


def _lines(kind: Kind, edit: Edit) -> Iterator[Line]:
    if not edit.path:
        for name, where, shown in _beyond_defaults(kind, edit.before if edit.after is UNSET else edit.after):
            yield Line(name, where, *((shown, None) if edit.after is UNSET else (None, shown)))
        return
    if edit.path[0] == OVERRIDES:
        name, where, *item = edit.path[1:]
    else:
        where, (name, *item) = "", edit.path

    def text(value: Any) -> str | None:
        if value is UNSET or (edit.at is not UNSET and not value):
            return None
        return f"{item[0]}={spelled(value)}" if item else _shown(kind.by_name.get(name), value)

    yield Line(name, where, text(edit.before), text(edit.after))


def _beyond_defaults(kind: Kind, values: Values) -> Iterator[tuple[str, str, str]]:
    for field in kind.fields:
        if field.name in values and (field.optional or not same(values[field.name], field.initial)):
            yield field.name, "", _shown(field, values[field.name])
        for where, value in field.overrides(values).items():
            yield field.name, where, _shown(field, value)


def _shown(field: Field | None, value: Any) -> str:
    """An old change may name a field that is no more."""
    text = field.type.show(value) if field else str(value)
    return text if len(text) <= LONGEST_VALUE else f"{text[:LONGEST_VALUE]}…"


def review(dry_run: Outcome, title: str, verb: str, url: str) -> Context:
    """What admin/review.html shows. Its button, called `verb`, posts `step=confirm` to `url`."""
    context = {"title": title, "verb": verb, "url": url, "warnings": dry_run.warnings}
    if not dry_run.differences:
        return context
    effect = effect_of(dry_run.differences)
    verdicts = (
        (effect.stranded, "bad", "could then never run"),
        (effect.freed, "good", "can never run now, and then could"),
    )
    return context | {
        "comparison": compare(dry_run.differences),
        "effect": effect,
        "verdicts": [
            (sum(category.jobs for category in categories), words, tone, categories[:SHOWN_CATEGORIES])
            for categories, tone, words in verdicts
            if categories
        ],
    }
