"""Suspends and resumes runs as calendars and superior queues have it. All of it follows from the present state."""

import time

from gridweb import wake
from gridweb.database import sql
from gridweb.dispatch.mirror import Mirror, up_to_date
from gridweb.jobs import control, rows
from gridweb.jobs.changes import changing
from gridweb.scheduler.preemption import Ground

LETTERS: dict[Ground, control.Suspension] = {"calendar": "C", "superior": "O"}
OWN = frozenset(LETTERS.values())

_calendar_states: dict[str, str] = {}  # forgetting them only costs a cycle


def step() -> None:
    """Time has passed, so a calendar may have opened or closed its queues."""
    global _calendar_states
    with up_to_date() as mirror:
        enforce(mirror)
    states = {name: each.state_at(time.time()) for name, each in mirror.configuration.cluster.calendars.items()}
    if states != _calendar_states:
        _calendar_states = states
        wake.now(wake.CYCLE, wake.CLUSTER)


def enforce(mirror: Mirror) -> None:
    suspended = {
        run: set(text) for run, text in sql.select("SELECT id, suspension FROM jobs_run WHERE suspension > ''")
    }
    stopped = {run for run, letters in suspended.items() if letters - OWN}
    grounds = mirror.scheduler.suspensions(mirror.live, stopped, time.time())
    wanted = {run: {LETTERS[ground]} for run, ground in grounds.items()}
    if wrong := [run for run in {*wanted, *suspended} if wanted.get(run, set()) != suspended.get(run, set()) & OWN]:
        with changing(ask_for_cycle=False) as ledger:
            for run in (run for run in rows.runs_by_id(wrong).values() if run.ended_at is None):
                letters = wanted.get(run.id, set())
                for letter in (*letters, *OWN - letters):  # the new ground first, so that it never goes on in between
                    control.set_suspension(ledger, run, letter, letter in letters)
