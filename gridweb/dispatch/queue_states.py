"""Queue instances that an admin or an error has closed."""

import time
from collections.abc import Collection
from typing import NamedTuple

from gridweb import wake
from gridweb.alerts import clear_alert, raise_alert
from gridweb.cluster.resolved import Configuration
from gridweb.database import sql
from gridweb.dispatch.models import QueueState
from gridweb.jobs import control, rows
from gridweb.jobs.changes import changing
from gridweb.jobs.ledger import Ledger

Instance = tuple[str, str]  # queue, host
Letter = QueueState.Letter
CHANGES = "queue_states"  # the counter
# Who closed an instance, where no user has; a user is stored as name@host.
HEALTH_CHECK = "the health check"
START_FAILURES = "the failed starts of "  # and the jobs' owner


class Closure(NamedTuple):
    queue: str
    letter: str
    actor: str
    reason: str


def closures(host: str) -> list[Closure]:
    query = "SELECT queue, letter, actor, reason FROM dispatch_queuestate WHERE host = %s ORDER BY queue"
    return [Closure(*row) for row in sql.select(query, [host])]


def closed() -> dict[Instance, str]:
    letters: dict[Instance, str] = {}
    for queue, host, letter in sql.select("SELECT queue, host, letter FROM dispatch_queuestate ORDER BY letter DESC"):
        letters[queue, host] = letters.get((queue, host), "") + letter
    return letters


def close(ledger: Ledger, instances: Collection[Instance], letter: Letter, reason: str = "") -> None:
    states = [(*instance, letter.value, ledger.actor, reason, time.time()) for instance in instances]
    columns = "queue", "host", "letter", "actor", "reason", "since"
    sql.insert("dispatch_queuestate", columns, states, "ON CONFLICT DO NOTHING")
    if _is_trouble(letter, ledger.actor):
        _review_alerts({host for _, host in instances})
    _changed(ledger, letter)


def reopen(ledger: Ledger, instances: Collection[Instance], letter: Letter) -> None:
    states = sql.select("SELECT id, queue, host, actor FROM dispatch_queuestate WHERE letter = %s", [letter.value])
    states = [state for state in states if (state[1], state[2]) in instances]
    sql.delete("dispatch_queuestate", "id", [state[0] for state in states])
    _review_alerts({host for _, _, host, actor in states if _is_trouble(letter, actor)})
    _changed(ledger, letter)


def reword(host: str, actor: str, reason: str) -> None:
    """The trouble goes on, so its alert is not raised anew."""
    sql.execute("UPDATE dispatch_queuestate SET reason = %s WHERE host = %s AND actor = %s", [reason, host, actor])
    wake.on_commit(wake.CLUSTER)
    _review_alerts([host])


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


def _is_trouble(letter: Letter, actor: str) -> bool:
    return letter == Letter.ERROR or actor.startswith(START_FAILURES)


def _review_alerts(hosts: Collection[str]) -> None:
    for host in hosts:
        found = closures(host)
        errors = (f"Queue {own.queue}@{host} is in error: {own.reason}" for own in found if own.letter == Letter.ERROR)
        drains = (f"Host {host} is drained: {own.reason}" for own in found if own.actor.startswith(START_FAILURES))
        for key, messages in (f"queue-error:{host}", errors), (f"drained:{host}", drains):
            if message := "\n".join(dict.fromkeys(messages)):
                raise_alert(key, message)
            else:
                clear_alert(key)


def _changed(ledger: Ledger, letter: Letter) -> None:
    sql.advance(CHANGES)
    wake.on_commit(wake.CYCLE, wake.CLUSTER)
    if letter == Letter.SUSPENDED:
        suspended = {instance for instance, letters in closed().items() if letter in letters}
        for run in rows.runs_where(rows.LIVE):
            within = any((part.queue, part.host) in suspended for part in run.grant.parts)
            control.set_suspension(ledger, run, "S", within)
