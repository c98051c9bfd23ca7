"""Django's SQLite backend, with its transactions taking turns.

Writers wait on a lock instead of in SQLite's sleeping retry loop. That also keeps a commit from overlapping another
connection's checkpoint, which can corrupt a WAL database before SQLite 3.51.3.
"""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, cast

from django.db.backends.sqlite3 import base

from gridweb.database.sql import MAX_VALUES
from gridweb.database.turns import Group, TakingTurns, Turns

# A large commit must not spill pages and write them twice, nor a savepoint make a file.
WRITER_PRAGMAS = "cache_size = -4000", "cache_spill = 8000", "temp_store = MEMORY"
LARGE_COMMIT = 10_000  # rows
CHECKPOINT_PAGES = 1000  # as SQLite has it


class SQLiteGroup(Group):
    def begin(self) -> None:
        self.connection.execute("BEGIN IMMEDIATE")
        self._changes_before = self.connection.total_changes

    def is_open(self) -> bool:
        return bool(self.connection.in_transaction)

    def commit(self) -> None:
        """A large commit would end in a checkpoint, which its answer need not wait for."""
        if self.connection is turns.connection and self.connection.total_changes - self._changes_before > LARGE_COMMIT:
            threading.Thread(target=self._checkpoint, name="checkpoint", daemon=True).start()
            self.connection.execute("PRAGMA wal_autocheckpoint = 0")
        super().commit()

    def _checkpoint(self) -> None:
        with turns.lock, suppress(sqlite3.Error):  # if a group is open or the disk full, a later commit does it
            self.connection.execute(f"PRAGMA wal_autocheckpoint = {CHECKPOINT_PAGES}")
            self.connection.execute("PRAGMA wal_checkpoint")


turns = Turns(SQLiteGroup)


def empty_writers_cache() -> None:
    if turns.connection:
        with turns.lock:
            turns.connection.execute("PRAGMA shrink_memory")


class DatabaseWrapper(TakingTurns, base.DatabaseWrapper):
    # Under this name a primary key is the table's own, and needs no index beside it. It has 64 bits all the same.
    data_types = {**base.DatabaseWrapper.data_types, "BigIntegerField": "integer"}
    outages = 0
    turns = turns

    def keep_writer(self) -> None:
        """Write on one connection from now on. SQLite empties a connection's cache whenever another has written."""
        turns.connection = writer = self.get_new_connection(self.get_connection_params())
        for pragma in WRITER_PRAGMAS:
            writer.execute(f"PRAGMA {pragma}")

    def fetch(self, statement: str, parameters: Sequence[Any]) -> list[tuple[Any, ...]]:
        return self._open().execute(statement % (("?",) * len(parameters)), parameters).fetchall()

    def fetch_among(self, statement: str, values: list[Any], parameters: Sequence[Any]) -> list[tuple[Any, ...]]:
        rows = []
        for start in range(0, len(values), MAX_VALUES):
            some = values[start : start + MAX_VALUES]
            # Each length is a statement to compile and keep, so only powers of two are used.
            some += some[-1:] * (2 ** (len(some) - 1).bit_length() - len(some))
            rows += self.fetch(statement.format(",".join(["%s"] * len(some))), [*some, *parameters])
        return rows

    def insert(self, table: str, statement: str, rows: Sequence[Sequence[Any]]) -> None:
        self.write(table, statement, rows)

    def write(self, table: str, statement: str, rows: Sequence[Sequence[Any]]) -> int:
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
