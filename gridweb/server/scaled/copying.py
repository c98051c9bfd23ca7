"""Copies a running cluster's tables from PostgreSQL into an empty SQLite database, for a backup."""

import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
from django.apps import apps

from gridweb.database import sql
from gridweb.database.postgresql import pulse
from gridweb.server.scaled.moving import MIGRATIONS

ROWS_AT_ONCE = 2000


def copy_out(file: Path) -> None:
    try:
        with closing(sqlite3.connect(file)) as target, target, pulse.connect("backup") as source, source.transaction():
            source.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            if set(source.execute(MIGRATIONS)) != set(target.execute(MIGRATIONS)):
                raise OSError("the cluster is of another version of Gridweb than this command")
            for model in apps.get_models(include_auto_created=True):
                table, fields = model._meta.db_table, model._meta.local_concrete_fields
                columns, marks = sql.quoted(str(field.column) for field in fields), ",".join("?" * len(fields))
                target.execute(f"DELETE FROM {table}")  # what a migration may have put there
                with source.cursor("rows") as rows:
                    rows.itersize = ROWS_AT_ONCE
                    rows.execute(f"SELECT {columns} FROM {table}")
                    target.executemany(f"INSERT INTO {table} ({columns}) VALUES ({marks})", rows)
    except psycopg.Error as error:
        raise OSError(" ".join(str(error).split())) from None
