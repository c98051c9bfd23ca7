"""The types of single settings. Each reads qconf text and JSON into one stored JSON value, and writes that as text."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from gridweb.language.errors import Invalid
from gridweb.language.hostnames import parse_host
from gridweb.language.values import NUMBER, Complex, parse_bool, parse_number, parse_time

Schema = dict[str, Any]
Reference = tuple[str, str]  # a kind's key, and an object's name
Attributes = Mapping[str, Complex]  # by name and by shortcut

LARGEST = 2**32 - 1
INTEGER = re.compile(r"[-+]?[0-9]{1,18}")
DECIMAL = re.compile(r"-?[0-9]{1,9}\.[0-9]{1,6}")
NAME = re.compile(r"""(?![.#])[^\s/:'"\\\[\]{}|()@%,=*?]{1,255}""")
ACCOUNT = re.compile(r"""[^\s/:'"\[\]{}|(),=*?@#][^\s/:'"\[\]{}|(),=*?]{0,254}(?<!\\)""")


def is_none(text: str) -> bool:
    return text.lower() == "none"


def natural(text: str) -> str | float | bool:
    """As a JSON number or boolean, where `spelled` gives the very same text back."""
    if INTEGER.fullmatch(text) and str(int(text)) == text:
        return int(text)
    if DECIMAL.fullmatch(text) and str(float(text)) == text:
        return float(text)
    return {"true": True, "false": False}.get(text, text)


def spelled(data: object) -> str:
    if data is None:
        return "NONE"
    if isinstance(data, bool):
        return str(data).lower()
    if isinstance(data, str | int | float):
        return str(data)
    raise Invalid("a single value is needed here, not a list or an object")


class Type:
    choices: tuple[str, ...] = ()
    refers_to: str | None = None  # the key of the kind that the value names

    def parse(self, text: str) -> Any:
        raise NotImplementedError

    def schema(self) -> Schema:
        return {"type": "string"}

    def show(self, value: Any) -> str:
        return spelled(value)

    def text_of(self, data: Any) -> str:
        """Unchecked JSON as qconf text, so that every door's input meets the same parser."""
        return spelled(data)

    def references(self, value: Any) -> Iterable[Reference]:
        return ()

    def checked(self, value: Any, attributes: Attributes) -> Any:
        """The value as it is stored, given the complexes, all of those it refers to among them."""
        return value


@dataclass(frozen=True)
class Name(Type):
    """Of a queue, a project and the like; with `refers_to`, of one that must exist."""

    refers_to: str | None = None
    pattern: re.Pattern[str] = NAME

    def parse(self, text: str) -> str:
        if not self.pattern.fullmatch(text) or text.upper() in {"NONE", "ALL", "TEMPLATE"}:
            raise Invalid(f'"{text}" is not a valid name')
        return text

    def references(self, value: str) -> Iterable[Reference]:
        return [(self.refers_to, value)] if self.refers_to else []


ANY_NAME = Name()
COMPLEX_NAME = Name("complexes")
USER = Name(pattern=ACCOUNT)
MEMBER = Name(pattern=re.compile("@?" + ACCOUNT.pattern))  # a user, or @ and a Unix group


class HostName(Type):
    def parse(self, text: str) -> str:
        if text.lower() in {"none", "template"}:
            raise Invalid(f'"{text}" is not a host name')
        return parse_host(text)


class GroupName(Type):
    def parse(self, text: str) -> str:
        if not text.startswith("@") or not NAME.fullmatch(text[1:]):
            raise Invalid(f'Hostgroup name "{text}" is not valid')
        return text


class HostOrGroup(Type):
    refers_to = "host-groups"

    def parse(self, text: str) -> str:
        name = (GroupName() if text.startswith("@") else HostName()).parse(text)
        if name == "global":
            raise Invalid('"global" stands for the whole cluster and is not a host')
        return name

    def references(self, value: str) -> Iterable[Reference]:
        return [(self.refers_to, value)] if value.startswith("@") else []


@dataclass(frozen=True)
class Text(Type):
    """Kept as written, if `check` passes it."""

    check: Callable[[str], object] = str

    def parse(self, text: str) -> str:
        if not text:
            raise Invalid("a value is needed")
        self.check(text)
        return text


@dataclass(frozen=True)
class Maybe(Type):
    """NONE, which is null, or a value."""

    of: Type = Text()
    none: str = "NONE"

    def __post_init__(self) -> None:
        object.__setattr__(self, "refers_to", self.of.refers_to)

    def parse(self, text: str) -> Any:
        return None if is_none(text) else self.of.parse(text)

    def show(self, value: Any) -> str:
        return self.none if value is None else self.of.show(value)

    def schema(self) -> Schema:
        return self.of.schema() | {"nullable": True}

    def references(self, value: Any) -> Iterable[Reference]:
        return () if value is None else self.of.references(value)


@dataclass(frozen=True)
class Integer(Type):
    least: int = 0
    most: int = LARGEST

    def parse(self, text: str) -> int:
        if not INTEGER.fullmatch(text) or not self.least <= int(text) <= self.most:
            raise Invalid(f'"{text}" is not a whole number from {self.least} to {self.most}')
        return int(text)

    def schema(self) -> Schema:
        return {"type": "integer", "minimum": self.least, "maximum": self.most}


@dataclass(frozen=True)
class Real(Type):
    signed: bool = False

    def parse(self, text: str) -> float:
        number = parse_number(text)
        if abs(number) > 1e18 or (number < 0 and not self.signed):
            raise Invalid(f'"{text}" is {"negative" if -1e18 <= number < 0 else "too large"}')
        return number

    def show(self, value: float) -> str:
        # Six places, as Grid Engine has it, unless loading that again would change the value.
        return f"{value:f}" if float(f"{value:f}") == value else repr(value)

    def schema(self) -> Schema:
        return {"type": "number"} | ({} if self.signed else {"minimum": 0})


@dataclass(frozen=True)
class Flag(Type):
    spelling: tuple[str, str] = ("FALSE", "TRUE")

    def parse(self, text: str) -> bool:
        return parse_bool(text)

    def show(self, value: bool) -> str:
        return self.spelling[value]

    def schema(self) -> Schema:
        return {"type": "boolean"}


@dataclass(frozen=True)
class Choice(Type):
    choices: tuple[str, ...]
    or_number: Integer | None = None

    def parse(self, text: str) -> str | int:
        for choice in self.choices:
            if choice.lower() == text.lower():
                return choice
        if self.or_number and INTEGER.fullmatch(text):
            return self.or_number.parse(text)
        raise Invalid(f'"{text}" is none of {", ".join(self.choices)}{" or a number" if self.or_number else ""}')

    def schema(self) -> Schema:
        words = {"type": "string", "enum": list(self.choices)}
        return {"oneOf": [words, self.or_number.schema()]} if self.or_number else words


class AsWritten(Type):
    """An amount or a word whose spelling is kept: `1:00:00` stays that, and `3600` is a number."""

    def parse(self, text: str) -> Any:
        return natural(text)

    def schema(self) -> Schema:
        return {"oneOf": [{"type": "string"}, {"type": "number"}, {"type": "boolean"}]}


@dataclass(frozen=True)
class Word(AsWritten):
    """A column of a table, which `of` must be able to read."""

    of: Type = Text()

    def parse(self, text: str) -> Any:
        if not re.fullmatch(r"[^\s#]+", text):
            raise Invalid(f'"{text}" is not one word')
        self.of.parse(text)
        return natural(text)


@dataclass(frozen=True)
class Amount(AsWritten):
    measure: Callable[[str], float]
    finite: bool = False
    positive: bool = False

    def parse(self, text: str) -> Any:
        amount = self.measure(text)
        if amount < 0 or (self.positive and amount == 0):
            raise Invalid(f'"{text}" must be {"above" if self.positive else "at least"} zero')
        if self.finite and math.isinf(amount):
            raise Invalid(f'"{text}" must be finite')
        return natural(text)

    def schema(self) -> Schema:
        return {"oneOf": [{"type": "string"}, {"type": "number"}]}


AS_WRITTEN = AsWritten()
TIME = Amount(parse_time)
SPAN = Amount(parse_time, finite=True)
PERIOD = Amount(parse_time, finite=True, positive=True)
MEMORY = Amount(parse_number)

TERM = re.compile(rf"([-+]?)(?:({NUMBER.pattern})(?=[-+]|$)|\$?([^-+*\s]+)(?:\*({NUMBER.pattern}))?)")


def parse_formula(text: str) -> list[tuple[str | None, float]]:
    """The terms of a weighted sum such as `load_avg*2-slots+1`. None stands for a constant."""
    terms: list[tuple[str | None, float]] = []
    position = 0
    while position < len(text) or not terms:
        term = TERM.match(text, position)
        if not term or (terms and not term[1]):
            raise Invalid(f'"{text}" is not a sum of numbers and terms like resource*weight')
        terms.append((term[5], parse_number(term[2] or term[6] or "1") * (-1 if term[1] == "-" else 1)))
        position = term.end()
    return terms


class Formula(Type):
    refers_to = "complexes"

    def parse(self, text: str) -> str:
        parse_formula(text)
        return text

    def references(self, value: str) -> Iterable[Reference]:
        return [(self.refers_to, name) for name, _ in parse_formula(value) if name]

    def checked(self, value: str, attributes: Attributes) -> str:
        for _, name in self.references(value):
            if attributes[name].type not in {"INT", "DOUBLE", "TIME", "MEMORY", "BOOL", "RSMAP"}:
                raise Invalid(f'"{name}" is not a number, so it cannot be part of a formula')
        return value
