"""What becomes of the runs on a host that is unheard: those that were deleted end, and those with a lease move."""

import logging
import time
from collections.abc import Iterator

from gridweb.cluster.current import current
from gridweb.database import sql
from gridweb.dispatch import hosts, slaves
from gridweb.dispatch.vigil import vigil
from gridweb.jobs import control, members, rows, transitions
from gridweb.jobs.changes import changing
from gridweb.jobs.ledger import Ledger
from gridweb.jobs.members import Member
from gridweb.jobs.rows import LIVE, RunRow
from gridweb_agent.wire import End

UNHEARD = "host IN (SELECT name FROM dispatch_hoststate WHERE NOT heard)"

log = logging.getLogger(__name__)


def look() -> None:
    hosts.mark_unheard()
    if any(True for _ in _due()):
        with changing() as ledger:
            for run, member in list(_due()):
                _settle(ledger, ledger.adopt_run(run), member)


def _due() -> Iterator[tuple[RunRow, Member | None]]:
    """Each with its member, if it is that whose host is lost."""
    unheard: dict[str, float] = dict(sql.select("SELECT name, heard_at FROM dispatch_hoststate WHERE NOT heard"))
    configuration = current()
    if unheard.keys().isdisjoint(configuration.cluster.hosts):
        return
    now, since = time.time(), vigil.listening_since()

    def is_due(run: RunRow, host: str) -> bool:
        silence = now - max(unheard.get(host, now), since)
        return run.ending == "delete" or bool(
            configuration.settings_of(host).reschedule_unknown and 0 < run.lease < silence
        )

    for run in rows.runs_where(f"{LIVE} AND phase != 'closing' AND (ending = 'delete' OR lease > 0) AND {UNHEARD}"):
        if is_due(run, run.host):
            yield run, None
    stranded = members.where(f"{LIVE} AND {UNHEARD}")
    their_runs = rows.runs_by_id({member.run_id for member in stranded})
    for member in stranded:
        run = their_runs[member.run_id]
        # A script must not outlive its task, or it would end with a failure of its own.
        if is_due(run, member.host) and (run.phase == "closing" or not run.ending):
            yield run, member


def _settle(ledger: Ledger, run: RunRow, member: Member | None) -> None:
    if run.state == "finished":
        return
    host = (member or run).host
    log.warning("job %d.%d no longer waits for the silent host %s", run.job_id, run.task, host)
    if member and run.phase == "closing":
        slaves.lose(ledger, member, f"its host {host} has gone silent")
    elif member:
        control.kill(ledger, run, "reschedule")
    elif run.ending == "delete":
        control.abandon(ledger, [run])
    else:
        reason = f"rescheduled: its host {host} was silent for {run.lease:g} s"
        transitions.finish(ledger, [(run, End(ledger.now, failure="cut_off", reason=reason))])


def give_up_all(ledger: Ledger, host: str) -> None:
    """For a host that joins anew. What was on its way there may have started, so is not offered again."""
    reason = f"lost: {host} has joined anew, with no record of it"
    runs = rows.runs_where(f"{LIVE} AND phase != 'gathering' AND host = %s", host)
    lost = End(ledger.now, failure="lost", reason=reason)
    transitions.finish(ledger, [(run, lost) for run in runs])
    for member in members.where(f"{LIVE} AND host = %s", host):
        slaves.lose(ledger, member, reason)
