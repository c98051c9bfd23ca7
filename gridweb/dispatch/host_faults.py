"""Closing a host's queues when a job or the health check finds it broken."""

import logging
from collections.abc import Collection

from gridweb.cluster.current import current
from gridweb.database import sql
from gridweb.dispatch import queue_states
from gridweb.dispatch.queue_states import HEALTH_CHECK, START_FAILURES, Instance, Letter
from gridweb.jobs.ledger import Ledger

log = logging.getLogger(__name__)


def blame_queue(ledger: Ledger, instance: Instance, reason: str) -> None:
    log.error("queue %s@%s is in the error state: %s", *instance, reason)
    queue_states.close(ledger, [instance], Letter.ERROR, reason)


def drain(ledger: Ledger, host: str, owner: str, reason: str) -> None:
    log.error("host %s is drained: %s", host, reason)
    _close(ledger, _instances(host), Letter.DISABLED, START_FAILURES + owner, reason)


def disable(ledger: Ledger, host: str, reason: str) -> None:
    queue_states.close(ledger, _instances(host), Letter.DISABLED, reason)


def drained() -> dict[str, str]:
    """The hosts, each with the owner of the jobs that failed there."""
    query = "SELECT DISTINCT host, actor FROM dispatch_queuestate WHERE actor LIKE %s"
    return {host: actor.removeprefix(START_FAILURES) for host, actor in sql.select(query, [START_FAILURES + "%"])}


def hear_health(ledger: Ledger, host: str, complaint: str) -> None:
    """An error that has another cause stays as it is."""
    reason = f"its health check failed: {complaint}"
    errors = {(own.queue, host): own for own in queue_states.closures(host) if own.letter == Letter.ERROR}
    ours = {instance for instance, closure in errors.items() if closure.actor == HEALTH_CHECK}
    if not complaint:
        if ours:
            queue_states.reopen(ledger, ours, Letter.ERROR)
        return
    if any(errors[instance].reason != reason for instance in ours):
        queue_states.reword(host, HEALTH_CHECK, reason)
    if still_open := _instances(host) - errors.keys():
        _close(ledger, still_open, Letter.ERROR, HEALTH_CHECK, reason)


def _instances(host: str) -> set[Instance]:
    configuration = current()
    return {(queue, host) for queue in configuration.queues if (queue, host) in configuration.queue_settings}


def _close(ledger: Ledger, instances: Collection[Instance], letter: Letter, actor: str, reason: str) -> None:
    before, ledger.actor = ledger.actor, actor
    queue_states.close(ledger, instances, letter, reason)
    ledger.actor = before
