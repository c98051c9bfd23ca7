"""What each owner has used in each project, for the share tree.

A counter holds the last event whose finished run has been debited, and moves in the same transaction as the sums, so a
run is debited exactly once. Readers add the runs that have finished since, and those that are live.
"""

import time
from collections.abc import Iterable, Mapping
from typing import Any

from django.db import transaction

from gridweb.cluster.resolved import Settings
from gridweb.database import sql
from gridweb.database.dialect import floor, json_number, total
from gridweb.jobs.rows import event_batch_end, last_event
from gridweb.language.configuration.half_lives import USAGES

User = tuple[str, str]  # an owner, and a project or ""
Row = tuple[Any, ...]  # those two, a time, and each sort of usage as of then

DEBITED = "share usage"  # the counter
CLEARED = "share usage cleared"  # counts how often
BATCH = 20_000  # events
COLUMNS = "owner", "project", "at", *USAGES
SUMS = ",".join(total(json_number("measured", name)) for name in USAGES)
OWNERS = "JOIN jobs_job job ON job.id = run.job_id JOIN jobs_category category ON category.id = run.category_id"
STORED = f"SELECT {sql.quoted(COLUMNS)} FROM dispatch_shareusage"
FINISHED = f"""
    SELECT owner, project, avg(ended_at), {SUMS}
    FROM jobs_event event CROSS JOIN jobs_run run ON run.id = event.run_id {OWNERS}
    WHERE kind = 'finished' AND event.id > %s AND event.id <= %s GROUP BY owner, project, {floor("ended_at / 60")}
"""
LIVE = f"""
    SELECT owner, project, {SUMS} FROM jobs_run run INDEXED BY run_live {OWNERS}
    WHERE ended_at IS NULL AND measured != '' GROUP BY owner, project
"""
REPLACE = f"ON CONFLICT (owner, project) DO UPDATE SET {','.join(f'{name} = excluded.{name}' for name in COLUMNS[2:])}"


def weighted(settings: Settings, now: float) -> dict[tuple[str, str | None], float]:
    with sql.snapshot():
        debited = sql.counters().get(DEBITED, 0)
        past = [*sql.select(STORED), *sql.select(FINISHED, [debited, event_batch_end(debited, BATCH)])]
        live = sql.select(LIVE)
    return weighed([*past, *((owner, project, None, *used) for owner, project, *used in live)], settings, now)


def weighed(rows: Iterable[Row], settings: Settings, now: float) -> dict[tuple[str, str | None], float]:
    sums = decayed(rows, settings, now)
    return {
        (owner, project or None): sum(settings.usage_weights.get(name, 0) * amount for name, amount in used.items())
        for (owner, project), used in sums.items()
    }


def debit(settings: Settings) -> None:
    """The first time, this goes through the whole history."""
    while _not_debited():
        with transaction.atomic():
            events, now = _not_debited(), time.time()
            events = range(events.start, min(events.stop, event_batch_end(events.start - 1, BATCH) + 1))
            finished = sql.select(FINISHED, [events.start - 1, events.stop - 1])
            users = {row[:2] for row in finished}
            stored = (row for row in sql.select(STORED) if row[:2] in users)
            sums = decayed([*stored, *finished], settings, now)
            sql.insert("dispatch_shareusage", COLUMNS, [(*user, now, *sums[user].values()) for user in sums], REPLACE)
            sql.advance(DEBITED, len(events))
        if len(events) < BATCH:
            return


def clear() -> None:
    with transaction.atomic():
        sql.execute("DELETE FROM dispatch_shareusage")
        sql.advance(DEBITED, len(_not_debited()))
        sql.advance(CLEARED)


def _not_debited() -> range:
    return range(sql.counters().get(DEBITED, 0) + 1, last_event() + 1)


def decayed(rows: Iterable[Row], settings: Settings, now: float) -> Mapping[User, dict[str, float]]:
    """A row with no time is of live runs, whose usage starts to fade when they end."""
    sums: dict[User, dict[str, float]] = {}
    for owner, project, at, *amounts in rows:
        used = sums.setdefault((owner, project), dict.fromkeys(USAGES, 0.0))
        for name, amount in zip(USAGES, amounts, strict=True):
            half_life = settings.half_lives[name]
            used[name] += amount if at is None else half_life and amount * 0.5 ** (max(now - at, 0) / half_life)
    return sums
