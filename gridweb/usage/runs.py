"""Each run's CPU and memory over time."""

from itertools import pairwise

import msgspec
from django.db import transaction

from gridweb.database import sql
from gridweb.database.dialect import json_number
from gridweb.jobs.rows import RunRow

KEPT_SECONDS = 30 * 86400
THINNING = 20  # samples are at least this fraction of the run's age apart, so a month-long run has a few hundred
FIGURES = ",".join(f"coalesce({json_number('measured', name)}, 0)" for name in ("cpu", "rss", "vmem"))

# A run's usage comes with its host's load report, so that is when it was measured.
DUE = f"""
    SELECT run.id, heard_at, {FIGURES}
    FROM jobs_run run INDEXED BY run_live JOIN dispatch_hoststate host ON host.name = run.host
    WHERE ended_at IS NULL AND measured != '' AND heard_at > started_at AND (heard_at - started_at) / {THINNING}
        < heard_at - (SELECT coalesce(max(at), 0) FROM usage_runsample WHERE run_id = run.id)
"""


class RunPoint(msgspec.Struct):
    at: float
    cores: float  # busy on average since the point before
    rss: float  # bytes
    vmem: float


def record(now: float) -> None:
    due = sql.select(DUE)
    with transaction.atomic():
        sql.insert("usage_runsample", ("run_id", "at", "cpu", "rss", "vmem"), due, "ON CONFLICT DO NOTHING")
        sql.execute("DELETE FROM usage_runsample WHERE at < %s", [now - KEPT_SECONDS])


def points(run: RunRow) -> list[RunPoint]:
    samples = sql.select("SELECT at, cpu, rss, vmem FROM usage_runsample WHERE run_id = %s ORDER BY at", [run.id])
    return [
        RunPoint(at, round(max(0, cpu - earlier[1]) / (at - earlier[0]), 2), rss, vmem)
        for earlier, (at, cpu, rss, vmem) in pairwise([(run.started_at, 0), *samples])
    ]
