"""Moves a stopped cluster from SQLite to PostgreSQL, in one transaction."""

import sqlite3
from contextlib import closing
from pathlib import Path

from django.apps import apps
from django.db import connection, transaction
from django.db.models import Model

from gridweb import datadir
from gridweb.cluster.models import Stamp
from gridweb.database import sql
from gridweb.dispatch.invariants import violations
from gridweb.server.scaled import startup
from gridweb.server.sockets import give_up

MIGRATIONS = "SELECT app, name FROM django_migrations"


def move(data: Path) -> None:
    file = data / datadir.DATABASE
    startup.open_database()
    startup.migrate()
    with closing(sqlite3.connect(file)) as source, transaction.atomic():
        if Stamp.objects.exists():
            give_up("the database in DATABASE_URL holds a cluster already")
        if set(source.execute(MIGRATIONS)) != set(sql.select(MIGRATIONS)):
            give_up(f"the cluster in {data} is of another version: start it once with this one, without DATABASE_URL")
        models = apps.get_models(include_auto_created=True)
        counts = {model._meta.db_table: _copy(source, model) for model in models}
        _continue_ids(source, models)
        sql.execute("ANALYZE")
        with startup.shared_files(data):
            if found := violations():
                give_up(f"nothing was moved, since the cluster is not consistent: {found[0]}; see `gridweb check`")
    (data / datadir.ON_POSTGRESQL).touch()
    kept = file.rename(f"{file}.moved")
    file.touch(0o600)
    print(f"Moved {counts['jobs_job']} jobs and {sum(counts.values())} rows in all. The old database is now {kept}.")
    print("Start the server with the same DATABASE_URL.")


def _copy(source: sqlite3.Connection, model: type[Model]) -> int:
    table, columns = model._meta.db_table, sql.quoted(str(field.column) for field in model._meta.local_concrete_fields)
    count = 0
    sql.execute(f"DELETE FROM {table}")  # what a migration may have put there
    with connection.connection.cursor().copy(f"COPY {table} ({columns}) FROM STDIN") as target:
        for row in source.execute(f"SELECT {columns} FROM {table}"):
            target.write_row(row)
            count += 1
    return count


def _continue_ids(source: sqlite3.Connection, models: list[type[Model]]) -> None:
    """From the highest that was ever given out, whose row may be gone."""
    tables = {model._meta.db_table for model in models}
    for table, last in source.execute("SELECT name, seq FROM sqlite_sequence WHERE seq > 0"):
        if table in tables:
            sql.select("SELECT setval(pg_get_serial_sequence(%s, 'id'), %s)", [table, last])
