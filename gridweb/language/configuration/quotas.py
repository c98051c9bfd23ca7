"""Resource quota sets: their rules, and the file that holds them in braces."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from gridweb.language.configuration.files import key_and_value, logical_lines
from gridweb.language.configuration.lists import Resources
from gridweb.language.configuration.types import (
    ANY_NAME,
    Attributes,
    Formula,
    Reference,
    Schema,
    Type,
    is_none,
    spelled,
)
from gridweb.language.errors import Invalid

FILTERS = ("users", "projects", "pes", "queues", "hosts")
SCOPE = re.compile(r"[^{},;]+(?:,[^{},;]+)*")
LIMITS = Resources()


@dataclass(frozen=True, slots=True)
class Rule:
    name: str | None
    filters: dict[str, str]
    limits: dict[str, Any]

    def __str__(self) -> str:
        filters = (f"{key} {self.filters[key]}" for key in FILTERS if key in self.filters)
        return " ".join([*([f"name {self.name}"] if self.name else []), *filters, "to", LIMITS.show(self.limits)])


def parse_rule(text: str) -> Rule:
    words = ",".join(part.strip() for part in text.split(",")).split()
    parts = dict(zip(map(str.lower, words[::2]), words[1::2], strict=False))
    if len(parts) * 2 != len(words) or list(parts)[-1:] != ["to"] or is_none(parts["to"]):
        raise Invalid(f'"{text}" is not like [name NAME] [FILTER LIST]... to RESOURCE=LIMIT,...')
    limits, name = LIMITS.parse(parts.pop("to")), parts.pop("name", None)
    for key, scope in parts.items():
        if key not in FILTERS:
            raise Invalid(f'"{key}" is none of the filters {", ".join(FILTERS)}')
        if not SCOPE.fullmatch(scope[1:-1] if scope[0] + scope[-1] == "{}" else scope):
            raise Invalid(f'"{scope}" is neither a list nor a list in braces')
    return Rule(name and ANY_NAME.parse(name), parts, limits)


def formulas(rule: Rule) -> dict[str, str]:
    """The limits that are worked out for each host, like `$num_proc*2`."""
    return {name: limit for name, limit in rule.limits.items() if "$" in spelled(limit)}


class Rules(Type):
    """A list of rules, each as its text. On one line they are apart by semicolons."""

    refers_to = "complexes"

    def parse(self, text: str) -> list[str]:
        rules = [parse_rule(part.strip()) for part in text.split(";")]
        names = [rule.name for rule in rules if rule.name]
        if len(set(names)) < len(names):
            raise Invalid(f"two of the rules {', '.join(names)} have the same name")
        for rule in rules:
            for formula in formulas(rule).values():
                Formula().parse(formula)
                if not rule.filters.get("hosts", "").startswith("{"):
                    raise Invalid(f'"{formula}" needs a rule that counts each host apart, with hosts {{...}}')
        return [str(rule) for rule in rules]

    def show(self, value: list[str]) -> str:
        return "; ".join(value)

    def text_of(self, data: Any) -> str:
        return self.show([spelled(rule) for rule in data]) if isinstance(data, list) else spelled(data)

    def schema(self) -> Schema:
        return {"type": "array", "items": {"type": "string"}, "minItems": 1}

    def references(self, value: list[str]) -> Iterable[Reference]:
        for rule in map(parse_rule, value):
            yield from LIMITS.references(rule.limits)
            for formula in formulas(rule).values():
                yield from Formula().references(formula)

    def checked(self, value: list[str], attributes: Attributes) -> list[str]:
        rules = []
        for rule in map(parse_rule, value):
            LIMITS.checked(rule.limits | dict.fromkeys(formulas(rule), 0), attributes)
            limits = {attributes[name].name: limit for name, limit in rule.limits.items()}
            rules.append(str(replace(rule, limits=limits)))
        return rules


def read_quota_sets(text: str) -> Iterator[dict[str, Any]]:
    """The settings in each pair of braces, with `limit` as a list."""
    settings: dict[str, Any] | None = None
    for line in logical_lines(text):
        key, value = key_and_value(line)
        if line == "{" and settings is None:
            settings = {"limit": []}
        elif settings is None:
            raise Invalid(f'"{line}" is outside the braces of a resource quota set')
        elif line == "}":
            yield settings
            settings = None
        elif key == "limit":
            settings[key].append(value)
        elif key in settings:
            raise Invalid(f'attribute "{key}" appears more than once', key)
        else:
            settings[key] = value
    if settings is not None:
        raise Invalid('the last resource quota set lacks its closing "}"')
