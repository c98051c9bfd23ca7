"""JSON through the standard library's C half alone. Importing `json` would add half to a q-command's time."""

from _json import encode_basestring_ascii, make_scanner

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Options:
    strict = True
    object_hook = object_pairs_hook = array_hook = None
    parse_float = parse_constant = float
    parse_int = int


def loads(text: str) -> "Any":
    try:
        return make_scanner(_Options)(text, 0)[0]  # type: ignore[arg-type]
    except (StopIteration, SystemError):  # how the scanner says so when `json` itself is not loaded
        raise ValueError("not JSON") from None


def dumps(value: object) -> str:
    if isinstance(value, str):
        return encode_basestring_ascii(value)
    if isinstance(value, dict):
        return "{" + ",".join([f"{dumps(key)}:{dumps(item)}" for key, item in value.items()]) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(dumps, value)) + "]"
    return "null" if value is None else str(value).lower()
