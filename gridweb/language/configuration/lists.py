"""The types of settings that hold several things."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from gridweb.language.configuration.types import (
    AS_WRITTEN,
    COMPLEX_NAME,
    USER,
    Attributes,
    Name,
    Reference,
    Schema,
    Type,
    is_none,
    spelled,
)
from gridweb.language.errors import Invalid
from gridweb.language.values import TEXT_TYPES, Complex, parse_value

MAX_IDS = 4096
ITEM = re.compile(r"(?:[^\s,()]|\([^()]*\)|[()])++")  # separators inside parentheses do not count
RESOURCE_MAP = re.compile(r"([0-9]{1,9})(?:\(([^()]*)\))?")
ID_RANGE = re.compile(r"([0-9]{1,9})-([0-9]{1,9})")
SLOTWISE = re.compile(r"slots=([0-9]{1,9})\(([^()]+)\)")
SLOTWISE_QUEUE = re.compile(r"([^:]+)(?::([0-9]{1,9}))?(?::(sr|lr))?")
QUEUEWISE = re.compile(r"([^=]+)(?:=[0-9]{1,9})?")


def items(text: str) -> list[str]:
    if not text:
        raise Invalid("a value is needed; NONE is the empty list")
    found = ITEM.findall(text)
    if len(found) > 1 and any(map(is_none, found)):
        raise Invalid("NONE is the empty list, and cannot stand beside other items")
    return [item for item in found if not is_none(item)]


def one_item(data: object) -> str:
    text = spelled(data)
    if not ITEM.fullmatch(text) or is_none(text):
        raise Invalid(f'"{text}" cannot be an item of a list')
    return text


@dataclass(frozen=True)
class Several(Type):
    """Items apart by blanks or commas; a repeated one counts once."""

    of: Type
    separator: str = " "
    none: str = "NONE"

    def __post_init__(self) -> None:
        object.__setattr__(self, "refers_to", self.of.refers_to)
        object.__setattr__(self, "choices", self.of.choices)

    def parse(self, text: str) -> list[str]:
        chosen = dict.fromkeys(self.of.parse(item) for item in items(text))
        return [choice for choice in self.choices if choice in chosen] if self.choices else list(chosen)

    def show(self, value: list[str]) -> str:
        return self.separator.join(value) or self.none

    def text_of(self, data: Any) -> str:
        return self.show([one_item(item) for item in data]) if isinstance(data, list) else spelled(data)

    def schema(self) -> Schema:
        return {"type": "array", "items": self.of.schema()}

    def references(self, value: list[str]) -> Iterable[Reference]:
        return (reference for item in value for reference in self.of.references(item))


@dataclass(frozen=True)
class Pairs(Type):
    """`name=value,...`"""

    key: Type = COMPLEX_NAME
    of: Type = AS_WRITTEN

    def __post_init__(self) -> None:
        object.__setattr__(self, "refers_to", self.key.refers_to)

    def parse(self, text: str) -> dict[str, Any]:
        pairs = {}
        for item in items(text):
            name, _, value = item.partition("=")
            if not value:
                raise Invalid(f'"{name}" has no value')
            if (key := self.key.parse(name)) in pairs:
                raise Invalid(f'"{name}" is given twice')
            pairs[key] = self.of.parse(value)
        return pairs

    def show(self, value: dict[str, Any]) -> str:
        return ",".join(f"{name}={self.of.show(item)}" for name, item in value.items()) or "NONE"

    def text_of(self, data: Any) -> str:
        if not isinstance(data, dict):
            return spelled(data)
        return ",".join(one_item(f"{self.key.parse(name)}={spelled(item)}") for name, item in data.items()) or "NONE"

    def schema(self) -> Schema:
        return {"type": "object", "additionalProperties": self.of.schema()}

    def references(self, value: dict[str, Any]) -> Iterable[Reference]:
        return (reference for name in value for reference in self.key.references(name))


@dataclass(frozen=True)
class Accounts(Pairs):
    """`user=account,...`"""

    key: Type = USER
    of: Type = USER

    def parse(self, text: str) -> dict[str, Any]:
        pairs = super().parse(text)
        if "root" in (*pairs, *pairs.values()):
            raise Invalid("root cannot be mapped, and nobody can be mapped to root")
        if len(set(pairs.values())) < len(pairs):
            raise Invalid("two users cannot share an account, since each could act as the other")
        return pairs


class Resources(Pairs):
    """Values of complexes, each in its complex's type."""

    def checked(self, value: dict[str, Any], attributes: Attributes) -> dict[str, Any]:
        if len({attributes[name].name for name in value}) < len(value):
            raise Invalid(f'"{self.show(value)}" gives a resource both by its name and by its shortcut')
        for name, item in value.items():
            try:
                parse_value(attributes[name], spelled(item))
            except Invalid as refusal:
                raise Invalid(f"{name}={spelled(item)}: {refusal.message}") from None
        return value


class Capacities(Resources):
    """A complex_values list, which is stored by full names."""

    def checked(self, value: dict[str, Any], attributes: Attributes) -> dict[str, Any]:
        for name, item in super().checked(value, attributes).items():
            attribute = attributes[name]
            if attribute.type == "RSMAP":
                resource_ids(attribute, spelled(item))
            elif attribute.consumable != "NO" and attribute.type not in TEXT_TYPES and spelled(item).startswith("-"):
                raise Invalid(f"{name}={spelled(item)}: a consumable cannot be negative")
        return {attributes[name].name: item for name, item in value.items()}


def resource_ids(attribute: Complex, text: str) -> tuple[str, ...]:
    """The ids in `2(a b)` or `4(0-3)`. A bare count numbers them from 0; an id given twice can be granted twice."""
    match = RESOURCE_MAP.fullmatch(text)
    if not match or int(match[1]) > MAX_IDS:
        raise Invalid(f"{attribute.name}={text}: write a count of at most {MAX_IDS} and its ids, like 2(a b) or 4(0-3)")
    count = int(match[1])
    if match[2] is None:
        return tuple(map(str, range(count)))
    ids: list[str] = []
    for word in match[2].replace(",", " ").split():
        span = ID_RANGE.fullmatch(word)
        ids += map(str, range(int(span[1]), int(span[2]) + 1)[: count + 1]) if span else [word]
        if len(ids) > count:
            break
    if len(ids) != count:
        raise Invalid(f"{attribute.name}={text}: the number of ids is not {count}")
    return tuple(ids)


class Subordinate(Type):
    """`queue`, `queue=slots`, or slot by slot `slots=4(queue:order:sr,...)`."""

    refers_to = "queues"

    def parse(self, text: str) -> str:
        self.references(text)
        return text

    def references(self, value: str) -> Iterable[Reference]:
        if slotwise := SLOTWISE.fullmatch(value):
            queues = [SLOTWISE_QUEUE.fullmatch(item) for item in items(slotwise[2].strip())]
        else:
            queues = [QUEUEWISE.fullmatch(value)]
        if not queues or not all(queues):
            raise Invalid(f'"{value}" is neither queue[=slots] nor slots=N(queue[:order[:sr|lr]],...)')
        return [(self.refers_to, Name().parse(queue[1])) for queue in queues if queue]


def parse_parameters(text: str) -> dict[str, str]:
    """A list such as qmaster_params, by names in upper case. A bare name is switched on."""
    pairs = (item.partition("=") for item in re.split(r"[\s,;]+", text))
    return {name.upper(): value if sign else "true" for name, sign, value in pairs}
