"""This process's scheduler, kept in step with the database by reading only what has changed.

Nothing here is the truth. A new mirror is built from the configuration and the live runs whenever the
configuration has changed or anything has gone wrong. On a server that does not schedule, it follows the one that does.
"""

import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from gridweb.cluster.current import current
from gridweb.cluster.resolved import Configuration
from gridweb.database import sql
from gridweb.database.board import board
from gridweb.database.fence import lease
from gridweb.dispatch import advance, hosts, queue_states, share_usage, simulation
from gridweb.dispatch.lines import Follower
from gridweb.jobs import rows
from gridweb.jobs.categories import demand_of
from gridweb.jobs.rows import RUN_IDS, RunRow
from gridweb.scheduler.engine import Scheduler
from gridweb.scheduler.types import Booking, Demand, Grant, HostStatus, Outlook, Reservation

STALE_SECONDS = 3600  # a mirror that is further behind may have lost events to pruning
TURN_SECONDS = 0.001  # for whoever waits for the mirror, between two long uses of it
USAGE_SECONDS = 5  # how often it is read while no run ends
USAGE_ROWS_PER_SECOND = 1000  # paces that in a large cluster

_outlook = board("outlook", str, tuple[list[Reservation], list[tuple[Demand, int]], list[tuple[Demand, int]]])


class Mirror:
    def __init__(self, configuration: Configuration, last_run: int, live: Iterable[RunRow] | None = None) -> None:
        self.configuration = configuration
        self.scheduler = Scheduler(configuration.cluster)
        self.lines = self.scheduler.lines()
        self._follower = Follower(self.lines, configuration.settings.max_aj_instances)
        self.last_run = last_run
        self.live: dict[int, Booking] = {}  # what is booked for each run
        self._last_event = rows.last_event()
        self.caught_up_at = time.time()
        self._hosts_seen = self._states_seen = -1
        self._global_load: hosts.Load = {}
        self._usage_read_at = self._usage_pause = 0.0
        self._usage_seen = 0, 0
        self._windows_seen = 0
        self._ended = 0
        self._shared_outlook: Outlook | None = None
        self.scheduler.set_hosts(simulation.statuses(configuration), {})
        for run in rows.runs_where(rows.LIVE) if live is None else live:
            self.scheduler.book(*self.remember(run, run.grant))

    def remember(self, run: RunRow, grant: Grant) -> Booking:
        booking = self.live[run.id] = demand_of(run.category_id), grant, run.dispatched_at
        return booking

    def is_current(self, counters: dict[str, int]) -> bool:
        """Whether it can catch up."""
        is_recent = time.time() - self.caught_up_at < STALE_SECONDS
        return is_recent and self.configuration.stamp == current().stamp and self.last_run <= counters.get(RUN_IDS, 0)

    def may_commit(self) -> bool:
        """Whether what it decided still stands. Not if anyone else has dispatched meanwhile."""
        counters = sql.counters()
        changes = tuple(counters.get(name, 0) for name in (RUN_IDS, queue_states.CHANGES, advance.CHANGES))
        return self.is_current(counters) and (self.last_run, self._states_seen, self._windows_seen) == changes

    def catch_up(self, counters: dict[str, int]) -> None:
        if (serial := counters.get(hosts.CHANGES, 0)) != self._hosts_seen:
            self._read_hosts()
            self._hosts_seen = serial
        if (serial := counters.get(queue_states.CHANGES, 0)) != self._states_seen:
            self.scheduler.set_closed(queue_states.closed())
            self._states_seen = serial
        if (serial := counters.get(advance.CHANGES, 0)) != self._windows_seen:
            self.scheduler.set_windows(advance.windows())
            self._windows_seen = serial
        for (run,) in sql.select(
            "SELECT run_id FROM jobs_event WHERE id > %s AND kind = 'finished'", [self._last_event]
        ):
            if run <= self.last_run:
                self.scheduler.release(*self.live.pop(run))
            self._ended += 1
        if (last_run := counters.get(RUN_IDS, 0)) != self.last_run:
            for new in rows.runs_where(f"id > %s AND +{rows.LIVE}", self.last_run):
                self.scheduler.book(*self.remember(new, new.grant))
            self.last_run = last_run
        if not lease.is_held:
            reservations, behind, bundles = _outlook.get("") or ([], [], [])
            self.scheduler.outlook, self._shared_outlook = Outlook(reservations, dict(behind), bundles), None
        self._last_event, self.caught_up_at = rows.last_event(), time.time()
        if self.configuration.cluster.sharing.tree:
            self._read_usage((self._ended, counters.get(share_usage.CLEARED, 0)))

    def has_read_lines(self) -> bool:
        """Only those who need them pay for them. In the snapshot in which it caught up; it may take several turns."""
        return self._follower.catch_up(self._last_event)

    def share_outlook(self) -> None:
        """After a pass: the other servers' reasons for waiting speak of what it has reserved."""
        if (outlook := self.scheduler.outlook) != self._shared_outlook:
            _outlook.put("", (outlook.reservations, list(outlook.behind.items()), outlook.bundles_behind))
            self._shared_outlook = outlook

    def _read_usage(self, changes: tuple[int, int]) -> None:
        now = time.time()
        if now - self._usage_read_at >= max(self._usage_pause, USAGE_SECONDS * (changes == self._usage_seen)):
            usage = share_usage.weighted(self.configuration.settings, now)
            self.scheduler.set_usage(usage)
            self._usage_read_at, self._usage_seen = now, changes
            self._usage_pause = (len(self.live) + len(usage)) // USAGE_ROWS_PER_SECOND

    def _read_hosts(self) -> None:
        changed = "SELECT name, load, heard, only_user FROM dispatch_hoststate WHERE serial > %s"
        statuses = {
            name: HostStatus(hosts.read_load(load, self.configuration), heard, only_user or None)
            for name, load, heard, only_user in sql.select(changed, [self._hosts_seen])
        }
        if hosts.GLOBAL in statuses:
            self._global_load = dict(statuses.pop(hosts.GLOBAL).load)
        self.scheduler.set_hosts(statuses, self._global_load)


_lock = threading.Lock()
_mirror: Mirror | None = None


def is_in_use() -> bool:
    return _lock.locked()


@contextmanager
def turn() -> Iterator[None]:
    """At the mirror, for one thread at a time. A cycle commits in its turn, so never ask inside a transaction."""
    global _mirror
    with _lock:
        try:
            yield
        except BaseException:
            _mirror = None
            raise


def caught_up() -> Mirror:
    """In a snapshot that began within a turn."""
    global _mirror
    counters = sql.counters()
    if _mirror is None or not _mirror.is_current(counters):
        _mirror = None  # it need not be kept while the next is built
        _mirror = Mirror(current(), counters.get(RUN_IDS, 0))
    _mirror.catch_up(counters)
    return _mirror


@contextmanager
def up_to_date() -> Iterator[Mirror]:
    with turn():
        with sql.snapshot():
            mirror = caught_up()
        yield mirror


@contextmanager
def with_lines() -> Iterator[Mirror]:
    """The same, in a snapshot with which its lines agree."""
    while True:
        with turn(), sql.snapshot():
            if (mirror := caught_up()).has_read_lines():
                yield mirror
                return
        time.sleep(TURN_SECONDS)
