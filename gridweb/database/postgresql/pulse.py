"""Shows the database that this process is alive, and clears away what those that are not have left.

Each process keeps one connection on which it speaks twice a second. PostgreSQL ends it after a few silent seconds,
so no two machines' clocks are ever compared. The transactions of a process that has no pulse are ended by the
others: one that is paused, or whose machine has died, would otherwise keep the writers' turn.
"""

import logging
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable
from typing import Any

import psycopg
from django.conf import settings

TURN, LEASE, SERVING, STANDING_BY, MIGRATING = range(0x6777_0001, 0x6777_0006)  # advisory locks
BEAT_SECONDS, SILENT_SECONDS = 0.5, 4
PREFIX = "pulse of "
OURS = "FROM pg_stat_activity WHERE datname = current_database() AND usename = current_user"
END_ABANDONED = f"""
    SELECT application_name, pg_terminate_backend(pid) {OURS}
    AND application_name LIKE 'gridweb %' AND xact_start < now() - interval '2 s'
    AND NOT '{PREFIX}' || application_name = ANY(ARRAY(SELECT application_name {OURS}))
"""

Rider = Callable[[psycopg.Connection[Any] | None], None]

log = logging.getLogger(__name__)


class Pulse:
    def __init__(self) -> None:
        # With the prefix, at most the 63 bytes that PostgreSQL keeps.
        self.name = f"gridweb {socket.gethostname()[:30]} {os.getpid()} {secrets.token_hex(3)}"
        self.riders: list[Rider] = []  # each is given the connection at every beat, and None when that is lost
        self.is_beating = False
        self._started = threading.Lock()

    def start(self) -> None:
        if self._started.acquire(blocking=False):
            threading.Thread(target=self._keep_beating, name="pulse", daemon=True).start()

    def _keep_beating(self) -> None:
        while True:
            try:
                with connect(PREFIX + self.name) as connection:
                    self._beat(connection)
            except psycopg.Error as error:
                if self.is_beating:
                    log.warning("lost the database: %s", " ".join(str(error).split()))
            self.is_beating = False
            for rider in self.riders:
                rider(None)
            time.sleep(BEAT_SECONDS)

    def _beat(self, connection: psycopg.Connection[Any]) -> None:
        connection.execute(f"SET idle_session_timeout = '{SILENT_SECONDS} s'")
        self.is_beating = True
        while True:
            for name in {name for name, _ in connection.execute(END_ABANDONED)}:
                log.warning('ended a transaction of "%s", which has gone silent', name)
            for rider in self.riders:
                rider(connection)
            time.sleep(BEAT_SECONDS)


def connect(name: str) -> psycopg.Connection[Any]:
    """A connection that Django does not manage."""
    database: dict[str, Any] = settings.DATABASES["default"]
    options = database["OPTIONS"] | {"dbname": database["NAME"], "application_name": name, "prepare_threshold": None}
    return psycopg.connect(autocommit=True, **options)


pulse = Pulse()
