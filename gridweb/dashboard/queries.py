"""Query strings and posted forms as typed values, and links that change a query."""

from typing import TypeVar, get_origin, get_type_hints

from django.http import QueryDict

from gridweb.language.typed import convert

Typed = TypeVar("Typed")


def asked(query: QueryDict, kind: type[Typed]) -> Typed:
    """A field that was left blank is not given."""
    hints = get_type_hints(kind)
    filled = {name: [text.strip() for text in texts if text.strip()] for name, texts in query.lists()}
    given = {
        name: texts if get_origin(hints.get(name)) is list else texts[-1] for name, texts in filled.items() if texts
    }
    return convert(given, kind, from_text=True)


def changed(query: QueryDict, **changes: object) -> str:
    """The same query from its first page, with these values; None removes one."""
    copy = query.copy()
    for name, value in {"cursor": None, **changes}.items():
        copy.setlist(name, [] if value is None else [str(value)])
    return f"?{copy.urlencode(safe='*')}"
