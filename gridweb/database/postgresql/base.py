"""Django's PostgreSQL backend, made to keep what the code relies on in SQLite.

Processes take turns at writing on one advisory lock, so ids commit in order. Text has no length limit and sorts by
code point. A connection that the server has closed is replaced before it is used.
"""

import logging
import re
import select
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any

import psycopg
from django.db import InternalError
from django.db.backends.postgresql import base, schema
from django.db.utils import DatabaseErrorWrapper
from psycopg.abc import Buffer
from psycopg.adapt import Dumper, Loader
from psycopg.pq import TransactionStatus

from gridweb.database import fence
from gridweb.database.postgresql.pulse import TURN, pulse
from gridweb.database.turns import Group, TakingTurns, Turns

TEXTS = dict.fromkeys(("CharField", "TextField"), "text")
SQLITE_HINTS = re.compile(r" INDEXED BY \w+|\bCROSS (?=JOIN \w+( \w+)? ON )|(?<![\w)])\+(?=[a-z])(?!id\b)")
# A plan is kept for a statement's life. One made while a table was small must still do when a burst has filled it.
SESSION = """
    SET jit = off; SET enable_seqscan = off; SET random_page_cost = 1.1;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""
BEGIN = f"BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock({TURN})"
COMPLAINT_SECONDS = 10

log = logging.getLogger(__name__)


class OutageCounter(DatabaseErrorWrapper):
    """Tells errors that are the database's, or the network's, from those of a statement."""

    wrapper: Any
    _complained_at = -float("inf")

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        if isinstance(error, psycopg.OperationalError | psycopg.errors.ReadOnlySqlTransaction):
            self.wrapper.outages += 1
            if time.monotonic() - OutageCounter._complained_at > COMPLAINT_SECONDS:
                OutageCounter._complained_at = time.monotonic()
                log.warning("the database failed: %s", " ".join(str(error).split()))
        super().__exit__(kind, error, traceback)


class StorableText(Dumper):
    """PostgreSQL refuses NUL and surrogates. They are spelled out, as Python writes them."""

    def dump(self, text: str) -> bytes:
        return text.encode(errors="backslashreplace").replace(b"\0", rb"\x00")


class PlainNumber(Loader):
    """A sum of integers is `numeric`, which would come back as a Decimal."""

    def load(self, data: Buffer) -> float:
        text = bytes(data)
        return int(text) if text.lstrip(b"-").isdigit() else float(text)


class SchemaEditor(schema.DatabaseSchemaEditor):
    def _create_like_index_sql(self, model: Any, field: Any) -> None:
        """In this collation the plain index serves LIKE too."""


class PostgreSQLGroup(Group):
    def begin(self) -> None:
        try:
            self.connection.execute(BEGIN, prepare=False)
        except BaseException:
            self.rollback()
            raise

    def is_open(self) -> bool:
        return self.connection.info.transaction_status in (TransactionStatus.INTRANS, TransactionStatus.INERROR)

    def rollback(self) -> None:
        with suppress(psycopg.OperationalError):  # the connection is lost, and the transaction with it
            self.connection.rollback()


class DatabaseWrapper(TakingTurns, base.DatabaseWrapper):
    data_types = {**base.DatabaseWrapper.data_types, **TEXTS, "IntegerField": "bigint"}
    data_types_suffix = {**base.DatabaseWrapper.data_types_suffix, **dict.fromkeys(TEXTS, 'COLLATE "C"')}
    SchemaEditorClass = SchemaEditor
    outages = 0
    turns = Turns(PostgreSQLGroup)
    _is_reading = False

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._unsent: dict[str, tuple[str, Sequence[Any]]] = {}  # an insertion for each table

    @cached_property
    def wrap_database_errors(self) -> DatabaseErrorWrapper:
        return OutageCounter(self)

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        pulse.start()
        connection = super().get_new_connection(conn_params | {"application_name": pulse.name, "autocommit": True})
        connection.adapters.register_dumper(str, StorableText)
        connection.adapters.register_loader("numeric", PlainNumber)
        connection.execute(SESSION)
        return connection

    def ensure_connection(self) -> None:
        if self.connection is not None and not (self._group or self._is_reading) and self._was_hung_up_on():
            self.connection.close()
            self.connection = None
        super().ensure_connection()

    def _was_hung_up_on(self) -> bool:
        """To an idle connection, the server says nothing but goodbye."""
        if self.connection.closed:
            return True
        news = select.poll()
        news.register(self.connection.fileno(), select.POLLIN)
        return bool(news.poll(0))

    def _start_transaction_under_autocommit(self) -> None:
        super()._start_transaction_under_autocommit()
        try:
            fence.check(self.fetch)
        except BaseException:
            self._rollback()
            raise

    def _commit(self) -> None:
        try:
            self._send()
            if self.connection.info.transaction_status == TransactionStatus.INERROR:  # COMMIT would not say so
                raise InternalError("a statement of this transaction has failed")
        except BaseException:
            self._rollback()
            raise
        super()._commit()

    def _rollback(self) -> None:
        self._unsent = {}
        super()._rollback()

    def _savepoint_rollback(self, sid: str) -> None:
        self._unsent = {}  # setting the savepoint sent all that came before it
        super()._savepoint_rollback(sid)  # type: ignore[misc]

    def create_cursor(self, name: Any = None) -> Any:
        self._send()
        return super().create_cursor(name)

    def fetch(self, statement: str, parameters: Sequence[Any]) -> list[tuple[Any, ...]]:
        self._send()
        self.ensure_connection()
        with self.wrap_database_errors:
            cursor = psycopg.RawCursor(self.connection).execute(_translated(statement, len(parameters)), parameters)
            return cursor.fetchall() if cursor.rownumber is not None else []

    def fetch_among(self, statement: str, values: list[Any], parameters: Sequence[Any]) -> list[tuple[Any, ...]]:
        return self.fetch(statement.replace("IN ({})", "= ANY(%s)"), [values, *parameters])

    def insert(self, table: str, statement: str, rows: Sequence[Sequence[Any]]) -> None:
        """Within a transaction, a lone one waits and travels with the next write, which saves a round trip."""
        if self._group and len(rows) == 1 and table not in self._unsent:
            self._unsent[table] = statement, rows[0]
        else:
            self.write(table, statement, rows)

    def write(self, table: str, statement: str, rows: Sequence[Sequence[Any]]) -> int:
        if table in self._unsent or len(rows) > 1:  # the parts of one statement do not see each other
            self._send()
        self.ensure_connection()
        cursor = psycopg.RawCursor(self.connection)
        with self.wrap_database_errors:
            if len(rows) == 1:
                cursor.execute(*self._with_unsent(statement, rows[0]))
            else:
                cursor.executemany(_translated(statement, len(rows[0])), rows)
        return cursor.rowcount

    def _send(self) -> None:
        if self._unsent:
            table, (statement, row) = self._unsent.popitem()
            self.write(table, statement, [row])

    def _with_unsent(self, statement: str, parameters: Sequence[Any]) -> tuple[str, Sequence[Any]]:
        if unsent := self._unsent:
            self._unsent = {}
            parts = ", ".join(f"into_{table} AS ({insertion})" for table, (insertion, _) in unsent.items())
            statement = f"WITH {parts} {statement}"
            parameters = [*chain(*(row for _, row in unsent.values())), *parameters]
        return _translated(statement, len(parameters)), parameters

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        if self.in_atomic_block or self._is_reading:
            yield
            return
        self.ensure_connection()
        self._run("BEGIN ISOLATION LEVEL REPEATABLE READ")
        self._is_reading = True
        try:
            yield
        finally:
            self._is_reading = False
            if not self.connection.closed:
                self._run("COMMIT")  # at a ROLLBACK, psycopg forgets its prepared statements

    def damage(self) -> list[str]:
        """PostgreSQL checks its pages as it reads them."""
        return []

    def _run(self, statements: str) -> None:
        with self.wrap_database_errors:
            self.connection.execute(statements, prepare=False)


@lru_cache(maxsize=2048)
def _translated(statement: str, parameters: int) -> str:
    return SQLITE_HINTS.sub("", statement) % tuple(f"${number + 1}" for number in range(parameters))
