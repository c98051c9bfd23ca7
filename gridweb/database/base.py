"""Django's SQLite backend, with this process's transactions taking turns.

Writers wait on a lock instead of in SQLite's sleeping retry loop. That also keeps a commit from overlapping
another connection's checkpoint, which can corrupt a WAL database before SQLite 3.51.3.
"""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

from django.db.backends.sqlite3 import base

_turn = threading.Lock()


class DatabaseWrapper(base.DatabaseWrapper):
    outages = 0
    _has_turn = False

    def _start_transaction_under_autocommit(self) -> None:
        _turn.acquire()
        self._has_turn = True
        try:
            super()._start_transaction_under_autocommit()  # type: ignore[misc]
        except BaseException:
            self._end_turn()
            raise

    def _commit(self) -> None:
        super()._commit()  # type: ignore[misc]  # if this fails, Django rolls back
        self._end_turn()

    def _rollback(self) -> None:
        try:
            super()._rollback()  # type: ignore[misc]
        finally:
            self._end_turn()

    def _end_turn(self) -> None:
        if self._has_turn:
            self._has_turn = False
            _turn.release()

    def fetch(self, statement: str, parameters: Sequence[Any]) -> list[tuple[Any, ...]]:
        return self._open().execute(statement % (("?",) * len(parameters)), parameters).fetchall()

    def fetch_among(self, statement: str, values: list[Any], parameters: Sequence[Any]) -> list[tuple[Any, ...]]:
        return self.fetch(statement.format(",".join(["%s"] * len(values))), [*values, *parameters])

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
