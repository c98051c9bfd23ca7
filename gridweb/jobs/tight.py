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
from gridweb.jobs.members import Member
from gridweb.jobs.rows import RunRow
from gridweb_agent.wire import End, Wanted, decode


def follow(ledger: Ledger) -> None:
    """Draw the consequences for each such run that the ledger has touched."""
    for run in ledger.tight_runs():
        live = members.live(run)
        seats, tasks = [each for each in live if each.is_seat], [each for each in live if not each.is_seat]
        if run.phase == "gathering":
            _gather(ledger, run, seats)
        if run.phase == "closed":
            members.abandon(ledger, live)
        elif run.phase == "closing" and not tasks:
            members.abandon(ledger, seats)  # which hold no process, so a slave host that is down delays nothing
            _close(ledger, run)
        else:
            _steer(ledger, tasks, "kill" if run.phase == "closing" else run.wanted)


def _gather(ledger: Ledger, run: RunRow, seats: list[Member]) -> None:
    if run.ending:
        transitions.finish(ledger, [(run, End(ledger.now, failure="killed"))])
    elif all(seat.started_at for seat in seats):
        run.phase = "open"
        ledger.order(run)
        ledger.record(run.job_id, "gathered", "every slave host has acknowledged it", run)


def _steer(ledger: Ledger, tasks: list[Member], wanted: Wanted) -> None:
    behind = [task for task in tasks if task.wanted not in (wanted, "kill")]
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
