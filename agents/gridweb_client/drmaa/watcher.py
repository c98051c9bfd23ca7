"""Follows a session's tasks to their ends. One thread at a time reads the event stream, for all that wait."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from gridweb_client.api import ENDINGS, FINAL, Client, Unreachable
from gridweb_client.drmaa.endings import Ending, ending_of
from gridweb_client.drmaa.standard import FOR_EVER, DrmaaError, Errno
from gridweb_client.shapes import Event

POLL_SECONDS = 2  # after which the reader sees that the session has ended
PAUSE_SECONDS = 0.5


class TaskId(NamedTuple):
    job: int
    task: int | None  # of a bulk job

    def __str__(self) -> str:
        return f"{self.job}.{self.task}" if self.task else str(self.job)


class Watcher:
    def __init__(self, client: Client, cursor: int) -> None:
        """The client must not be patient: waiting for the server counts against a wait's own timeout."""
        self._client, self._cursor = client, cursor
        self._changed = threading.Condition()
        self._live: dict[int, set[int | None]] = {}
        self._ended: dict[TaskId, Ending] = {}  # until they are reaped, the earliest first
        self._known: set[TaskId] = set()
        self._rewind: int | None = None
        self._is_reading = self._is_closed = False

    @contextmanager
    def adding(self) -> Iterator[dict[TaskId, Ending | None]]:
        """Takes the tasks put into it. Another thread may have read past their ends meanwhile, and will go back."""
        since, added = self._position(), dict[TaskId, Ending | None]()
        yield added
        with self._changed:
            for task, ending in added.items():
                if task not in self._known:
                    self._known.add(task)
                    if ending:
                        self._ended[task] = ending
                    else:
                        self._live.setdefault(task.job, set()).add(task.task)
            self._rewind = min(since, self._position())
            self._changed.notify_all()

    def knows(self, task: TaskId) -> bool:
        return task in self._known

    def live_tasks(self) -> dict[int, set[int | None]]:
        with self._changed:
            return {job: set(tasks) for job, tasks in self._live.items()}

    def unreaped(self) -> list[TaskId]:
        with self._changed:
            return [*self._ended, *(TaskId(job, task) for job, tasks in self._live.items() for task in tasks)]

    def reap(self, task: TaskId | None, timeout: int) -> tuple[TaskId, Ending]:
        """This task, or any, once it has ended. Each is handed out once."""
        with self._changed:
            self._until(lambda: not self._is_live(task) if task else bool(self._ended or not self._live), timeout)
            if (found := task or next(iter(self._ended), None)) is None:
                raise DrmaaError(Errno.INVALID_JOB, "the session has no job left to wait for")
            if found not in self._ended:
                raise DrmaaError(Errno.INVALID_JOB, f"job {found} has been waited for already")
            return found, self._ended.pop(found)

    def await_all(self, tasks: list[TaskId], timeout: int, dispose: bool) -> None:
        left = list(tasks)

        def all_ended() -> bool:
            while left and not self._is_live(left[-1]):
                left.pop()
            return not left

        with self._changed:
            self._until(all_ended, timeout)
            for task in tasks if dispose else ():
                self._ended.pop(task, None)

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def _position(self) -> int:
        with self._changed:
            return self._cursor if self._rewind is None else min(self._cursor, self._rewind)

    def _is_live(self, task: TaskId) -> bool:
        return task.task in self._live.get(task.job, ())

    def _until(self, is_done: Callable[[], bool], timeout: int) -> None:
        """Call with the lock. However short the timeout, it first learns all that has happened."""
        deadline, has_looked = time.monotonic() + (math.inf if timeout == FOR_EVER else timeout), False
        while not is_done():
            left = max(0, deadline - time.monotonic())
            if self._is_closed:
                raise DrmaaError(Errno.NO_ACTIVE_SESSION, "the session has ended")
            if not left and (has_looked or self._is_reading):
                raise DrmaaError(Errno.EXIT_TIMEOUT, f"the time of {timeout} s is up")
            if self._is_reading:
                self._changed.wait(min(left, POLL_SECONDS))
                continue
            try:
                has_looked = self._read(min(left, POLL_SECONDS))
            except Unreachable:
                if not left:
                    raise
                has_looked = False
                self._changed.wait(min(left, PAUSE_SECONDS))

    def _read(self, seconds: float) -> bool:
        """Whether it has caught up. The lock is given up for the request."""
        self._cursor, self._rewind, self._is_reading = self._position(), None, True
        self._changed.release()
        try:
            batch = self._client.read_events(self._cursor, round(seconds, 3), kind=ENDINGS)
        finally:
            self._changed.acquire()
            self._is_reading = False
            self._changed.notify_all()
        for event in batch["results"]:
            self._apply(event)
        self._cursor = batch["next"]
        return batch["caught_up"]

    def _apply(self, event: Event) -> None:
        job, run = event["job"], event["run"]
        if not (live := self._live.get(job["id"])) or (run and run["end"] and run["end"]["fate"] not in FINAL):
            return
        ending = ending_of(job, run)
        for task in live.intersection(_tasks(event["tasks"])) if event["tasks"] else set(live):
            live.remove(task)
            self._ended[TaskId(job["id"], task)] = ending
        if not live:
            del self._live[job["id"]]


def _tasks(text: str) -> Iterable[int]:
    """Of `3,7,20-30:2`."""
    for piece in text.split(","):
        first, *rest = map(int, piece.replace(":", "-").split("-"))
        yield from range(first, rest[0] + 1, rest[1]) if rest else [first]
