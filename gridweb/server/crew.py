"""Threads for views, of which as few work at once as will keep requests moving.

Python threads that run together hand the interpreter to each other at every query and system call. So requests queue
for the thread that is at work, and others are called only while it is held up.
"""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, TypeVar

from gridweb import slow_lane

Result = TypeVar("Result")
Request = tuple[Callable[[], Any], asyncio.Future[Any]]
Bell = SimpleQueue[Request]  # each thread has one

PATIENCE_SECONDS = 0.005


class Crew:
    def __init__(self, name: str, most: int, must_overlap: Callable[[], bool] = lambda: False) -> None:
        self._name, self._most, self._must_overlap = name, most, must_overlap
        self._lock = threading.Lock()
        self._waiting: deque[Request] = deque()
        self._idle: list[Bell] = []  # the last has the warmest caches
        self._busy: dict[Bell, float] = {}  # since when each has had its request
        self._timer: asyncio.TimerHandle | None = None

    async def run(self, work: Callable[[], Result]) -> Result:
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._waiting.append((work, future))
        self._review()
        return await future

    def _review(self) -> None:
        with self._lock:
            if self._is_held_up():
                for _ in range(min(len(self._waiting), self._most - len(self._busy) if self._busy else 1)):
                    self._hand_out()
            must_watch = self._waiting and len(self._busy) < self._most
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(PATIENCE_SECONDS, self._review) if must_watch else None

    def _is_held_up(self) -> bool:
        return self._must_overlap() or time.monotonic() - max(self._busy.values(), default=0) >= PATIENCE_SECONDS

    def _hand_out(self) -> None:
        if not self._idle:
            bell = Bell()
            threading.Thread(target=self._serve, args=(bell,), name=self._name, daemon=True).start()
            self._idle.append(bell)
        self._busy[bell := self._idle.pop()] = time.monotonic()
        bell.put(self._waiting.popleft())

    def _serve(self, bell: Bell) -> None:
        slow_lane.keep_clear()
        while True:
            self._perform(bell, *bell.get())

    def _perform(self, bell: Bell, work: Callable[[], Any], future: asyncio.Future[Any]) -> None:
        settle: Callable[[Any], None]
        try:
            settle, value = future.set_result, None if future.cancelled() else work()
        except BaseException as error:
            settle, value = future.set_exception, error
        with self._lock:
            del self._busy[bell]
            self._idle.append(bell)
            if self._waiting and self._is_held_up():
                self._hand_out()
        future.get_loop().call_soon_threadsafe(self._settle, future, settle, value)

    def _settle(self, future: asyncio.Future[Any], settle: Callable[[Any], None], value: object) -> None:
        self._review()
        if not future.cancelled():
            settle(value)
