"""Django's SQLite backend, with its transactions taking turns."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

from django.db.backends.sqlite3 import base

from gridweb.database.sql import MAX_VALUES
from gridweb.database.turns import Group, turns

# A large commit must not spill pages and write them twice, nor a savepoint make a file.
WRITER_PRAGMAS = "cache_size = -4000", "cache_spill = 8000", "temp_store = MEMORY"


class DatabaseWrapper(base.DatabaseWrapper):
    # Under this name a primary key is the table's own, and needs no index beside it. It has 64 bits all the same.
    data_types = {**base.DatabaseWrapper.data_types, "BigIntegerField": "integer"}
    outages = 0
    _group: Group | None = None

    def keep_writer(self) -> None:
        """Write on one connection from now on. SQLite empties a connection's cache whenever another has written."""
        turns.connection = writer = self.get_new_connection(self.get_connection_params())
        for pragma in WRITER_PRAGMAS:
            writer.execute(f"PRAGMA {pragma}")

    def _start_transaction_under_autocommit(self) -> None:
        with self.wrap_database_errors:
            self._own = self._open()
            self._group = turns.begin(self._own)
        self.connection = self._group.connection

    def _commit(self) -> None:
        self._end_turn(keep=True)

    def _rollback(self) -> None:
        self._end_turn(keep=False)

    def _end_turn(self, keep: bool) -> None:
        if group := self._group:
            self.connection, self._group = self._own, None
            with self.wrap_database_errors:
                turns.end(group, keep)

    def fetch(self, statement: str, parameters: Sequence[Any]) -> list[tuple[Any, ...]]:
        return self._open().execute(statement % (("?",) * len(parameters)), parameters).fetchall()

    def fetch_among(self, statement: str, values: list[Any], parameters: Sequence[Any]) -> list[tuple[Any, ...]]:
        rows = []
        for start in range(0, len(values), MAX_VALUES):
            some = values[start : start + MAX_VALUES]
            rows += self.fetch(statement.format(",".join(["%s"] * len(some))), [*some, *parameters])
        return rows

    def write(self, statement: str, rows: Sequence[Sequence[Any]]) -> int:
        return self._open().executemany(statement.replace("%s", "?"), rows).rowcount

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        connection = self._open()
        if connection.in_transaction:
            yield
            return
        connection.execute("BEGIN")
        try:
            yield
        finally:
            connection.rollback()

    def damage(self) -> list[str]:
        return [line for (line,) in self.fetch("PRAGMA quick_check", ()) if line != "ok"]

    def _open(self) -> sqlite3.Connection:
        if self.connection is None:
            self.ensure_connection()
        return cast(sqlite3.Connection, self.connection)
