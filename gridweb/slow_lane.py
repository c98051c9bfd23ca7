"""Keeps requests that wait for an outside program or for a host off the threads that all other requests need."""

import threading
from typing import Literal

Lane = Literal["verifiers", "files", "sign-in"]

_thread = threading.local()


class ChangeLane(BaseException):
    """The server catches this, and runs the request again in that lane. No view's handler may take it."""

    def __init__(self, lane: Lane) -> None:
        self.lane = lane


def keep_clear() -> None:
    """From now on nothing may wait on this thread."""
    _thread.is_fast = True


def enter(lane: Lane) -> None:
    """Call before a long wait, and before the request has changed anything."""
    if getattr(_thread, "is_fast", False):
        raise ChangeLane(lane)
