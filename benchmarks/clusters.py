"""Scratch clusters on SQLite or on PostgreSQL, with forty users and, if wanted, a long history."""

import os
import pwd
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

import django
from scratch import LiveCluster, scratch_cluster

from support.processes import eventually
from support.services import PostgreSQL, Redis

DATABASES = "sqlite", "postgresql"
ME = pwd.getpwuid(os.getuid()).pw_name
USERS = ["root", "alice", "bob", *(f"user{number}" for number in range(36))]  # and ME
MONTH = 30 * 86400
# For filling, which is not timed.
SQLITE_HASTE = "journal_mode=OFF", "synchronous=OFF", "cache_size=-500000", "foreign_keys=OFF"
POSTGRESQL_HASTE = "session_replication_role=replica", "synchronous_commit=off"


class Clusters(ExitStack):
    """One to a process, since it sets Django up. `headers` has each user's session and token, good on all clusters."""

    def __init__(self, database: str) -> None:
        super().__init__()
        self.postgresql = self.enter_context(closing(PostgreSQL(durable=True))) if database == "postgresql" else None

    def __enter__(self) -> "Clusters":
        self._empty = self.enter_context(scratch_cluster())
        os.environ.update(GRIDWEB_DATA=str(self._empty.data), DJANGO_SETTINGS_MODULE="gridweb.settings")
        os.environ["DATABASE_URL"] = ""
        if self.postgresql:
            self.postgresql.start()
            self.postgresql.create(_database_of(self._empty))
            # This process's pulse stays there, since a database that is in use cannot be copied.
            os.environ["DATABASE_URL"] = self.postgresql.url("postgres")
        django.setup()
        if self.postgresql:
            from gridweb.database.postgresql.pulse import log, pulse

            log.disabled = True  # it would complain when the database is stopped
            pulse.start()
            eventually(lambda: pulse.is_beating)
        with self._inside(self._empty):
            self.headers = _make_users()
        return self

    @contextmanager
    def new(self) -> Iterator[LiveCluster]:
        """Not yet started."""
        with ExitStack() as stack:
            redis = stack.enter_context(closing(Redis())) if self.postgresql else None
            cluster = stack.enter_context(scratch_cluster())
            shutil.copytree(self._empty.data, cluster.data)
            if self.postgresql and redis:
                redis.start()
                url = self.postgresql.create(_database_of(cluster), _database_of(self._empty))
                cluster.env |= {"DATABASE_URL": url, "REDIS_URL": redis.url}
            yield cluster

    def fill(self, cluster: LiveCluster, waiting: int, finished: int) -> dict[str, int]:
        """Before it starts. Returns a running array, a waiting job, and the time a week ago."""
        from gridweb.database import sql

        with self._inside(cluster):
            for setting in POSTGRESQL_HASTE if self.postgresql else SQLITE_HASTE:
                sql.execute(f"{'SET' if self.postgresql else 'PRAGMA'} {setting}")
            names = _fill(waiting, finished)
            for statement in ("VACUUM ANALYZE", "CHECKPOINT") if self.postgresql else ():  # as it would have by itself
                sql.execute(statement)
        os.sync()
        return names

    @contextmanager
    def _inside(self, cluster: LiveCluster) -> Iterator[None]:
        """Points this process's Django at a cluster whose server is not running."""
        from django.db import connection

        usual = connection.settings_dict
        name = _database_of(cluster) if self.postgresql else cluster.data / "gridweb.sqlite3"
        connection.settings_dict = usual | {"NAME": name}
        try:
            yield
        finally:
            connection.close()
            connection.settings_dict = usual


def _database_of(cluster: LiveCluster) -> str:
    return cluster.directory.name.replace("-", "_")


def _make_users() -> dict[str, dict[str, str]]:
    from django.core.management import call_command

    from gridweb.accounts.credentials import Kind, issue
    from gridweb.dashboard.sessions import COOKIE
    from support.cluster import user

    call_command("migrate", verbosity=0, skip_checks=True)
    callers = [user(name, uid) for uid, name in enumerate(USERS, 2000)]
    callers.append(user(ME, os.getuid()))
    return {
        caller.name: {
            "Cookie": f"{COOKIE}={issue(Kind.SESSION, caller, None)[1]}",
            "Authorization": f"Bearer {issue(Kind.TOKEN, caller, None, 'benchmark')[1]}",
        }
        for caller in callers
    }


def _fill(waiting: int, finished: int) -> dict[str, int]:
    """The real services make a few jobs on a full cluster, and SQL copies them."""
    from gridweb.database import sql
    from gridweb.exports.models import Cursor
    from support.cluster import ALICE, BOB, ROOT, PlayedCluster
    from support.history import copy_jobs

    played = PlayedCluster()
    kinds = [(ALICE, "align"), (ALICE, "plot"), (BOB, "solve"), (BOB, "train"), (ROOT, "backup")]
    ended = [played.submit(owner, name=name) for owner, name in kinds]
    played.settle()
    for job in ended:
        played.end(job, exit_status=int(job == 2), usage={"cpu": 2.5})
    running = played.submit(tasks="1-8")
    played.settle()
    waits = [played.submit(owner, name=name, resources={"h_rt": f"{len(name)}:0:0"}) for owner, name in kinds]
    copy_jobs(ended, finished // len(kinds) - 1, MONTH)
    copy_jobs(waits, waiting // len(kinds) - 1)
    Cursor.objects.create(name="accounting", event=sql.select("SELECT max(id) FROM jobs_event")[0][0])
    played.settle()
    for host in played.hosts:
        host.report()
    return {"running": running, "waiting": waits[0], "week": int(time.time()) - 7 * 86400}
