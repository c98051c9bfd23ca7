"""The configuration now. It is kept in each process for as long as the stored stamp stays the same."""

import threading
from typing import NamedTuple

from gridweb.cluster.inventory import Inventory, load
from gridweb.cluster.models import Stamp
from gridweb.cluster.resolve import resolve
from gridweb.cluster.resolved import Configuration
from gridweb.database import sql

STAMP_QUERY = f"SELECT value FROM {Stamp._meta.db_table}"


class State(NamedTuple):
    inventory: Inventory
    configuration: Configuration


# Two are kept: while one thread's change is uncommitted, the others still see the state before it.
_states: dict[str, State] = {}
_loading = threading.Lock()


def current() -> Configuration:
    return current_state().configuration


def current_state() -> State:
    found = sql.select(STAMP_QUERY)
    stamp = found[0][0] if found else ""
    if state := _states.get(stamp):
        return state
    with _loading:
        if state := _states.get(stamp):
            return state
        stamp, inventory = load()
        state = State(inventory, resolve(inventory, stamp))
        remember(state, beside=next(reversed(_states.values()), state))
        return state


def remember(state: State, beside: State) -> None:
    global _states
    _states = {kept.configuration.stamp: kept for kept in (beside, state)}
