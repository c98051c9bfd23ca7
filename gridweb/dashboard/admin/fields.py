"""An object's fields as form controls, chosen by their types. Whatever is typed becomes that field's qconf text."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial
from itertools import islice
from typing import Any, Literal, NamedTuple

from django.http import QueryDict

from gridweb.cluster.description import OVERRIDES, Field, Kind, Values
from gridweb.cluster.kinds import KINDS
from gridweb.language.configuration.lists import Pairs, Several
from gridweb.language.configuration.quotas import Rules
from gridweb.language.configuration.types import Choice, Flag, HostName, HostOrGroup, Maybe, Name, Type
from gridweb.language.errors import Invalid
from gridweb.services import configuration

Widget = Literal["text", "area", "select", "checks", "pairs"]
Rows = list[tuple[str, str]]
MOST_CHOICES, MOST_SUGGESTIONS = 30, 300
MOST_ROWS = 25  # more are lines of one text, which keeps the page light and the request within its limit of fields
LONGEST_LINE = 70
PLACES = "places"  # the list of hosts and groups


class Typed(NamedTuple):
    """What stands in one field's controls."""

    text: str
    pairs: Rows = []  # in place of the text
    hosts: Rows = []


class Control(NamedTuple):
    field: Field
    typed: Typed
    widget: Widget
    choices: Sequence[str]
    chosen: Sequence[str]
    suggestions: str  # the name of a list
    placeholder: str
    host_lines: str  # in place of rows, where there are many
    error: str


def typed_from_values(field: Field, values: Values) -> Typed:
    if field.name not in values:
        return Typed("")
    value = values[field.name]
    hosts = [(where, _text(field, own)) for where, own in field.overrides(values).items()]
    if isinstance(field.type, Pairs) and not field.optional and len(value) <= MOST_ROWS:
        return Typed("", [(name, field.type.of.show(item)) for name, item in value.items()], hosts)
    return Typed(_text(field, value), [], hosts)


def _text(field: Field, value: Any) -> str:
    """A blank stands for NONE, except where it stands for "not set"."""
    if value in (None, [], {}) and not field.optional:
        return ""
    return "\n".join(value) if isinstance(field.type, Rules) else field.type.show(value)


def typed_from_post(field: Field, post: QueryDict) -> Typed:
    def rows(left: str, right: str) -> Rows:
        both = zip(post.getlist(f"{field.name}.{left}"), post.getlist(f"{field.name}.{right}"), strict=False)
        return _filled(both)

    lines = (line.partition("=")[::2] for line in post.get(f"{field.name}.hosts", "").splitlines())
    text = " ".join(post.getlist(f"{field.name}.text")).strip()
    return Typed(text, rows("key", "value"), rows("where", "there") + _filled(lines))


def _filled(rows: Iterable[tuple[str, str]]) -> Rows:
    return [(left.strip(), right.strip()) for left, right in rows if left.strip() or right.strip()]


def load(kind: Kind, typed: Mapping[str, Typed], order: Iterable[str]) -> tuple[Values, dict[str, str]]:
    """The values, and what is wrong by field. Optional fields keep the `order` that they are stored in."""
    values, overrides, errors = kind.defaults(), {}, {}
    for field in (kind.by_name[name] for name in dict.fromkeys([*order, *kind.by_name]) if name in kind.by_name):
        text, pairs, hosts = typed[field.name]
        text = text or ",".join(f"{name}={value}" for name, value in pairs)
        try:
            if text or not field.optional:
                values[field.name] = field.load(_qconf_text(field, text))
            if field.per_host:
                overrides[field.name] = field.load_overrides((where, _qconf_text(field, own)) for where, own in hosts)
        except Invalid as refusal:
            errors[field.name] = refusal.message
    return kind.overridden(values, overrides) if OVERRIDES in values else values, errors


def _qconf_text(field: Field, text: str) -> str:
    lines = filter(None, map(str.strip, text.splitlines()))
    return ("; " if isinstance(field.type, Rules) else " ").join(lines) or ("NONE" if _may_be_none(field.type) else "")


def _may_be_none(type: Type) -> bool:
    return isinstance(type, Maybe | Several | Pairs)


class Controls:
    """Makes the controls of one form, and gathers the lists of real objects that they suggest."""

    def __init__(self) -> None:
        self.lists: dict[str, list[str]] = {}
        self._names = cache(lambda key: list(configuration.list_objects(KINDS[key])))

    def of(self, field: Field, typed: Typed, error: str) -> Control:
        type, chosen = field.type, typed.text.replace(",", " ").split()
        several = isinstance(type, Several)
        choices = self._choices(type.of if isinstance(type, Several | Maybe) else type)
        if field.per_host:
            self._suggest(PLACES)
        make = partial(
            Control,
            field,
            typed,
            choices=(),
            chosen=chosen,
            suggestions="",
            placeholder="Not set" if field.optional else "None" if _may_be_none(type) else "",
            host_lines="\n".join(map("=".join, typed.hosts)) if len(typed.hosts) > MOST_ROWS else "",
            error=error.removeprefix(f"{field.name}: "),
        )
        if choices is not None and not (field.optional and _may_be_none(type)):
            if several:  # what is chosen keeps its order
                known = choices if type.choices else dict.fromkeys([*chosen, *choices])
                return make(widget="checks", choices=list(known))
            return make(widget="select", choices=list(dict.fromkeys([*choices, *chosen])))
        if isinstance(type, Pairs) and not field.optional and not typed.text:
            return make(widget="pairs", suggestions=self._suggestions(type.key))
        if isinstance(type, Rules) or (len(typed.text) > LONGEST_LINE and isinstance(type, Several | Pairs)):
            return make(widget="area")
        return make(
            widget="text", suggestions=self._suggestions(type.of if isinstance(type, Several | Maybe) else type)
        )

    def name_suggestions(self, kind: Kind) -> str:
        return self._suggest("hosts") if isinstance(kind.name_type, HostName) and kind.key != "hosts" else ""

    def _choices(self, type: Type) -> Sequence[str] | None:
        """All that a value can be, where that is a short list."""
        if isinstance(type, Flag):
            return type.spelling
        if isinstance(type, Choice) and not type.or_number:
            return type.choices
        if isinstance(type, Name) and type.refers_to and len(self._names(type.refers_to)) <= MOST_CHOICES:
            return self._names(type.refers_to)
        return None

    def _suggestions(self, type: Type) -> str:
        if type.choices:
            name = f"choices-{len(self.lists)}"
            self.lists[name] = list(type.choices)
            return name
        return self._suggest(PLACES if isinstance(type, HostOrGroup) else type.refers_to) if type.refers_to else ""

    def _suggest(self, name: str) -> str:
        if name not in self.lists:
            kinds = (KINDS[key] for key in (("host-groups", "hosts") if name == PLACES else (name,)))
            names = (each for kind in kinds for each in self._names(kind.key) if each != kind.permanent)
            self.lists[name] = list(islice(names, MOST_SUGGESTIONS))
        return name
