"""A look at the scheduler itself."""

from gridweb.accounts.caller import Caller
from gridweb.dispatch import monitor
from gridweb.services.permissions import require_operator


def recent_cycles(caller: Caller) -> list[monitor.CycleRecord]:
    require_operator(caller)
    return monitor.recent()
