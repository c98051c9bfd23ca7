"""What Celery beat starts. Every timer is a deadline in the database, so a missed or repeated tick does no harm."""

import time

from celery import shared_task
from msgspec.structs import replace

from gridweb.cluster.current import current
from gridweb.dispatch import (
    advance,
    delivery,
    nice_values,
    share_usage,
    simulation,
    slaves,
    streams,
    suspensions,
    thresholds,
)
from gridweb.dispatch.runner import runner
from gridweb.jobs import mail, rows
from gridweb.jobs.changes import changing


@shared_task
def schedule() -> None:
    """The safety net under the cycles that events start."""
    if time.time() - runner.last_cycle >= current().settings.schedule_interval:
        runner.cycle()


@shared_task
def sweep_deadlines() -> None:
    delivery.resend_overdue()
    slaves.resend_overdue()
    streams.sweep()
    _admit_deferred()
    thresholds.step()
    suspensions.step()
    nice_values.step()
    advance.step()
    simulation.play_hosts()
    if current().cluster.sharing.tree:
        share_usage.debit(current().settings)


@shared_task
def send_mail() -> None:
    mail.send_due()


def _admit_deferred() -> None:
    due = "start_after <= %s", time.time()
    if rows.jobs_where(*due):
        with changing() as ledger:
            for job in ledger.adopt(rows.jobs_where(*due)):
                ledger.revise(job, replace(job.progress, deferred=False), start_after=None)
                ledger.record(job.id, "released", "its start time has come")
