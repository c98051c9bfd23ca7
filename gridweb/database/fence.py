"""The scheduler's lease, and the fence that keeps one that has been replaced from writing.

Each new holder raises a counter, the epoch. Work that is done under the lease names the epoch that it began with, and
every transaction of that work checks it once it has the writers' turn. A lone process on SQLite always holds it.
"""

import threading
from collections.abc import Callable, Sequence
from typing import Any

EPOCH = "lease"  # the counter

_thread = threading.local()


class Replaced(Exception):
    """Another server has taken the lease. Nothing was written."""


class Lease:
    def __init__(self) -> None:
        self._epoch: int | None = 0  # 0 where nobody contends for it

    @property
    def is_held(self) -> bool:
        return self._epoch is not None

    def gain(self, epoch: int) -> None:
        self._epoch = epoch

    def lose(self) -> None:
        self._epoch = None

    def act(self, work: Callable[[], object]) -> None:
        """Do this only if the lease is held, and write nothing more once another holds it."""
        if (epoch := self._epoch) is None:
            return
        _thread.epoch = epoch
        try:
            work()
        except Replaced:
            pass
        finally:
            _thread.epoch = 0


def check(fetch: Callable[[str, Sequence[Any]], list[tuple[Any, ...]]]) -> None:
    epoch = getattr(_thread, "epoch", 0)
    if epoch and fetch("SELECT value FROM database_counter WHERE name = %s", [EPOCH]) != [(epoch,)]:
        raise Replaced("another server has taken over scheduling")


lease = Lease()
