"""Keeps requests that wait for an outside program off the threads that all other requests need."""

import threading

_thread = threading.local()


class ChangeLane(BaseException):
    """The server catches this, and runs the request again in the slow lane. No view's handler may take it."""


def keep_clear() -> None:
    """From now on nothing may wait on this thread."""
    _thread.is_fast = True


def enter() -> None:
    """Call before a long wait, and before the request has changed anything."""
    if getattr(_thread, "is_fast", False):
        raise ChangeLane
