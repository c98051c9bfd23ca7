"""Changing what is wanted of a live run. Its host is told, and its state follows when the host reports."""

from typing import Literal

from gridweb.jobs.ledger import Ledger
from gridweb.jobs.rows import RunRow
from gridweb.jobs.transitions import finish
from gridweb_agent.wire import End

Suspension = Literal["s", "S", "T", "C", "O"]
SUSPENSIONS = {"s": "", "S": "with its queue", "T": "by a suspend threshold"}
SUSPENSIONS |= {"C": "by its queue's calendar", "O": "for the jobs of a superior queue"}


def kill(ledger: Ledger, run: RunRow, ending: Literal["delete", "reschedule"]) -> None:
    if run.ending not in (ending, "delete"):
        ledger.order(run)
        run.ending = ending
        ledger.record(run.job_id, "killing", f"to {ending} it", run)


def abandon(ledger: Ledger, runs: list[RunRow], ending: Literal["delete", "reschedule"] = "delete") -> None:
    """End runs without waiting for their hosts, which are still told to kill them."""
    for run in runs:
        kill(ledger, run, ending)
        ledger.touch(run).phase = "closed" if run.phase else ""
    finish(ledger, ((run, End(ledger.now, failure="killed")) for run in runs))
    for run in runs:
        ledger.order(run)


def set_suspension(ledger: Ledger, run: RunRow, letter: Suspension, on: bool) -> bool:
    """A run goes on once nothing suspends it. Returns whether anything changed."""
    if (letter in run.suspension) == on:
        return False
    wanted = run.wanted
    ledger.touch(run).suspension = run.suspension + letter if on else run.suspension.replace(letter, "")
    ledger.record(run.job_id, "suspended" if on else "resumed", SUSPENSIONS[letter], run)
    if run.wanted != wanted:
        ledger.order(run)
        if run.suspension:
            ledger.mail(ledger.jobs([run.job_id])[run.job_id], "s")
    return True
