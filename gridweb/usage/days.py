"""Finished runs summed by day, owner, project and queue.

A counter holds the last event that has been added in. Readers add the events after it themselves, so a total is
exact at any moment.
"""

from django.db import transaction

from gridweb.database import sql

DAY = 86400
ADDED = "daily use"  # the counter
BATCH = 5000  # events in one transaction
KEYS = "day", "owner", "project", "queue"
SUMS = "runs", "failed", "wallclock", "slot_time", "cpu"
COLUMNS = sql.quoted((*KEYS, *SUMS))

NOT_ADDED = f"""
    SELECT CAST(ended_at / {DAY} AS INTEGER) day, owner, project, queue, 1 runs,
        json_extract(result, '$.fate') IN ('failed', 'error') failed,
        coalesce(ended_at - started_at, 0) wallclock,
        coalesce(ended_at - started_at, 0)
            * (SELECT sum(json_extract(value, '$[2]')) FROM json_each(granted, '$[0]')) slot_time,
        coalesce(json_extract(measured, '$.cpu'), 0) cpu
    FROM jobs_event event CROSS JOIN jobs_run run ON run.id = event.run_id
        JOIN jobs_job job ON job.id = run.job_id JOIN jobs_category category ON category.id = run.category_id
    WHERE kind = 'finished' AND event.id > (SELECT coalesce(max(value), 0) FROM database_counter WHERE name = '{ADDED}')
"""
ALL = f"(SELECT {COLUMNS} FROM usage_dailyuse UNION ALL {NOT_ADDED})"
ADD = f"""
    INSERT INTO usage_dailyuse ({COLUMNS})
    SELECT {sql.quoted(KEYS)}, {",".join(f"sum({column})" for column in SUMS)} FROM ({NOT_ADDED} AND event.id <= %s)
    GROUP BY {sql.quoted(KEYS)}
    ON CONFLICT ({sql.quoted(KEYS)}) DO UPDATE SET {",".join(f"{name} = {name} + excluded.{name}" for name in SUMS)}
"""


def record() -> None:
    while _add_batch() == BATCH:
        pass


def _add_batch() -> int:
    with transaction.atomic():
        ((last,),) = sql.select("SELECT coalesce(max(id), 0) FROM jobs_event")
        added = sql.counters().get(ADDED, 0)
        if count := min(BATCH, int(last) - added):
            sql.select(ADD, [added + count])
            sql.advance(ADDED, count)
    return count
