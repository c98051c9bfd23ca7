"""Turns a backup's database into one that a server may start from. The cluster has gone on since it was taken."""

import time

from django.db.models import Q
from msgspec.structs import replace

from gridweb import alerts
from gridweb.accounts import credentials
from gridweb.accounts.credentials import Kind
from gridweb.cluster.current import current
from gridweb.database import sql
from gridweb.dispatch import advance, recall
from gridweb.dispatch.models import HostState
from gridweb.exports.models import Cursor
from gridweb.jobs import rows
from gridweb.jobs.changes import changing
from gridweb.jobs.ledger import Ledger
from gridweb.jobs.models import Mail, Member
from gridweb.jobs.rows import RUN_IDS

SKIPPED_IDS, SKIPPED_IDS_PER_SECOND = 1_000_000, 20
EVENTS_PER_JOB = 5


def ids_to_skip(backup_time: float) -> int:
    """It grows with time, so a second restore of one backup also passes the ids that followed the first."""
    return SKIPPED_IDS + int(SKIPPED_IDS_PER_SECOND * max(time.time() - backup_time, 0))


def prepare(backup_time: float, skipped: int) -> int:
    """Returns the next job's id."""
    with changing("restore") as ledger:
        last_job = _skip_ids(backup_time, skipped)
        _hold_all(ledger)
        _launch_nothing_again(ledger)
        HostState.objects.update(heard=False)
        HostState.objects.filter(name__in=current().cluster.hosts).update(owes_recall=True)
        credentials.end(Q(kind__in=(Kind.LINK, Kind.SESSION, Kind.JOIN)))
        Mail.objects.all().delete()  # it has been sent since
        Cursor.objects.update(unfinished="")  # or the export would be cut back to where it then was
        alerts.clear_alert(recall.ALERT)
        told = "The server was restored from a backup, and all tasks are on hold, since they may have run meanwhile"
        alerts.raise_alert(recall.ALERT, f"{told}. `gridweb doctor` says when every host has told what it ran.")
    return last_job + 1


def _skip_ids(backup_time: float, skipped: int) -> int:
    before = sql.counters()
    for counter, value in (
        (recall.BACKUP_TIME, int(backup_time)),
        (recall.BACKUP_JOB, before.get("job", 0)),
        ("order", max(time.time_ns() // 1000, before.get("order", 0))),  # an agent takes only serials above its last
    ):
        sql.advance(counter, value - before.get(counter, 0))
    for counter in RUN_IDS, "member", advance.IDS:
        sql.advance(counter, skipped)
    # A reader of the event stream goes on from the last id that it saw. A backup is always prepared in SQLite.
    sql.execute("UPDATE sqlite_sequence SET seq = seq + %s WHERE name = 'jobs_event'", [EVENTS_PER_JOB * skipped])
    return sql.advance("job", skipped).stop - 1


def _hold_all(ledger: Ledger) -> None:
    """Live tasks too: the hold leaves them alone, unless they come to wait again."""
    for job in ledger.adopt(rows.jobs_where(rows.UNFINISHED)):
        ledger.set_progress(job, replace(job.progress, system_hold=job.progress.unfinished))
        ledger.record(job.id, "held", "system hold, since it may have run after the backup")


def _launch_nothing_again(ledger: Ledger) -> None:
    """What was on its way counts as delivered, so it is lost unless its host recalls it."""
    Member.objects.filter(started_at=None).exclude(wanted="kill").update(order_serial=None, due_at=None)
    for run in rows.runs_where(rows.LIVE):
        if run.phase == "gathering":  # its master host has most likely been given it since
            ledger.touch(run).phase = "open"
        if run.state == "running" or run.ending:
            ledger.order(run)  # it may have been suspended or resumed since
        else:
            ledger.acknowledge(run)
