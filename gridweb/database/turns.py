"""This process's writers take turns, and those that queue behind each other share one commit."""

import sys
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper

# A group takes more writers for as long as a few commits would take, so on a quick disk nobody waits for another.
GROUP_COMMITS, GROUP_SECONDS = 2, 0.02


class Group(ABC):
    """One transaction of the database's. Each writer but the first has a savepoint in it."""

    def __init__(self, connection: Any) -> None:
        self.connection, self.writers = connection, 1
        self.begin()
        self.began = time.monotonic()
        self.failure: BaseException | None = None
        self.ended = threading.Event()

    @abstractmethod
    def begin(self) -> None:
        """Returns once no other process writes."""

    @abstractmethod
    def is_open(self) -> bool: ...

    def commit(self) -> None:
        self.connection.commit()

    def rollback(self) -> None:
        self.connection.rollback()


class Turns:
    def __init__(self, kind: type[Group]) -> None:
        self.connection: Any = None  # for all writers, in place of the first one's own
        self._kind = kind
        self.lock = threading.Lock()
        self._queue: deque[None] = deque()  # a counter that needs no lock
        self._group: Group | None = None
        self._commit_seconds = 0.0

    def begin(self, own: Any) -> Group:
        self._queue.append(None)
        try:
            self.lock.acquire()
        finally:
            self._queue.pop()
        try:
            if self._group:
                self._group.connection.execute("SAVEPOINT turn")
                self._group.writers += 1
            else:
                self._group = self._kind(self.connection or own)
            return self._group
        except BaseException as error:
            try:
                if self._group:
                    self._close(self._group, error)
            finally:
                self.lock.release()
            raise

    def end(self, group: Group, keep: bool) -> None:
        """Returns once all that this writer wrote or read is on disk. Raises if what it would keep is not."""
        try:
            self._leave(group, keep)
        except BaseException as error:
            self._close(group, error)
        finally:
            self.lock.release()
        group.ended.wait()
        if keep and group.failure:
            is_its_own = isinstance(group.failure, group.connection.Error)
            kind = type(group.failure) if is_its_own else group.connection.OperationalError
            raise kind(str(group.failure)) from group.failure

    def _leave(self, group: Group, keep: bool) -> None:
        connection = group.connection
        if not group.is_open():  # some errors undo it all, such as a full disk or a lost connection
            raise sys.exception() or connection.OperationalError("the transaction was rolled back")
        if group.writers > 1:
            if not keep:
                connection.execute("ROLLBACK TO turn")
            connection.execute("RELEASE turn")
        elif not keep:
            self._close(group)
            return
        now = time.monotonic()
        if not self._queue or now - group.began > min(GROUP_COMMITS * self._commit_seconds, GROUP_SECONDS):
            group.commit()
            self._commit_seconds += (time.monotonic() - now - self._commit_seconds) / 8  # some write nothing
            self._close(group)

    def _close(self, group: Group, failure: BaseException | None = None) -> None:
        self._group, group.failure = None, failure
        try:
            group.rollback()
        finally:
            group.ended.set()


class TakingTurns(BaseDatabaseWrapper):
    """For the length of its transaction, a thread's connection is its group's."""

    turns: Turns
    _group: Group | None = None

    def _start_transaction_under_autocommit(self) -> None:
        self._own = self.connection
        with self.wrap_database_errors:
            self._group = self.turns.begin(self._own)
        self.connection = self._group.connection

    def _commit(self) -> None:
        self._end_turn(keep=True)

    def _rollback(self) -> None:
        self._end_turn(keep=False)

    def _end_turn(self, keep: bool) -> None:
        if group := self._group:
            self.connection, self._group = self._own, None
            with self.wrap_database_errors:
                self.turns.end(group, keep)
