"""The transaction in which jobs change."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction

from gridweb import wake
from gridweb.jobs import dependencies, tight
from gridweb.jobs.ledger import Ledger


@contextmanager
def changing(actor: object = "", ask_for_cycle: bool = True) -> Iterator[Ledger]:
    """Commits the ledger's changes together with the release of their successors."""
    with transaction.atomic(savepoint=False):
        ledger = Ledger(time.time(), str(actor))
        yield ledger
        ledger.actor = ""
        tight.follow(ledger)
        dependencies.release(ledger)
        ledger.flush()
        if ask_for_cycle:
            wake.on_commit(wake.CYCLE)
