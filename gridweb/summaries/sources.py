"""One row for each finished run, and their summaries. Both have the same keys and sums."""

from gridweb.database.dialect import json_integer, json_items, json_number, json_text
from gridweb.summaries.models import KEYS
from gridweb.summaries.tally import Folds, Tally

PRUNED_UNTIL = "pruned until"  # a counter: no record that ended later has been deleted
MEASURED = "ru_utime", "ru_stime", "cpu", "mem", "io", "iow"
SUMS = "runs", "wallclock", *MEASURED
FIGURES: Folds = {"first_run": "min", "last_run": "max", **dict.fromkeys(SUMS, "total")}
SLOTS = f"(SELECT sum({json_integer('value', 2)}) FROM {json_items('granted', 0)})"
RESERVATION = f"SELECT {json_integer('demand', 'advance_reservation')} FROM jobs_category WHERE id = run.category_id"

RECORDS = f"""(
    SELECT run.*, name, owner, is_array, submitted_at, "group", department, account,
        coalesce(nullif((SELECT project FROM jobs_category WHERE id = run.category_id), ''), 'NONE') project,
        coalesce({json_text("granted", 2)}, 'NONE') pe,
        {SLOTS} slots,
        coalesce(({RESERVATION}), 0) advance_reservation,
        run.id first_run, run.id last_run, 1 runs, ended_at - started_at wallclock,
        {",".join(f"{json_number('measured', name)} {name}" for name in MEASURED)}
    FROM jobs_run run CROSS JOIN jobs_job job ON job.id = run.job_id
        CROSS JOIN jobs_submission submission ON submission.job_id = run.job_id
    WHERE +ended_at IS NOT NULL
) records"""
SUMMARIES = Tally("summaries_summary", "summaries", RECORDS, KEYS, FIGURES)
