"""Queue instances that an admin or an error has closed."""

import time
from collections.abc import Collection

from gridweb import wake
from gridweb.cluster.resolved import Configuration
from gridweb.database import sql
from gridweb.dispatch.models import QueueState
from gridweb.jobs import control, rows
from gridweb.jobs.changes import changing
from gridweb.jobs.ledger import Ledger

Instance = tuple[str, str]  # queue, host
Letter = QueueState.Letter
CHANGES = "queue_states"  # the counter


def closed() -> dict[Instance, str]:
    letters: dict[Instance, str] = {}
    for queue, host, letter in sql.select("SELECT queue, host, letter FROM dispatch_queuestate ORDER BY letter DESC"):
        letters[queue, host] = letters.get((queue, host), "") + letter
    return letters


def close(ledger: Ledger, instances: Collection[Instance], letter: Letter, reason: str = "") -> None:
    states = [(*instance, letter.value, ledger.actor, reason, time.time()) for instance in instances]
    columns = "queue", "host", "letter", "actor", "reason", "since"
    sql.insert("dispatch_queuestate", columns, states, "ON CONFLICT DO NOTHING")
    _changed(ledger, letter)


def reopen(ledger: Ledger, instances: Collection[Instance], letter: Letter) -> None:
    states = sql.select("SELECT id, queue, host FROM dispatch_queuestate WHERE letter = %s", [letter.value])
    ids = [state for state, queue, host in states if (queue, host) in instances]
    sql.select_among("DELETE FROM dispatch_queuestate WHERE id IN ({})", ids)
    _changed(ledger, letter)


def initialise(before: Configuration, after: Configuration) -> None:
    """New instances get their initial_state, and removed ones lose their states."""
    added = after.queue_settings.keys() - before.queue_settings.keys()
    disabled = {instance for instance in added if after.queue_settings[instance].initial_state == "disabled"}
    removed = closed().keys() - after.queue_settings.keys()
    with changing() as ledger:
        if disabled:
            close(ledger, disabled, Letter.DISABLED, "its initial_state is disabled")
        for letter in Letter if removed else ():
            reopen(ledger, removed, letter)


def _changed(ledger: Ledger, letter: Letter) -> None:
    sql.advance(CHANGES)
    wake.on_commit(wake.CYCLE, wake.CLUSTER)
    if letter == Letter.SUSPENDED:
        suspended = {instance for instance, letters in closed().items() if letter in letters}
        for run in rows.runs_where(rows.LIVE):
            within = any((part.queue, part.host) in suspended for part in run.grant.parts)
            control.set_suspension(ledger, run, "S", within)
