"""Orders for the hosts. An order stands until its host acknowledges it, and is given again if that takes too long."""

import logging
import time

from gridweb.cluster.resolved import Configuration
from gridweb.database import sql
from gridweb.dispatch import hosts
from gridweb.dispatch.launch import launch_for
from gridweb.jobs import rows
from gridweb.jobs.changes import changing
from gridweb.jobs.ledger import Ledger
from gridweb.jobs.rows import RunRow
from gridweb.jobs.transitions import finish
from gridweb_agent.wire import End, Order, Orders

MAX_ORDERS, MAX_ORDER_BYTES = 256, 4 * 2**20  # in one answer
MAX_RESENDS = 3000  # in one sweep

log = logging.getLogger(__name__)


def orders_for(configuration: Configuration, host: str, after: int) -> Orders:
    """What an unheard host is to do stays here until it has reported again."""
    pending = "host = %s AND order_serial > %s ORDER BY order_serial LIMIT %s"
    with sql.snapshot():
        runs = rows.runs_where(pending, host, after, MAX_ORDERS)
        if not runs or not hosts.is_heard(host):
            return Orders()
        runs = _as_many_as_fit(runs)
        to_start = {run.job_id for run in runs if _needs_launch(run)}
        jobs, submissions = rows.jobs_by_id(to_start), rows.submissions(to_start)
    answer = Orders()
    shared: dict[tuple[int, str, bool], int] = {}
    for run in runs:
        launch = None
        if _needs_launch(run):
            job = jobs[run.job_id]
            launch = shared.setdefault((job.id, run.granted, run.task in job.progress.restarted), len(shared))
            if launch == len(answer.launches):
                queue = configuration.queue_settings[run.queue, host]
                answer.launches.append(launch_for(configuration, queue, job, submissions[job.id].read_spec(), run))
        answer.orders.append(Order(run.key, run.order_serial or 0, run.wanted, launch))
    return answer


def _as_many_as_fit(runs: list[RunRow]) -> list[RunRow]:
    """The rest come with the next poll."""
    measure = "SELECT job_id, length(spec) FROM jobs_submission WHERE job_id IN ({})"
    sizes, room = dict(sql.select_among(measure, {run.job_id for run in runs})), MAX_ORDER_BYTES
    counted = set()
    for count, run in enumerate(runs):
        if room <= 0:
            return runs[:count]
        if (run.job_id, run.granted) not in counted:
            counted.add((run.job_id, run.granted))
            room -= sizes[run.job_id]
    return runs


def _needs_launch(run: RunRow) -> bool:
    return run.state == "transferring" and not run.ending


def resend_overdue() -> None:
    overdue = "due_at <= %s AND +order_serial IS NOT NULL LIMIT %s", time.time(), MAX_RESENDS
    if not rows.runs_where(*overdue):
        return
    with changing(ask_for_cycle=False) as ledger:
        for run in rows.runs_where(*overdue):
            if hosts.is_heard(run.host):
                _resend(ledger, run)
            else:
                ledger.touch(run).due_at = None


def resend_all(ledger: Ledger, host: str) -> None:
    for run in rows.runs_where("host = %s AND order_serial IS NOT NULL", host):
        _resend(ledger, ledger.adopt_run(run))


def _resend(ledger: Ledger, run: RunRow) -> None:
    log.info("resending the order to %s job %d.%d to %s", run.wanted, run.job_id, run.task, run.host)
    ledger.order(run)
    ledger.record(run.job_id, "resent", f"{run.host} had not acknowledged the order to {run.wanted} it", run)


def give_up(ledger: Ledger, runs: list[RunRow], reason: str) -> None:
    """End runs whose host will never tell how they ended."""
    finish(ledger, ((ledger.adopt_run(run), End(ledger.now, failure="lost", reason=reason)) for run in runs))
