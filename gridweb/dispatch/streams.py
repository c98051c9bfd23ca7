"""Relays between each qrsh and the process that it is attached to.

Only the newest word of each end is kept, and only in memory. Both ends repeat theirs until it is acknowledged, so a
restart costs a resend.
"""

import threading
import time
from dataclasses import dataclass, field

from gridweb import wake
from gridweb.jobs import control, members, rows
from gridweb.jobs.changes import changing
from gridweb_agent.wire import Feed, Input, Output, RunKey

SILENT_SECONDS = 600  # a qrsh calls every 20 s


@dataclass(slots=True)
class Relay:
    input: Input = field(default_factory=Input)
    output: Output | None = None  # None until the process is about to start
    called_at: float = field(default_factory=time.monotonic)


_lock = threading.Lock()
_relays: dict[RunKey, Relay] = {}
_unsent: dict[str, set[RunKey]] = {}  # by host


def hear_output(key: RunKey, host: str, output: Output) -> None:
    with _lock:
        relay = _relays.setdefault(key, Relay())
        relay.output = output
    if relay.input.turn > output.turn:
        _send(key, host)
    wake.now(wake.stream(key))


def hear_input(key: RunKey, host: str, given: Input) -> Relay:
    with _lock:
        relay = _relays.setdefault(key, Relay())
        relay.called_at = time.monotonic()
        if is_new := given.turn > relay.input.turn:
            relay.input = given
    if is_new and relay.output:  # otherwise it goes when the process first speaks
        _send(key, host)
    return relay


def _send(key: RunKey, host: str) -> None:
    with _lock:
        _unsent.setdefault(host, set()).add(key)
    wake.now(wake.host(host))


def take_feeds(host: str) -> list[Feed]:
    with _lock:
        return [Feed(key, _relays[key].input) for key in _unsent.pop(host, ()) if key in _relays]


def forget(key: RunKey) -> None:
    with _lock:
        _relays.pop(key, None)


def sweep() -> None:
    """End the interactive jobs and shells whose qrsh or page has vanished. A parallel task ends with its job."""
    with _lock:
        silent = [key for key, relay in _relays.items() if relay.called_at < time.monotonic() - SILENT_SECONDS]
    for key in silent:
        forget(key)
    if silent:
        with changing() as ledger:
            for run in rows.runs_by_key([key for key in silent if not key.member]).values():
                if run.state != "finished":
                    control.kill(ledger, run, "delete")
            for task in filter(None, map(members.find, silent)):
                if not task.takes_slot:
                    members.kill(ledger, task)
