"""Relays between each qrsh and the process that it is attached to.

Only the newest word of each end is kept, and only as a note. Both ends repeat theirs until it is acknowledged, so
losing it costs a resend. Each end puts its word before it reads the other's, so one of them sees both.
"""

import time
from functools import partial
from typing import NamedTuple

from django.db import transaction

from gridweb import wake
from gridweb.database.board import board
from gridweb.dispatch.vigil import vigil
from gridweb.jobs import control, members, rows
from gridweb.jobs.changes import changing
from gridweb_agent.wire import Feed, Input, Output, RunKey

SILENT_SECONDS = 600  # a qrsh calls every 20 s


class Relay(NamedTuple):
    input: Input
    output: Output | None  # None until the process is about to start


_inputs, _outputs = board("inputs", RunKey, Input), board("outputs", RunKey, Output)
_calls = board("calls", RunKey, bool)  # only their age counts
_unsent = board("feeds", RunKey, bool)  # a box for each host


def hear_output(key: RunKey, host: str, output: Output) -> None:
    transaction.on_commit(partial(_pass_on, key, host, output))


def _pass_on(key: RunKey, host: str, output: Output) -> None:
    _calls.put(key, True, rank=0)
    _outputs.put(key, output)
    if (given := _inputs.get(key)) and given.turn > output.turn:
        _send(key, host)
    wake.now(wake.stream(key))


def hear_input(key: RunKey, host: str, given: Input) -> Relay:
    _calls.put(key, True)
    is_new = given.turn > 0 and _inputs.put(key, given, rank=given.turn)
    relay = Relay(given if is_new else _inputs.get(key) or Input(), _outputs.get(key))
    if is_new and relay.output:  # otherwise it goes when the process first speaks
        _send(key, host)
    return relay


def _send(key: RunKey, host: str) -> None:
    _unsent.put(key, True, host)
    wake.now(wake.host(host))


def take_feeds(host: str) -> list[Feed]:
    return [Feed(key, given) for key in _unsent.take(host) if (given := _inputs.get(key))]


def forget(key: RunKey) -> None:
    for notes in _inputs, _outputs, _calls:
        notes.drop(key)


def sweep() -> None:
    """End the interactive jobs and shells whose qrsh or page has vanished. A parallel task ends with its job."""
    if time.time() - vigil.listening_since() < SILENT_SECONDS:
        return
    silent = _calls.drop_older(SILENT_SECONDS)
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
