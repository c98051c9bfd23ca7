"""Keeps a scheduler that has been replaced from writing.

Each new holder of the lease raises a counter, the epoch. Work that is done under the lease names the epoch that it
began with, and every transaction of that work checks it once it has the writers' turn.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

EPOCH = "lease"  # the counter

_thread = threading.local()


class Replaced(Exception):
    """Another server has taken the lease. Nothing was written."""


@contextmanager
def under(epoch: int) -> Iterator[None]:
    _thread.epoch = epoch
    try:
        yield
    finally:
        _thread.epoch = None


def check(fetch: Callable[[str, Sequence[Any]], list[tuple[Any, ...]]]) -> None:
    epoch = getattr(_thread, "epoch", None)
    if epoch and fetch("SELECT value FROM database_counter WHERE name = %s", [EPOCH]) != [(epoch,)]:
        raise Replaced("another server has taken over scheduling")
