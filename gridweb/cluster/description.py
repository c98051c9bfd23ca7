"""How a kind of configuration object is described. Its text, JSON, form, checks and history all follow from this."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from gridweb.cluster.models import Configured
from gridweb.language.configuration.types import ANY_NAME, HostName, HostOrGroup, Type
from gridweb.language.errors import Invalid
from gridweb.language.hostnames import host_key

# An object's settings by field, as JSON. Once stored they are shared, so they are copied and never changed.
Values = dict[str, Any]
OVERRIDES = "overrides"  # in a queue's values: {field: {host or @group: value}}

UNPRINTABLE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")
FIRST_OVERRIDE = re.compile(r"(?:^|,)[ \t]*\[")
NEXT_OVERRIDE = re.compile(r"\][ \t,]*\[")


@contextmanager
def blaming(field: str) -> Iterator[None]:
    try:
        yield
    except Invalid as refusal:
        raise Invalid(f"{field}: {refusal.message}", field) from None


def checked_line(text: str) -> str:
    if found := UNPRINTABLE.search(text):
        raise Invalid(f"{text[:200]!a} holds the character {found[0]!a}, which is not allowed")
    if text.rstrip().endswith("\\"):
        raise Invalid(f'"{text}" ends with a backslash, which would continue the line')
    return text.strip()


@dataclass(frozen=True)
class Field:
    name: str
    type: Type
    default: str  # as qconf text
    help: str
    section: str = "General"
    per_host: bool = False
    optional: bool = False  # is absent until it is given
    effective: bool = True  # otherwise it is only kept
    misleading: bool = False  # not effective, and someone who sets it would count on it

    @cached_property
    def initial(self) -> Any:
        return self.type.parse(self.default)

    def load(self, data: Any) -> Any:
        """One value, from JSON or from its qconf text."""
        with blaming(self.name):
            text = checked_line(self.type.text_of(data))
            if self.per_host and (FIRST_OVERRIDE.search(text) or NEXT_OVERRIDE.search(text)):
                raise Invalid(f'"{text}" has a bracket where it would start a value for a host')
            return self.type.parse(text)

    def load_overrides(self, rows: Any) -> dict[str, Any]:
        """From the pairs of a host or @group and its value."""
        overrides = {}
        for where, data in rows:
            with blaming(self.name):
                if (key := HostOrGroup().parse(checked_line(where))) in overrides:
                    raise Invalid(f'"{where}" is given two values')
            overrides[key] = self.load(data)
        return overrides

    def split(self, text: str) -> tuple[str, list[tuple[str, str]]]:
        """`1,[node2=4]` as the text of the default, which may be empty, and the rows for hosts."""
        start = FIRST_OVERRIDE.search(text) if self.per_host else None
        if not start:
            return text, []
        rows = [row.partition("=") for row in NEXT_OVERRIDE.split(text[start.end() : -1])]
        if not text.endswith("]") or not all(sign for _, sign, _ in rows):
            raise Invalid(f'{self.name}: "{text}" is not like value,[host=value],[@group=value]', self.name)
        return text[: start.start()], [(where, value) for where, _, value in rows]

    def overrides(self, values: Values) -> Mapping[str, Any]:
        return values[OVERRIDES].get(self.name, {}) if self.per_host else {}

    def every_value(self, values: Values) -> list[Any]:
        return [values[self.name], *self.overrides(values).values()] if self.name in values else []

    def show(self, values: Values) -> str:
        rows = (f",[{where}={self.type.show(value)}]" for where, value in self.overrides(values).items())
        return self.type.show(values[self.name]) + "".join(rows)


def section(title: str, *fields: Field, per_host: bool = False) -> tuple[Field, ...]:
    return tuple(replace(field, section=title, per_host=per_host) for field in fields)


def kept(name: str, type: Type, default: str, help: str, misleading: bool = False, optional: bool = False) -> Field:
    """A field that has no effect here."""
    return Field(name, type, default, help, effective=False, misleading=misleading, optional=optional)


@dataclass(frozen=True, eq=False)
class Kind:
    key: str  # in URLs and in the history
    noun: str
    model: type[Configured]
    help: str
    fields: tuple[Field, ...] = ()  # in qconf's order
    name_key: str | None = "name"  # the first line of its qconf text, if that names it
    name_type: Type = ANY_NAME
    permanent: str | None = None  # the object that always exists
    single: bool = False  # the permanent object is the only one
    effective: bool = True

    @cached_property
    def by_name(self) -> Mapping[str, Field]:
        return {field.name: field for field in self.fields}

    @cached_property
    def per_host(self) -> bool:
        return any(field.per_host for field in self.fields)

    def field(self, name: str) -> Field:
        if name not in self.by_name:
            raise Invalid(f'unknown attribute name "{name}"', name)
        return self.by_name[name]

    def parse_name(self, text: str) -> str:
        try:
            return str(self.name_type.parse(checked_line(text)))
        except Invalid as refusal:
            raise Invalid(refusal.message, "name") from None

    def key_of(self, text: str) -> str:
        """The name under which such an object would be stored."""
        return host_key(text) if isinstance(self.name_type, HostName) else text

    def title(self, name: str) -> str:
        return f"the {self.noun}" if self.single else f'{self.noun} "{name}"'

    def defaults(self) -> Values:
        values = {field.name: field.initial for field in self.fields if not field.optional}
        return values | ({OVERRIDES: {}} if self.per_host else {})

    def updated(self, values: Values, given: Mapping[str, Any]) -> Values:
        """`values` with the given settings, each as JSON or as qconf text, laid over them.

        A field keeps its values for hosts unless it is given new ones.
        """
        values = dict(values)
        overrides = dict(values.get(OVERRIDES, {}))
        for name, data in given.items():
            if name == OVERRIDES and self.per_host:
                continue
            field = self.field(name)
            default, rows = field.split(data.strip()) if isinstance(data, str) else (data, [])
            if rows and not default:
                raise Invalid(f'"{name}" has no default value', name)
            values[name] = field.load(default)
            if rows:
                overrides[name] = field.load_overrides(rows)
        return self.overridden(values, overrides | self._load_overrides(given)) if self.per_host else values

    def overridden(self, values: Values, overrides: Mapping[str, Mapping[str, Any]]) -> Values:
        """With exactly these values for hosts, groups first as Grid Engine lists them."""
        ordered = {
            name: dict(sorted(overrides[name].items(), key=lambda row: not row[0].startswith("@")))
            for name in self.by_name
            if overrides.get(name)
        }
        return values | {OVERRIDES: ordered}

    def mapped(self, values: Values, function: Callable[[Field, Any], Any]) -> Values:
        """With each value, those for hosts too, replaced by what `function` makes of it."""
        mapped = values | {
            field.name: function(field, values[field.name]) for field in self.fields if field.name in values
        }
        if self.per_host:
            mapped[OVERRIDES] = {
                name: {where: function(self.by_name[name], value) for where, value in rows.items()}
                for name, rows in values[OVERRIDES].items()
            }
        return mapped

    def _load_overrides(self, given: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
        data = given.get(OVERRIDES, {})
        if not isinstance(data, dict) or not all(isinstance(rows, dict) for rows in data.values()):
            raise Invalid('overrides must be like {"slots": {"node2": 4}}', OVERRIDES)
        for name in data:
            if not self.field(name).per_host:
                raise Invalid(f"{name} takes no values for hosts", name)
        return {name: self.field(name).load_overrides(rows.items()) for name, rows in data.items()}
