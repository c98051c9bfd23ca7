"""Suspend thresholds: while a queue instance is past one, its newest jobs are suspended a few at a time."""

import time
from collections import defaultdict

from gridweb.cluster.current import current
from gridweb.database import sql
from gridweb.dispatch.mirror import up_to_date
from gridweb.dispatch.queue_states import Instance
from gridweb.jobs import control, rows
from gridweb.jobs.changes import changing
from gridweb.jobs.rows import RunRow

_last_step: dict[Instance, float] = {}  # forgetting it only brings the next step forward


def step() -> None:
    """In each instance whose suspend_interval has passed, suspend or resume nsuspend runs."""
    with up_to_date() as mirror:
        over = mirror.scheduler.over_suspend_threshold()
    configuration, now = current(), time.time()
    relieved = sql.select("SELECT queue, host FROM jobs_run WHERE suspension > '' AND suspension LIKE '%%T%%'")
    due = {
        instance
        for instance in over.union(relieved)
        if now - _last_step.get(instance, 0) >= configuration.queue_settings[instance].suspend_interval
    }
    if not due:
        return
    with changing(ask_for_cycle=False) as ledger:
        by_instance: defaultdict[Instance, list[RunRow]] = defaultdict(list)
        for run in sorted(rows.runs_where(rows.LIVE), key=lambda run: run.id):
            by_instance[run.queue, run.host].append(run)
        for instance in due:
            _last_step[instance], suspend = now, instance in over
            runs = [run for run in by_instance[instance] if ("T" in run.suspension) != suspend]
            for run in (runs[::-1] if suspend else runs)[: configuration.queue_settings[instance].nsuspend]:
                control.set_suspension(ledger, run, "T", suspend)
