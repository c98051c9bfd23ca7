"""Finished runs summed by day, owner, project and queue."""

from gridweb.database.dialect import floor, json_number, json_text
from gridweb.summaries.sources import SLOTS
from gridweb.summaries.tally import Folds, Tally

DAY = 86400
KEYS = "day", "owner", "project", "queue"
SUMS = "runs", "failed", "wallclock", "slot_time", "cpu"
FIGURES: Folds = dict.fromkeys(SUMS, "total")

# An attempt below 0 is an imported task of a parallel job, whose slots are counted with the job.
RUNS = f"""(
    SELECT run.id, {floor(f"ended_at / {DAY}")} AS day, owner, project, queue, 1 runs,
        CAST({json_text("result", "fate")} IN ('failed', 'error') AS INTEGER) failed,
        coalesce(ended_at - started_at, 0) wallclock,
        CASE WHEN attempt > 0 THEN coalesce(ended_at - started_at, 0) * {SLOTS} ELSE 0 END slot_time,
        coalesce({json_number("measured", "cpu")}, 0) cpu
    FROM jobs_run run CROSS JOIN jobs_job job ON job.id = run.job_id
        CROSS JOIN jobs_category category ON category.id = run.category_id
) ended"""
DAYS = Tally("summaries_dailyuse", "daily use", RUNS, KEYS, FIGURES)
