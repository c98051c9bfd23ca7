"""Adds newly finished runs to the summaries."""

from celery import shared_task
from django.db import transaction

from gridweb.database import sql
from gridweb.dispatch.mirror import LAST_EVENT
from gridweb.summaries.models import KEYS
from gridweb.summaries.sources import ADDED, COLUMNS, ENDED_AFTER, RECORDS, SUMS

BATCH = 50_000  # events in one tick

NEW = f"""
    SELECT {sql.quoted(KEYS)}, min(id), max(id), {",".join(f"total({name})" for name in SUMS)}
    FROM {RECORDS} WHERE id IN ({ENDED_AFTER} %s AND id <= %s) GROUP BY {sql.quoted(KEYS)}
"""
MERGE = f"""
    ON CONFLICT ({sql.quoted(KEYS)}) DO UPDATE SET
        first_run = min(first_run, excluded.first_run), last_run = max(last_run, excluded.last_run),
        {",".join(f"{name} = {name} + excluded.{name}" for name in SUMS)}
"""


@shared_task
def add_up() -> None:
    added = sql.counters().get(ADDED, 0)
    if count := min(BATCH, sql.select(LAST_EVENT)[0][0] - added):
        new = sql.select(NEW, [added, added + count])  # before the transaction, which every writer waits for
        with transaction.atomic():
            if sql.counters().get(ADDED, 0) == added:
                sql.insert("summaries_summary", COLUMNS, new, MERGE)
                sql.advance(ADDED, count)
