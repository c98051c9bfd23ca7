"""Says "look again". A wake-up carries no state, so losing one costs time and nothing else."""

import threading
from collections import deque
from collections.abc import Callable, Collection
from functools import partial
from itertools import islice

from django.db import transaction

from gridweb_agent.wire import RunKey

CYCLE = "cycle"  # there may be something to schedule
SUBMITTED = "submitted"  # beside CYCLE: there are new jobs
JOBS = "jobs"  # some job changed
CLUSTER = "cluster"  # a host, a queue's state or the configuration changed
SETTINGS = "settings"  # the configuration changed
HOST_SETTINGS = "host-settings"  # and with it what agents are told
CREDENTIALS = "credentials"  # one has ended

REMEMBERED_TOPICS = 256  # of one wake-up

Listener = Callable[[], object]

_lock = threading.Lock()
_listeners: dict[str, set[Listener]] = {}
_recent: deque[frozenset[str] | None] = deque(maxlen=256)  # None stands for any topic
_count = 0
_forward: Callable[[Collection[str]], None] | None = None


def host(name: str) -> str:
    """There are orders for this host."""
    return f"host/{name}"


def job(job_id: int) -> str:
    """This job changed."""
    return f"job/{job_id}"


def stream(key: RunKey) -> str:
    """The process that a qrsh is attached to has spoken, or has ended."""
    return f"stream/{key.job}.{key.task}.{key.attempt}.{key.member}"


def listen(topic: str, listener: Listener) -> None:
    """Call `listener` at each wake-up, on the waker's thread. It must not block."""
    with _lock:
        _listeners.setdefault(topic, set()).add(listener)


def unlisten(topic: str, listener: Listener) -> None:
    with _lock:
        listeners = _listeners.get(topic, set())
        listeners.discard(listener)
        if not listeners:
            _listeners.pop(topic, None)


def now(*topics: str) -> None:
    if _forward:
        _forward(topics)
    here(*topics)


def forward_to(others: Callable[[Collection[str]], None]) -> None:
    """Tell other processes of each wake-up. It must not block."""
    global _forward
    _forward = others


def everyone() -> int:
    """Wake all who listen in this process, since they may have missed something. Returns how many they are."""
    global _count
    with _lock:
        _count += 1
        _recent.appendleft(None)
        listeners = set().union(*_listeners.values())
    for listener in listeners:
        listener()
    return len(listeners)


def here(*topics: str) -> None:
    """In this process alone."""
    global _count
    with _lock:
        _count += 1
        _recent.appendleft(frozenset(topics) if len(topics) <= REMEMBERED_TOPICS else None)
        listeners = {listener for topic in topics for listener in _listeners.get(topic, ())}
    for listener in listeners:
        listener()


def on_commit(*topics: str) -> None:
    transaction.on_commit(partial(now, *topics))


def mark() -> int:
    """Taken before a look, this lets `missed` tell whether anything happened between the look and listening."""
    return _count


def missed(since: int, topics: Collection[str]) -> bool:
    with _lock:
        count = _count - since
        return count > len(_recent) or any(
            woken is None or not woken.isdisjoint(topics) for woken in islice(_recent, count)
        )
