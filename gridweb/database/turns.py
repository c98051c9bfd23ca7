"""This process's writers take turns at SQLite, and those that queue behind each other share one commit.

They wait on a lock instead of in SQLite's sleeping retry loop. That also keeps a commit from overlapping another
connection's checkpoint, which can corrupt a WAL database before SQLite 3.51.3.
"""

import sqlite3
import sys
import threading
import time
from collections import deque

# A group takes more writers for as long as a few commits would take, so on a quick disk nobody waits for another.
GROUP_COMMITS, GROUP_SECONDS = 2, 0.02


class Group:
    """One transaction of SQLite's. Each writer but the first has a savepoint in it."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        connection.execute("BEGIN IMMEDIATE")
        self.connection, self.writers = connection, 1
        self.began = time.monotonic()
        self.failure: BaseException | None = None
        self.ended = threading.Event()


class Turns:
    def __init__(self) -> None:
        self.connection: sqlite3.Connection | None = None  # for all writers, in place of the first one's own
        self._lock = threading.Lock()
        self._queue: deque[None] = deque()  # a counter that needs no lock
        self._group: Group | None = None
        self._commit_seconds = 0.0

    def begin(self, own: sqlite3.Connection) -> Group:
        self._queue.append(None)
        try:
            self._lock.acquire()
        finally:
            self._queue.pop()
        try:
            if self._group:
                self._group.connection.execute("SAVEPOINT turn")
                self._group.writers += 1
            else:
                self._group = Group(self.connection or own)
            return self._group
        except BaseException as error:
            if self._group:
                self._close(self._group, error)
            self._lock.release()
            raise

    def end(self, group: Group, keep: bool) -> None:
        """Returns once all that this writer wrote or read is on disk. Raises if what it would keep is not."""
        try:
            self._leave(group, keep)
        except BaseException as error:
            self._close(group, error)
        finally:
            self._lock.release()
        group.ended.wait()
        if keep and group.failure:
            kind = type(group.failure) if isinstance(group.failure, sqlite3.Error) else sqlite3.OperationalError
            raise kind(str(group.failure)) from group.failure

    def _leave(self, group: Group, keep: bool) -> None:
        connection = group.connection
        if not connection.in_transaction:  # SQLite rolls all back for some errors, such as a full disk
            raise sys.exception() or sqlite3.OperationalError("the transaction was rolled back")
        if group.writers > 1:
            if not keep:
                connection.execute("ROLLBACK TO turn")
            connection.execute("RELEASE turn")
        elif not keep:
            self._close(group)
            return
        now = time.monotonic()
        if not self._queue or now - group.began > min(GROUP_COMMITS * self._commit_seconds, GROUP_SECONDS):
            connection.commit()
            self._commit_seconds += (time.monotonic() - now - self._commit_seconds) / 8  # some write nothing
            self._close(group)

    def _close(self, group: Group, failure: BaseException | None = None) -> None:
        self._group, group.failure = None, failure
        try:
            group.connection.rollback()
        finally:
            group.ended.set()


turns = Turns()
