"""Changes to one attribute, or to items in it: qconf's -mattr, -aattr, -dattr, -rattr and -purge."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from gridweb.cluster.description import OVERRIDES, Field, Kind, Values
from gridweb.cluster.kinds.sharing import QUOTA_SET
from gridweb.language.configuration.lists import Pairs, Several, items
from gridweb.language.configuration.quotas import LIMITS, parse_rule
from gridweb.language.configuration.types import Attributes, HostOrGroup
from gridweb.language.errors import Invalid, NotFound

How = Literal["modify", "add", "delete", "replace"]
RULE_LIMITS = Field("limit", LIMITS, "NONE", "The limits of one rule of a quota set.")


@dataclass(frozen=True, slots=True)
class Remark:
    """An item was not as the change supposed. That is no error."""

    what: Literal["present", "absent", "new", "first"]
    attribute: str
    item: str


@dataclass
class AttributeChange:
    """Of one object."""

    kind: Kind
    how: How
    attributes: Attributes
    remarks: list[Remark] = field(default_factory=list)

    def apply(self, values: Values, name: str, text: str, parts: Sequence[str | None]) -> Values:
        """A part is one of a queue's hosts or @groups, or one rule of a quota set. None is the object itself."""
        if name == self.kind.name_key:
            raise Invalid(f"cannot change {name}", name)
        described = self.kind.field(name)
        if self.kind is QUOTA_SET and name == "limit" and (any(parts) or self.how != "replace"):
            return values | {name: self._rules(values[name], text, parts)}
        default, rows = described.split(text.strip())
        if any(parts) and (rows or not described.per_host):
            raise Invalid(f"{name} {text} can be set only for the whole {self.kind.noun}", name)
        if None in parts and (default or not rows):
            values = values | {name: self._value(described, values.get(name, described.initial), default)}
        rows += [(part, default) for part in parts if part]
        return self._overridden(values, described, rows) if rows else values

    def _overridden(self, values: Values, described: Field, rows: list[tuple[str, str]]) -> Values:
        overrides = dict(described.overrides(values))
        for where, text in rows:
            where = HostOrGroup().parse(where.strip())
            if self.how == "delete" and (where not in overrides or not is_list(described)):
                overrides.pop(where, None)
            else:
                overrides[where] = self._value(described, overrides.get(where), text)
        return self.kind.overridden(values, values[OVERRIDES] | {described.name: overrides})

    def _rules(self, rules: list[str], text: str, parts: Sequence[str | None]) -> list[str]:
        parsed = [parse_rule(rule) for rule in rules]
        places = {key: i for i, rule in enumerate(parsed) for key in (str(i + 1), rule.name) if key}
        for part in parts:
            if part not in places:
                raise NotFound(f'there is no rule "{part or ""}": write set/rule with its name or number', "limit")
            rule = parsed[places[part]]
            parsed[places[part]] = replace(rule, limits=self._value(RULE_LIMITS, rule.limits, text))
        return QUOTA_SET.field("limit").load([str(rule) for rule in parsed])  # type: ignore[no-any-return]

    def _value(self, described: Field, old: Any, text: str) -> Any:
        """`old` is None for a host that has no value of its own yet."""
        if self.how == "delete" and not is_list(described):
            raise Invalid(f"{described.name} is not a list, so nothing can be deleted from it", described.name)
        if self.how == "replace" or not is_list(described):
            return described.load(text)
        pairs = isinstance(described.type, Pairs)
        if pairs and self.how == "delete":  # the value need not be given
            given = dict.fromkeys(item.partition("=")[0] for item in items(text))
        else:
            given = as_mapping(described.load(text))
        if not given:
            raise Invalid('"NONE" is not a valid list attribute value here.  Try using -rattr instead.', described.name)
        merged = given if old is None else self._merged(described, as_mapping(old), given)
        return merged if pairs else list(merged)

    def _merged(self, described: Field, old: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
        def identity(item: str) -> str:
            resource = described.type.refers_to == "complexes" and self.attributes.get(item)
            return resource.name if resource else item

        merged, known = dict(old), {identity(item): item for item in old}
        for item, value in given.items():
            present = known.get(identity(item))
            if present and self.how == "add":
                self.remarks.append(Remark("present", described.name, item))
                continue
            if present:
                merged.pop(present, None)
            elif self.how == "delete":
                self.remarks.append(Remark("absent", described.name, item))
            elif self.how == "modify" and (old or not merged):
                self.remarks.append(Remark("new" if old else "first", described.name, item))
            if self.how != "delete":
                merged[item] = value
        return merged


def is_list(described: Field) -> bool:
    return isinstance(described.type, Pairs | Several) and not described.type.choices


def as_mapping(value: list[str] | dict[str, Any]) -> dict[str, Any]:
    return value if isinstance(value, dict) else dict.fromkeys(value)


def purged(kind: Kind, values: Values, names: Collection[str], where: str) -> Values:
    """Without the values of these attributes for a host or @group. `hostlist` loses the entry itself."""
    names = {kind.field(name).name for name in names}
    overrides = {
        name: {key: value for key, value in rows.items() if key != where or name not in names}
        for name, rows in values[OVERRIDES].items()
    }
    hostlist = [entry for entry in values["hostlist"] if entry != where or "hostlist" not in names]
    return kind.overridden(values | {"hostlist": hostlist}, overrides)
