"""Checks plain data against a type, and names the field that is wrong."""

import re
from typing import TypeVar

import msgspec

from gridweb.language.errors import Invalid

Typed = TypeVar("Typed")
COMPLAINT = re.compile(r"(.*?)(?: - at `(?:key` in `)?\$\.?(.*)`)?", re.DOTALL)
NAMED_FIELD = re.compile(r"field `(.*)`")


def convert(data: object, kind: type[Typed], from_text: bool = False) -> Typed:
    try:
        return msgspec.convert(data, kind, strict=not from_text)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        complaint = COMPLAINT.fullmatch(str(error))
        assert complaint
        named = NAMED_FIELD.search(complaint[1])
        field = ".".join(filter(None, (complaint[2], named and named[1]))).removesuffix("[...]")
        raise Invalid(f"{field}: {complaint[1]}" if complaint[2] else complaint[1], field or None) from None
