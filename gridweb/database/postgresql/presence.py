"""Which server processes there are, and which of them schedules.

Both are advisory locks on the pulse's connection. PostgreSQL frees them at once when a process dies, and within
seconds when it is paused or its machine vanishes.
"""

import logging
from typing import Any, NamedTuple

import psycopg

from gridweb.database import fence
from gridweb.database.postgresql.pulse import LEASE, PREFIX, SERVING, STANDING_BY, pulse

HOLDERS = f"""
    SELECT application_name, array_agg(objid::bigint) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND objid IN ({LEASE}, {SERVING}, {STANDING_BY})
    AND datname = current_database() GROUP BY 1 ORDER BY 1
"""
NEXT_EPOCH = f"""
    INSERT INTO database_counter VALUES ('{fence.EPOCH}', 1)
    ON CONFLICT (name) DO UPDATE SET value = database_counter.value + 1 RETURNING value
"""

log = logging.getLogger(__name__)
log.setLevel(logging.INFO)  # these few lines tell the story of an outage, whatever the loglevel


class Peer(NamedTuple):
    name: str
    serves: bool  # requests
    may_schedule: bool
    schedules: bool

    @property
    def host(self) -> str:
        return self.name.split()[1]

    @property
    def pid(self) -> int:
        return int(self.name.split()[2])

    @property
    def role(self) -> str:
        return "active" if self.schedules else "standby" if self.may_schedule else "no"


def peers(connection: psycopg.Connection[Any]) -> list[Peer]:
    return [
        Peer(name.removeprefix(PREFIX), SERVING in locks, STANDING_BY in locks, LEASE in locks)
        for name, locks in connection.execute(HOLDERS)
    ]


class Presence:
    """This process's own."""

    def __init__(self, serves: bool, may_schedule: bool) -> None:
        self.peers: list[Peer] = []  # this one among them; none while the database is away
        self._roles = [SERVING] * serves + [STANDING_BY] * may_schedule
        fence.lease.lose()
        pulse.riders.append(self._renew)

    def _renew(self, connection: psycopg.Connection[Any] | None) -> None:
        if connection is None:
            if fence.lease.is_held:
                log.warning("this server no longer schedules")
            fence.lease.lose()
            self.peers = []
            return
        if not self.peers:
            for role in self._roles:
                connection.execute(f"SELECT pg_advisory_lock_shared({role})")
        if STANDING_BY in self._roles and not fence.lease.is_held:
            self._contend(connection)
        self.peers = peers(connection)

    def _contend(self, connection: psycopg.Connection[Any]) -> None:
        """The epoch rises on the connection that has the lock, so nobody can raise it after having lost that."""
        if connection.execute(f"SELECT pg_try_advisory_lock({LEASE})").fetchall()[0][0]:
            fence.lease.gain(epoch := connection.execute(NEXT_EPOCH).fetchall()[0][0])
            log.info("this server schedules, in epoch %d", epoch)
