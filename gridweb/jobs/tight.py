"""Keeps a tightly integrated run and its members in step.

gathering  the slave hosts have been offered their seats, and the master host knows nothing yet
open       the master host has been given the job, and tasks may start
closing    the script has ended, or never will start; the run holds its slots until its tasks are dead
closed     the run has finished
"""

from msgspec.structs import replace

from gridweb import wake
from gridweb.cluster.current import current
from gridweb.jobs import members, transitions
from gridweb.jobs.ledger import Ledger
from gridweb.jobs.rows import RunRow
from gridweb_agent.wire import SEAT, End, Wanted, decode

IS_TASK = f"number != {SEAT}"


def follow(ledger: Ledger) -> None:
    """Draw the consequences for each such run that the ledger has touched.

    Each host of a wide run reports by itself, so this reads only the members that it has to change.
    """
    for run in ledger.tight_runs():
        if run.phase == "gathering":
            _gather(ledger, run)
        if run.phase == "closed":
            members.abandon(ledger, members.live(run))
        elif run.phase == "closing" and not members.live(run, f"{IS_TASK} LIMIT 1"):
            members.abandon(ledger, members.live(run))  # seats hold no process, so a host that is down delays nothing
            _close(ledger, run)
        else:
            _steer(ledger, run, "kill" if run.phase == "closing" else run.wanted)


def _gather(ledger: Ledger, run: RunRow) -> None:
    if run.ending:
        transitions.finish(ledger, [(run, End(ledger.now, failure="killed"))])
    elif not members.live(run, f"NOT {IS_TASK} AND started_at IS NULL LIMIT 1"):
        run.phase = "open"
        ledger.order(run)
        ledger.record(run.job_id, "gathered", "every slave host has acknowledged it", run)


def _steer(ledger: Ledger, run: RunRow, wanted: Wanted) -> None:
    behind = members.live(run, f"{IS_TASK} AND wanted NOT IN (%s, 'kill')", wanted)
    for task in behind:
        task.wanted = wanted
    members.order(ledger, behind)


def _close(ledger: Ledger, run: RunRow) -> None:
    own = decode(run.own_end, End)
    if run.ending == "reschedule" and any(task.was_cut_off for task in members.tasks_of(run)):
        own = replace(own, failure="killed")  # however the script took the death of its task
    run.phase = "closed"
    pe = current().pe_settings.get(run.grant.pe or "")
    if pe and pe.accounting_summary:
        run.own_end = ""
    transitions.finish(ledger, [(run, replace(own, usage=members.with_tasks(run, own.usage)))])
    wake.on_commit(wake.CYCLE)
