"""Makes the shared database ready for this server, and gives it the keys that the others have."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import redis
from django.conf import settings
from django.core.management import call_command
from django.db import DatabaseError, InterfaceError, OperationalError, connection, transaction
from django.db.migrations.executor import MigrationExecutor

from gridweb import datadir
from gridweb.database import sql
from gridweb.database.models import SharedFile
from gridweb.database.postgresql import pulse
from gridweb.server.sockets import give_up
from gridweb_agent.durable import write_durably

SHARED_FILES = "secret-key", "authority.pem"


def open_database() -> None:
    try:
        ((encoding,),) = sql.select("SHOW server_encoding")
    except DatabaseError as error:
        give_up(f"cannot use the database in DATABASE_URL: {' '.join(str(error).split())}")
    if encoding != "UTF8":
        give_up(f"the database in DATABASE_URL must have the encoding UTF8, not {encoding}")


def open_cluster() -> None:
    open_database()
    if "cluster_stamp" not in connection.introspection.table_names():
        give_up("there is no cluster in the database in DATABASE_URL")


def migrate() -> None:
    """Servers that start together take turns."""
    executor = MigrationExecutor(connection)
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        with pulse.connect("migration") as guard:
            guard.execute(f"SELECT pg_advisory_lock({pulse.MIGRATING})")
            call_command("migrate", verbosity=0, skip_checks=True)


def prepare(data: Path) -> None:
    if (own := data / datadir.DATABASE).exists() and own.stat().st_size:
        give_up(f"{data} holds a SQLite cluster: run `gridweb move-to-postgresql`, or give another --data")
    try:
        redis.ConnectionPool.from_url(settings.REDIS_URL or "redis://")
    except ValueError:
        give_up("REDIS_URL must look like redis://:PASSWORD@HOST:PORT, rediss://... or unix:///PATH")
    open_database()
    for handler in logging.getLogger().handlers:
        handler.addFilter(_is_news)
    migrate()
    (data / datadir.ON_POSTGRESQL).touch()


def _is_news(record: logging.LogRecord) -> bool:
    """The backend says that the database is away. Each request and timer need not."""
    if record.name == "django.request" and not (record.exc_info or pulse.pulse.is_beating):
        return False
    return not (record.exc_info and isinstance(record.exc_info[1], OperationalError | InterfaceError))


@contextmanager
def shared_files(data: Path) -> Iterator[None]:
    """The cluster's keys are in the data directory within this. Those that it lacks are taken from there after it."""
    with transaction.atomic():
        stored = dict(SharedFile.objects.filter(name__in=SHARED_FILES).values_list("name", "content"))
        for name, content in stored.items():
            if not (data / name).exists() or (data / name).read_text() != content:
                write_durably(str(data / name), content.encode())
                (data / "server.pem").unlink(missing_ok=True)  # another authority's
        yield
        for name in SHARED_FILES:
            if name not in stored and (data / name).exists():
                SharedFile.objects.create(name=name, content=(data / name).read_text())
    if datadir.prepare(data) != settings.SECRET_KEY:  # a server's first start; cookies' names already follow from it
        os.execv(sys.executable, sys.orig_argv)
