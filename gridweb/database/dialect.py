"""The pieces of SQL that SQLite and PostgreSQL write differently.

All else is written once, in what both understand, so a subquery in FROM needs a name. SQLite's hints (`INDEXED BY`,
`+column`, `CROSS JOIN ... ON`) may stay: the PostgreSQL backend drops them.
"""

import re
from collections.abc import Iterable

from django.conf import settings

POSTGRESQL = bool(settings.DATABASE_URL)
LEAST, GREATEST, LIKE_IN_ANY_CASE = ("least", "greatest", "ILIKE") if POSTGRESQL else ("min", "max", "LIKE")
GLOB = "~" if POSTGRESQL else "GLOB"  # takes what `glob` gives
GLOB_PIECES = re.compile(r"\[(\^?+)(.[^]]*)]|.", re.DOTALL)
NOTHING = "(?!)"


def json_text(document: str, key: str | int) -> str:
    """A member of an object or an item of a list. An empty text has none."""
    if not POSTGRESQL:
        return f"json_extract(nullif({document}, ''), '{_path(key)}')"
    # PostgreSQL would refuse the whole document for a NUL or a surrogate anywhere in it.
    readable = rf"replace(replace(nullif({document}, ''), '\u0000', '\u0001'), '\ud', '\u1')"
    return f"({readable}::json ->> {key!r})"


def json_number(document: str, key: str | int) -> str:
    if not POSTGRESQL:
        return f"json_extract({document}, '{_path(key)}')"
    return f"{json_text(document, key)}::float8"


def json_integer(document: str, key: str | int) -> str:
    return f"{json_text(document, key)}::bigint" if POSTGRESQL else json_number(document, key)


def json_items(document: str, key: int | None = None) -> str:
    """A table of a list's items, as text in the column `value`. With a key, of the list within that list."""
    if POSTGRESQL:
        return f"json_array_elements_text({document}::json{'' if key is None else f' -> {key}'})"
    return f"json_each({document})" if key is None else f"json_each({document}, '{_path(key)}')"


def integers() -> str:
    """A table whose parameter is a JSON list. They are in its column `value`, in order."""
    return "unnest(translate(%s, '[]', '{}')::bigint[]) value" if POSTGRESQL else "json_each(%s)"


def among_integers(column: str) -> str:
    """A condition whose parameter is a JSON list. With ANY, PostgreSQL might parse the list again for each row."""
    return f"{column} IN (SELECT value FROM {integers()})"


def among_few(column: str, query: str) -> str:
    """A condition that looks up what the query finds. PostgreSQL may expect many, and would then read all rows."""
    return f"{column} = ANY(ARRAY({query}))" if POSTGRESQL else f"{column} IN ({query})"


def looking_up(table: str, name: str, condition: str) -> str:
    """A join that takes the rows before it one by one. PostgreSQL might read them all first, despite a LIMIT."""
    if POSTGRESQL:
        return f"CROSS JOIN LATERAL (SELECT * FROM {table} WHERE {condition} OFFSET 0) {name}"
    return f"CROSS JOIN {table} {name} ON {condition}"


def pinned(first: str, second: str, value: str) -> str:
    """A condition: one column equals a parameter, and another this constant. Sort with `order_within` both.

    PostgreSQL then has to take the index of both. It might walk that of one to its end, looking for the other.
    """
    if POSTGRESQL:
        return f"{first} = ANY(ARRAY[%s]) AND {second} BETWEEN '{value}' AND '{value}'"
    return f"{first} = %s AND {second} = '{value}'"


def order_within(fixed: Iterable[str], order: str) -> str:
    direction = " DESC" * order.endswith(" DESC")
    return ", ".join([*(column + direction for column in fixed), order]) if POSTGRESQL else order


def merged(selects: Iterable[str], order: str, limit: int, offset: int = 0, fixed: Iterable[str] = ()) -> str:
    """The first rows of selects that each come from an index in this order. SQLite reads no further by itself."""
    if POSTGRESQL:
        own = f"ORDER BY {order_within(fixed, order)} LIMIT {offset + limit:d}"
        selects = (f"SELECT * FROM ({select} {own}) own" for select in selects)
    return f"{' UNION ALL '.join(selects)} ORDER BY {order} LIMIT {limit:d} OFFSET {offset:d}"


def json_list_of(column: str) -> str:
    return f"coalesce(json_agg({column})::text, '[]')" if POSTGRESQL else f"json_group_array({column})"


def json_without(document: str, keys: Iterable[str]) -> str:
    """Of an object that is written in ASCII."""
    if not POSTGRESQL:
        return f"json_remove({document}, {','.join(repr(_path(key)) for key in keys)})"
    # Backslashes and their escapes are hidden meanwhile, behind two letters that ASCII lacks.
    hidden = rf"replace(replace({document}, '\\', 'ß'), '\u', 'ü')"
    kept = f"SELECT json_object_agg(key, value) FROM json_each({hidden}::json) WHERE key != ALL(ARRAY{list(keys)})"
    return rf"replace(replace(coalesce(({kept}), json_build_object())::text, 'ü', '\u'), 'ß', '\\')"


def total(expression: str) -> str:
    """A sum that is 0.0 over no rows."""
    return f"coalesce(sum({expression}), 0)::float8" if POSTGRESQL else f"total({expression})"


def floor(expression: str) -> str:
    """Of a number that is not negative."""
    return f"floor({expression})::bigint" if POSTGRESQL else f"CAST({expression} AS INTEGER)"


def date_of(day: str) -> str:
    """A day since 1970, as YYYY-MM-DD."""
    if POSTGRESQL:
        return f"to_char(date '1970-01-01' + {day}::integer, 'YYYY-MM-DD')"
    return f"date({day} * 86400, 'unixepoch')"


def glob(pattern: str | None) -> str | None:
    """The parameter for GLOB, from a pattern with `*`, `?` and `[a-z]`."""
    if pattern is None or not POSTGRESQL:
        return pattern
    return f"^{GLOB_PIECES.sub(_as_regular_expression, pattern)}$"


def _as_regular_expression(piece: re.Match[str]) -> str:
    if piece[2] is None:
        return {"*": ".*", "?": ".", "[": NOTHING}.get(piece[0]) or _literal(piece[0])
    spans = re.findall(r"([^]])-(.)|(.)", piece[2], re.DOTALL)
    members = (f"{_literal(low)}-{_literal(max(low, high))}" if low else _literal(one) for low, high, one in spans)
    return f"[{piece[1]}{''.join(members)}]"


def _literal(character: str) -> str:
    return f"\\U{ord(character):08x}"


def _path(key: str | int) -> str:
    return f"$[{key}]" if isinstance(key, int) else f"$.{key}"
