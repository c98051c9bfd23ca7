"""Plain SQL for the hot paths, on Django's connection. The ORM costs ten times a small statement, its cursor three.

Statements run on SQLite and on PostgreSQL; `dialect` has the pieces that differ.
"""

import threading
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache
from itertools import chain, groupby
from operator import itemgetter
from typing import Any, Protocol, cast

import msgspec
from django.db import DEFAULT_DB_ALIAS, connections

from gridweb.database.dialect import POSTGRESQL, among_integers, integers

Parameters = Sequence[Any]
INSERT_ROWS = 32
ALIKE_ROWS = 8  # from so many on, rows that differ only in an id are written by one statement
MAX_VALUES = 512  # in one of SQLite's IN lists
ADVANCE = """
    INSERT INTO database_counter (name, value) VALUES (%s, %s)
    ON CONFLICT (name) DO UPDATE SET value = database_counter.value + excluded.value
"""


class StaleWrite(Exception):
    """A conditional update found a row in another state than was read. The transaction is rolled back."""


class Backend(Protocol):
    """What both backends add to Django's."""

    outages: int  # how often this thread has found the database away

    def fetch(self, statement: str, parameters: Parameters) -> list[tuple[Any, ...]]: ...
    def fetch_among(self, statement: str, values: list[Any], parameters: Parameters) -> list[tuple[Any, ...]]: ...
    def insert(self, table: str, statement: str, rows: Sequence[Parameters]) -> None: ...
    def write(self, table: str, statement: str, rows: Sequence[Parameters]) -> int: ...
    def snapshot(self) -> AbstractContextManager[None]: ...
    def damage(self) -> list[str]: ...


class _Thread(threading.local):
    def __init__(self) -> None:
        self.backend = cast(Backend, connections[DEFAULT_DB_ALIAS])  # Django's look-up costs more than a query


_thread = _Thread()


def backend() -> Backend:
    return _thread.backend


def select(statement: str, parameters: Parameters = ()) -> list[tuple[Any, ...]]:
    """The statement is written as for Django, with `%s` and `%%`."""
    return backend().fetch(statement, parameters)


def select_among(statement: str, values: Collection[Any], parameters: Parameters = ()) -> list[tuple[Any, ...]]:
    """Run a statement whose `IN ({})` stands for a list of values, which come before its other parameters."""
    return backend().fetch_among(statement, list(values), parameters) if values else []


def execute(statement: str, parameters: Parameters = ()) -> list[tuple[Any, ...]]:
    """A statement that may change something. Its rows are those of RETURNING."""
    return backend().fetch(statement, parameters)


def delete(table: str, column: str, values: Collection[Any]) -> None:
    select_among(f"DELETE FROM {table} WHERE {column} IN ({{}})", values)


def insert(table: str, columns: Sequence[str], rows: Sequence[Parameters], conflict: str = "") -> None:
    """Many rows to a statement: at each statement a busy thread can take the interpreter for half a millisecond."""
    whole = len(rows) - len(rows) % INSERT_ROWS
    joined = [list(chain(*rows[start : start + INSERT_ROWS])) for start in range(0, whole, INSERT_ROWS)]
    for count, batches in (INSERT_ROWS, joined), (1, rows[whole:]):
        if batches:
            backend().insert(table, _insertion(table, tuple(columns), count, conflict), batches)


def insert_alike(table: str, columns: Sequence[str], rows: Sequence[tuple[Any, ...]]) -> None:
    """In order. Neighbours may differ only in the first column, which holds an id."""
    single: list[Parameters] = []
    for shared, group in groupby(rows, itemgetter(slice(1, None))):
        if len(alike := list(group)) < ALIKE_ROWS:
            single += alike
            continue
        insert(table, columns, single)
        single.clear()
        source = f"SELECT value{',%s' * len(shared)} FROM {integers()}"
        execute(f"INSERT INTO {table} ({quoted(columns)}) {source}", [*shared, _as_json([row[0] for row in alike])])
    insert(table, columns, single)


def _as_json(ids: list[int]) -> str:
    return msgspec.json.encode(ids).decode()


@lru_cache(maxsize=256)
def _insertion(table: str, columns: tuple[str, ...], rows: int, conflict: str) -> str:
    marks = ",".join([f"({','.join(['%s'] * len(columns))})"] * rows)
    return f"INSERT INTO {table} ({quoted(columns)}) VALUES {marks} {conflict}"


def update(table: str, columns: Sequence[str], guards: Sequence[str], rows: Sequence[Parameters]) -> None:
    """Each row gives new values for `columns`, then those that `guards` must still have."""
    if rows:
        _update(table, columns, " AND ".join(f'"{column}"=%s' for column in guards), rows, len(rows))


def update_alike(table: str, columns: Sequence[str], guard: str, alike: Mapping[tuple[Any, ...], list[int]]) -> None:
    """The ids of the rows that get the same values, by those values and then the one that `guard` must still have."""
    single: list[Parameters] = []
    for values, ids in alike.items():
        if len(ids) < ALIKE_ROWS:
            single += [(*values, row_id) for row_id in ids]
        else:
            _update(table, columns, f'"{guard}"=%s AND {among_integers("id")}', [(*values, _as_json(ids))], len(ids))
    update(table, columns, (guard, "id"), single)


def _update(table: str, columns: Sequence[str], condition: str, rows: Sequence[Parameters], expected: int) -> None:
    changes = ",".join(f'"{column}"=%s' for column in columns)
    if backend().write(table, f"UPDATE {table} SET {changes} WHERE {condition}", rows) != expected:
        raise StaleWrite(table)


def quoted(columns: Iterable[str]) -> str:
    return ",".join(f'"{column}"' for column in columns)


def snapshot() -> AbstractContextManager[None]:
    """Reads inside see one moment, so that a job that moves on is neither missed nor seen twice. Blocks no writer."""
    return backend().snapshot()


def counters() -> dict[str, int]:
    return dict(select("SELECT name, value FROM database_counter"))


def advance(counter: str, count: int = 1) -> range:
    """Take the next numbers. Writers take turns, so numbers are committed in order."""
    returning = "RETURNING value" * POSTGRESQL  # SQLite has it only since 3.35, and RHEL 9 has 3.34
    returned = execute(ADVANCE + returning, [counter, count])
    ((last,),) = returned or select("SELECT value FROM database_counter WHERE name = %s", [counter])
    return range(last - count + 1, last + 1)
