"""Debian's PostgreSQL and Redis, each in a scratch directory and on a socket of its own."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg

from support.processes import eventually

# Far quicker than a new database, or than TRUNCATE.
EMPTY = """
    SET session_replication_role = replica;
    DO $$ DECLARE name text; BEGIN
        FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename != 'django_migrations'
        LOOP EXECUTE 'DELETE FROM ' || name; END LOOP;
    END $$;
    SELECT setval(oid, 1, false) FROM pg_class WHERE relkind = 'S' AND relname NOT LIKE 'django%'
"""


class Service:
    def __init__(self, user=None):
        self.directory = Path(tempfile.mkdtemp(prefix="gridweb-service-"))
        self.process = None
        self._how = {"cwd": self.directory, "stdin": subprocess.DEVNULL}
        if user and os.geteuid() == 0:
            shutil.chown(self.directory, user)
            self._how |= {"user": user, "group": user, "extra_groups": []}

    def stop(self, how=signal.SIGQUIT):
        self.process.send_signal(how)
        self.process.wait(60)

    def close(self):
        if self.process:
            self.stop()
        shutil.rmtree(self.directory)

    def _start(self, *command):
        log = self.directory / "log"
        with log.open("a") as file:
            self.process = subprocess.Popen(command, stdout=file, stderr=file, **self._how)
        eventually(lambda: self.process.poll() is not None or self._answers(), 90)
        assert self.process.poll() is None, log.read_text()


class PostgreSQL(Service):
    def __init__(self, durable=False):
        """No test cuts the power, but a benchmark pays for its commits."""
        super().__init__("postgres")  # it refuses to run as root
        self._options = "-h", "", "-c", f"fsync={durable}", "-c", f"autovacuum={durable}", "-N", "300"

    def url(self, database):
        return f"postgresql://gridweb@/{database}?host={self.directory}"

    def start(self):
        programs, data = max(Path("/usr/lib/postgresql").glob("*/bin")), self.directory / "data"
        if not data.exists():
            initdb = [
                programs / "initdb",
                "--no-sync",
                "-U",
                "gridweb",
                "-A",
                "trust",
                "-E",
                "UTF8",
                "--locale=C.UTF-8",
            ]
            subprocess.run([*initdb, data], check=True, stdout=subprocess.DEVNULL, **self._how)
        self._start(programs / "postgres", "-D", data, "-k", self.directory, *self._options)

    def create(self, database, template="template0"):
        """Returns its URL. One of that name is dropped first."""
        self.run(f"DROP DATABASE IF EXISTS {database} WITH (FORCE)")
        self.run(f"CREATE DATABASE {database} TEMPLATE {template}")
        return self.url(database)

    def empty(self, database):
        self.run(EMPTY, database)

    def run(self, statement, database="postgres"):
        with psycopg.connect(self.url(database), autocommit=True) as connection:
            connection.execute(statement)

    def _answers(self):
        try:
            self.run("SELECT")
        except psycopg.OperationalError:
            return False
        return True


class Redis(Service):
    def __init__(self):
        super().__init__()
        self._socket = str(self.directory / "socket")
        self.url = f"unix://{self._socket}"

    def start(self):
        self._start("redis-server", "--port", "0", "--unixsocket", self._socket, "--save", "")

    def stop(self, how=signal.SIGKILL):
        super().stop(how)

    def _answers(self):
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(self._socket) == 0
