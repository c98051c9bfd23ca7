"""What makes a complex attribute sound."""

import math

from gridweb.cluster.description import Values, blaming
from gridweb.cluster.inventory import Draft
from gridweb.cluster.kinds.hosts import COMPLEX
from gridweb.cluster.resolve import resolve_complex
from gridweb.cluster.standard import STANDARD_COMPLEXES
from gridweb.language.configuration.types import is_none
from gridweb.language.errors import Conflict, Invalid
from gridweb.language.values import TEXT_TYPES, Complex, parse_value

PLAIN_TEXT = {"STRING", "RESTRING"}  # Grid Engine's versions differ in which of these the standard complexes have


def check_complexes(draft: Draft) -> None:
    for kind, name, _, after in draft.changes():
        if kind is COMPLEX and after:
            values = after.values | {"shortcut": after.values["shortcut"] or name}
            attribute = resolve_complex(name, values)
            _check_comparison(attribute)
            _check_default(attribute)
            _check_standard(name, values)
            draft.put(COMPLEX, name, values)
    if lost := sorted(STANDARD_COMPLEXES.keys() - draft.objects[COMPLEX].keys()):
        raise Conflict(f'The built-in complex "{lost[0]}" cannot be deleted')
    owners = {name: name for name in draft.objects[COMPLEX]}
    for name, stored in draft.objects[COMPLEX].items():
        shortcut = stored.values["shortcut"]
        if owners.setdefault(shortcut, name) != name:
            raise Conflict(f'complexes "{owners[shortcut]}" and "{name}" are both called "{shortcut}"', "shortcut")


def _check_comparison(attribute: Complex) -> None:
    name, consumable = attribute.name, attribute.consumable != "NO"
    if attribute.relation == "EXCL":
        if attribute.type != "BOOL":
            raise Invalid(f'Complex "{name}" must be BOOL to use EXCL as relational operator', "relop")
        if not consumable:
            raise Invalid(f'Exclusive complex "{name}" must be a consumable', "consumable")
    elif consumable and attribute.type in {*TEXT_TYPES, "BOOL"}:
        raise Invalid(f'Complex "{name}" of type "{attribute.type}" cannot be a consumable', "consumable")
    elif consumable and attribute.relation != "<=":
        raise Invalid(f'Consumable "{name}" can have only <= as its relational operator', "relop")
    elif not consumable and attribute.type == "RSMAP":
        raise Invalid(f'Complex "{name}" of type "RSMAP" must be a consumable', "consumable")
    elif attribute.type in {*TEXT_TYPES, "BOOL"} and attribute.relation not in {"==", "!="}:
        raise Invalid(f'Complex "{name}" of type "{attribute.type}" can be compared only with == or !=', "relop")


def _check_default(attribute: Complex) -> None:
    name = attribute.name
    with blaming("default"):
        default = 0 if is_none(attribute.default) else parse_value(attribute, attribute.default)
    if default in {0, "0"}:
        if attribute.consumable != "NO" and attribute.requestable == "NO":
            raise Invalid(f'Consumable "{name}" needs a default value because it is not requestable', "default")
    elif isinstance(default, str) or attribute.consumable == "NO":
        raise Invalid(f'Complex "{name}" cannot have a (non-zero) default value', "default")
    elif attribute.requestable == "FORCED":
        raise Invalid(f'Consumable "{name}" cannot have a (non-zero) default value because it is forced', "default")
    elif not 0 < default < math.inf:
        raise Invalid(f'the default of consumable "{name}" must be finite and not negative', "default")


def _check_standard(name: str, values: Values) -> None:
    standard = STANDARD_COMPLEXES.get(name, values)
    if values["type"] != standard["type"] and {values["type"], standard["type"]} != PLAIN_TEXT:
        raise Invalid(f'The type of the complex "{name}" cannot be changed due to its built in status', "type")
    if name == "slots" and values["consumable"] != standard["consumable"]:
        raise Invalid('The complex "slots" must stay a consumable that is booked for each slot', "consumable")
