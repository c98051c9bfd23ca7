"""Orders for the hosts. An order stands until its host acknowledges it, and is given again if that takes too long."""

import logging
import time
from operator import attrgetter

from gridweb.cluster.resolved import Configuration
from gridweb.database import sql
from gridweb.dispatch import hosts
from gridweb.dispatch.launch import launch_for, member_launch
from gridweb.dispatch.recall import memo_for
from gridweb.jobs import checkpoints, members, rows
from gridweb.jobs.changes import changing
from gridweb.jobs.ledger import Ledger
from gridweb.jobs.members import Member
from gridweb.jobs.rows import RunRow
from gridweb.jobs.transitions import finish
from gridweb_agent.wire import End, Order, Orders

MAX_ORDERS, MAX_ORDER_BYTES = 256, 4 * 2**20  # in one answer
MAX_RESENDS = 3000  # in one sweep

log = logging.getLogger(__name__)


def orders_for(configuration: Configuration, host: str, instance: str, after: int) -> Orders:
    """What an unheard host is to do stays here until it has reported again."""
    pending = "host = %s AND order_serial > %s ORDER BY order_serial LIMIT %s"
    with sql.snapshot():
        due: list[RunRow | Member] = [*rows.runs_where(pending, host, after, MAX_ORDERS)]
        if others := members.where(pending, host, after, MAX_ORDERS):
            due = sorted([*due, *others], key=attrgetter("order_serial"))[:MAX_ORDERS]
        if not due or not hosts.takes_orders(host, instance):
            return Orders()
        due = _as_many_as_fit(due)
        to_start = {each.job_id for each in due if _needs_launch(each)}
        jobs, submissions = rows.jobs_by_id(to_start), rows.submissions(to_start)
        their_runs = rows.runs_by_id({member.run_id for member in others})
    answer = Orders()
    launches = answer.launches
    shared: dict[tuple[int, str, int], int] = {}
    for run in due:
        launch = None
        if _needs_launch(run):
            job, launch = jobs[run.job_id], len(launches)
            if isinstance(run, Member):
                spec = submissions[job.id].read_spec()
                launches.append(member_launch(configuration, job, spec, their_runs[run.run_id], run))
            else:
                launch = shared.setdefault((job.id, run.granted, checkpoints.restart_level(job, run)), launch)
                if launch == len(launches):
                    queue = configuration.queue_settings[run.queue, host]
                    launches.append(launch_for(configuration, queue, job, submissions[job.id].read_spec(), run))
                    launches[-1].memo = memo_for(job, run)
        whole = their_runs[run.run_id] if isinstance(run, Member) else run
        answer.orders.append(
            Order(run.key, run.order_serial or 0, run.wanted, launch, whole.nice, whole.ending == "reschedule")
        )
    return answer


def _as_many_as_fit(runs: list[RunRow | Member]) -> list[RunRow | Member]:
    """The rest come with the next poll."""
    measure = "SELECT job_id, length(spec) FROM jobs_submission WHERE job_id IN ({})"
    sizes, room = dict(sql.select_among(measure, {run.job_id for run in runs})), MAX_ORDER_BYTES
    counted = set()
    for count, run in enumerate(runs):
        if room <= 0:
            return runs[:count]
        if isinstance(run, Member):
            room -= sizes[run.job_id] + len(run.request)
        elif (run.job_id, run.granted) not in counted:
            counted.add((run.job_id, run.granted))
            room -= sizes[run.job_id]
    return runs


def _needs_launch(run: RunRow | Member) -> bool:
    if isinstance(run, Member):
        return run.started_at is None and run.wanted != "kill"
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
