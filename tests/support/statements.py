import threading
from contextlib import contextmanager
from unittest import mock

import psycopg
from django.db import connection

from gridweb.database import dialect


def sqlite():
    connection.ensure_connection()
    return connection.connection


@contextmanager
def statements():
    """Every statement that this thread runs, through the ORM or not. SQLite fills in its parameters."""
    run = []
    with (_told_by_postgresql if dialect.POSTGRESQL else _told_by_sqlite)(run.append):
        yield run


@contextmanager
def _told_by_sqlite(tell):
    sqlite().set_trace_callback(tell)
    try:
        yield
    finally:
        sqlite().set_trace_callback(None)


def _told_by_postgresql(tell):
    execute, thread = psycopg.Cursor.execute, threading.current_thread()

    def telling(cursor, statement, *arguments, **options):
        if threading.current_thread() is thread:
            tell(statement)
        return execute(cursor, statement, *arguments, **options)

    return mock.patch.object(psycopg.Cursor, "execute", telling)
