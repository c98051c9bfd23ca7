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
        self._waiting: SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any]] | None] = SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._unfinished = 0  # only the loop touches it

    def run(self, work: Callable[[], Result]) -> asyncio.Future[Result]:
        if (count := len(self._threads)) <= self._unfinished and count < self._most:
            thread = threading.Thread(target=self._serve, name=f"{self._name}_{count}", daemon=True)
            thread.start()
            self._threads.append(thread)
        self._unfinished += 1
        future = asyncio.get_running_loop().create_future()
        self._waiting.put((work, future))
        return future

    def stop(self) -> None:
        """Waits for the work that is under way, which the end of the process would cut short."""
        for _ in self._threads:
            self._waiting.put(None)
        while self._threads:
            self._threads.pop().join()

    def _serve(self) -> None:
        self._prepare()
        while order := self._waiting.get():
            self._do(*order)
            del order  # or an idle thread would keep its last request and answer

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
