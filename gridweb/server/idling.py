"""Ends idle connections. Twisted sets and cancels a timer for each request, which is cheaper when they are swept."""

import time
from collections.abc import Callable

_running: set["Timer"] = set()


class Timer:
    """Stands in for what `reactor.callLater` returns."""

    def __init__(self, seconds: float, action: Callable[[], None]) -> None:
        self.action = action
        self.reset(seconds)
        _running.add(self)

    def reset(self, seconds: float) -> None:
        self.due = time.monotonic() + seconds

    def cancel(self) -> None:
        _running.discard(self)


def sweep() -> None:
    now = time.monotonic()
    for timer in [timer for timer in _running if timer.due <= now]:
        timer.cancel()
        timer.action()
