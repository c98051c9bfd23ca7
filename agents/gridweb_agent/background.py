import asyncio
import logging
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from typing import TypeVar

Result = TypeVar("Result")
log = logging.getLogger(__name__)
_running: set[asyncio.Task[None]] = set()  # the loop holds its tasks only weakly


def in_background(work: Coroutine[object, object, None]) -> None:
    task = asyncio.create_task(work)
    _running.add(task)
    task.add_done_callback(_finished)


def on_own_thread(look: Callable[[str], Result], path: str) -> asyncio.Future[Result]:
    """For what may never return. The loop's own few threads also resolve the server's name, and are joined at exit."""
    result = Future[Result]()
    result.set_running_or_notify_cancel()

    def work() -> None:
        try:
            result.set_result(look(path))
        except (OSError, ValueError) as error:
            result.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return asyncio.wrap_future(result)


def _finished(task: asyncio.Task[None]) -> None:
    _running.discard(task)
    if not task.cancelled() and (error := task.exception()):
        log.error("a background task failed", exc_info=error)
