"""Deletes the jobs that finished more than `keep_history_days` ago, once every sum and export has taken them in."""

import math
import time

from django.db import transaction

from gridweb.cluster.current import current
from gridweb.database import sql
from gridweb.dispatch import share_usage
from gridweb.exports.tasks import written_up_to
from gridweb.jobs.models import Job, Receipt
from gridweb.jobs.progress import Progress
from gridweb.jobs.rows import last_event
from gridweb.summaries.days import DAY
from gridweb.summaries.sources import PRUNED_UNTIL
from gridweb.summaries.tasks import TALLIES

HOUR = 3600
BATCH = 500  # tasks in one transaction, or else one array
# A host that has yet to hear of a kill is told from the run's row.
OLD = f"""
    SELECT id, finished_at, tasks FROM jobs_job job WHERE finished_at < %s
    AND NOT EXISTS (SELECT 1 FROM jobs_event WHERE job_id = job.id AND +id > %s)
    AND NOT EXISTS (SELECT 1 FROM jobs_run WHERE job_id = job.id AND +order_serial IS NOT NULL)
    AND NOT EXISTS (SELECT 1 FROM jobs_member WHERE job_id = job.id AND +order_serial IS NOT NULL)
    ORDER BY finished_at LIMIT {BATCH}
"""


def prune(seconds: float) -> None:
    """For about that long."""
    deadline = time.monotonic() + seconds
    while (days := current().settings.keep_history_days) and _prune_batch(days) and time.monotonic() < deadline:
        pass


def _prune_batch(days: int) -> bool:
    taken_in = _taken_in()
    before = (time.time() - days * DAY) // HOUR * HOUR  # in whole hours, so that it works in bursts
    for (at,) in sql.select("SELECT at FROM jobs_event WHERE id > %s ORDER BY id LIMIT 1", [taken_in]):
        before = min(before, at)  # spares a look at each job that must stay
    ids, until, room = [], 0, BATCH
    for job, finished_at, tasks in sql.select(OLD, [before, taken_in]):
        if room > 0:
            ids.append(job)
            until, room = math.ceil(finished_at), room - len(Progress.parse(tasks).tasks)
    if not ids:
        return False
    receipts = list(Receipt.objects.filter(first_job__in=ids).values_list("id", flat=True))  # it has no index
    with transaction.atomic():
        Receipt.objects.filter(id__in=receipts).delete()
        Job.objects.filter(id__in=ids).delete()
        sql.advance(PRUNED_UNTIL, max(until - sql.counters().get(PRUNED_UNTIL, 0), 0))
    return True


def _taken_in() -> int:
    """The last event that nothing needs any more. The newest stays, since readers know their place by it."""
    configuration = current()
    places = [last_event() - 1, *(tally.added() for tally in TALLIES)]
    if configuration.cluster.sharing.tree:
        places.append(sql.counters().get(share_usage.DEBITED, 0))
    return int(min(*places, *written_up_to(configuration.settings.reporting)))
