"""Long-lived threads that the loop hands work to. `run_in_executor` would add a twentieth to a request's cost."""

import asyncio
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, TypeVar

Result = TypeVar("Result")


class Workers:
    """A thread is started only when all the others have work."""

    def __init__(self, name: str, most: int, prepare: Callable[[], None] = lambda: None) -> None:
        self._name, self._most, self._prepare = name, most, prepare
        self._waiting: SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any]]] = SimpleQueue()
        self._threads = self._unfinished = 0  # only the loop touches these

    def run(self, work: Callable[[], Result]) -> asyncio.Future[Result]:
        if self._threads <= self._unfinished and self._threads < self._most:
            threading.Thread(target=self._serve, name=f"{self._name}_{self._threads}", daemon=True).start()
            self._threads += 1
        self._unfinished += 1
        future = asyncio.get_running_loop().create_future()
        self._waiting.put((work, future))
        return future

    def _serve(self) -> None:
        self._prepare()
        while True:
            self._do(*self._waiting.get())

    def _do(self, work: Callable[[], Any], future: asyncio.Future[Any]) -> None:
        try:
            settle, outcome = future.set_result, None if future.cancelled() else work()
        except BaseException as error:
            settle, outcome = future.set_exception, error
        future.get_loop().call_soon_threadsafe(self._finish, future, settle, outcome)

    def _finish(self, future: asyncio.Future[Any], settle: Callable[[Any], None], outcome: object) -> None:
        self._unfinished -= 1
        if not future.cancelled():
            settle(outcome)
