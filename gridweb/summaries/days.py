"""Finished runs summed by day, owner, project and queue."""

from gridweb.database import sql
from gridweb.database.dialect import floor, json_number, json_text
from gridweb.summaries.sources import SLOTS
from gridweb.summaries.tally import Folds, Tally

DAY = 86400
KEYS = "day", "owner", "project", "queue"
SUMS = "runs", "failed", "wallclock", "slot_time", "cpu"
FIGURES: Folds = {"first_run": "min", **dict.fromkeys(SUMS, "total")}

RUNS = f"""(
    SELECT run.id, run.id first_run, {floor(f"ended_at / {DAY}")} AS day, owner, project, queue, 1 runs,
        CAST({json_text("result", "fate")} IN ('failed', 'error') AS INTEGER) failed,
        coalesce(ended_at - started_at, 0) wallclock,
        coalesce(ended_at - started_at, 0) * {SLOTS} slot_time,
        coalesce({json_number("measured", "cpu")}, 0) cpu
    FROM jobs_run run CROSS JOIN jobs_job job ON job.id = run.job_id
        CROSS JOIN jobs_category category ON category.id = run.category_id
) ended"""
DAYS = Tally("summaries_dailyuse", "daily use", RUNS, KEYS, FIGURES)


def first_run_since(time: float) -> int | None:
    """The lowest id among the runs that ended then or later."""
    statement = f"""
        SELECT min(first_run) FROM (
            SELECT first_run FROM {DAYS.rows} WHERE day > %s UNION ALL
            SELECT min(+id) FROM jobs_run INDEXED BY run_ended WHERE ended_at BETWEEN %s AND %s) firsts
    """
    first: int | None = sql.select(statement, [time // DAY, time, (time // DAY + 1) * DAY])[0][0]
    return first
