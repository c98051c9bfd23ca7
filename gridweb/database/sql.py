"""Plain SQL for the hot paths, on Django's connection. The ORM costs ten times a small statement, its cursor three."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any, cast

from django.db import DEFAULT_DB_ALIAS, connections

Parameters = Sequence[Any]
INSERT_ROWS = 32
MAX_VALUES = 5000  # in one IN list


class StaleWrite(Exception):
    """A conditional update found a row in another state than was read. The transaction is rolled back."""


def sqlite() -> sqlite3.Connection:
    database = connections[DEFAULT_DB_ALIAS]
    if database.connection is None:
        database.ensure_connection()
    return cast(sqlite3.Connection, database.connection)


def select(statement: str, parameters: Parameters = ()) -> list[tuple[Any, ...]]:
    """The statement is written as for Django, with `%s` and `%%`."""
    return sqlite().execute(statement % (("?",) * len(parameters)), parameters).fetchall()


def select_among(statement: str, values: Collection[Any], parameters: Parameters = ()) -> list[tuple[Any, ...]]:
    """Run a statement whose `{}` stands for a list of values, which come before its other parameters."""
    listed = list(values)
    rows = []
    for start in range(0, len(listed), MAX_VALUES):
        some = listed[start : start + MAX_VALUES]
        rows += select(statement.format(",".join(["%s"] * len(some))), [*some, *parameters])
    return rows


def insert(table: str, columns: Sequence[str], rows: Sequence[Parameters], conflict: str = "") -> None:
    """Many rows to a statement: at each statement a busy thread can take the interpreter for half a millisecond."""
    whole = len(rows) - len(rows) % INSERT_ROWS
    joined = [list(chain(*rows[start : start + INSERT_ROWS])) for start in range(0, whole, INSERT_ROWS)]
    for count, batches in (INSERT_ROWS, joined), (1, rows[whole:]):
        if batches:
            marks = ",".join([f"({','.join('?' * len(columns))})"] * count)
            sqlite().executemany(f"INSERT INTO {table} ({quoted(columns)}) VALUES {marks} {conflict}", batches)


def update(table: str, columns: Sequence[str], guards: Sequence[str], rows: Sequence[Parameters]) -> None:
    """Each row gives new values for `columns`, then those that `guards` must still have."""
    if rows:
        changes = ",".join(f'"{column}"=?' for column in columns)
        condition = " AND ".join(f'"{column}"=?' for column in guards)
        if sqlite().executemany(f"UPDATE {table} SET {changes} WHERE {condition}", rows).rowcount != len(rows):
            raise StaleWrite(table)


def quoted(columns: Iterable[str]) -> str:
    return ",".join(f'"{column}"' for column in columns)


@contextmanager
def snapshot() -> Iterator[None]:
    """Reads inside see one moment, so that a job that moves on is neither missed nor seen twice. Blocks no writer."""
    connection = sqlite()
    if connection.in_transaction:
        yield
        return
    connection.execute("BEGIN")
    try:
        yield
    finally:
        connection.rollback()


def counters() -> dict[str, int]:
    return dict(select("SELECT name, value FROM database_counter"))


def advance(counter: str, count: int = 1) -> range:
    """Take the next numbers. Writers take turns, so numbers are committed in order."""
    conflict = "ON CONFLICT (name) DO UPDATE SET value = database_counter.value + excluded.value"
    insert("database_counter", ("name", "value"), [(counter, count)], conflict)
    last = counters()[counter]
    return range(last - count + 1, last + 1)
