"""Two tables to select from, both with the keys and the sums: one row for each finished run, or the summaries.

A counter holds the last event that has been added in. The runs that ended after it count as summaries of their own,
so a total is exact at any moment.
"""

from gridweb.database import sql
from gridweb.summaries.models import KEYS

ADDED = "summaries"  # the counter
MEASURED = "ru_utime", "ru_stime", "cpu", "mem", "io", "iow"
SUMS = "runs", "wallclock", *MEASURED
COLUMNS = *KEYS, "first_run", "last_run", *SUMS

RECORDS = f"""(
    SELECT run.*, name, owner, is_array, submitted_at, "group", department, account,
        coalesce(nullif((SELECT project FROM jobs_category WHERE id = run.category_id), ''), 'NONE') project,
        coalesce(json_extract(granted, '$[2]'), 'NONE') pe,
        (SELECT sum(json_extract(value, '$[2]')) FROM json_each(granted, '$[0]')) slots,
        run.id first_run, run.id last_run, 1 runs, ended_at - started_at wallclock,
        {",".join(f"json_extract(measured, '$.{name}') {name}" for name in MEASURED)}
    FROM jobs_run run JOIN jobs_job job ON job.id = run.job_id
        JOIN jobs_submission submission ON submission.job_id = run.job_id
    WHERE +ended_at IS NOT NULL
)"""
ENDED_AFTER = "SELECT run_id FROM jobs_event WHERE kind = 'finished' AND id >"
SUMMARIES = f"""(
    SELECT {sql.quoted(COLUMNS)} FROM summaries_summary UNION ALL
    SELECT {sql.quoted(COLUMNS)} FROM {RECORDS}
    WHERE id IN ({ENDED_AFTER} (SELECT coalesce(max(value), 0) FROM database_counter WHERE name = '{ADDED}'))
)"""
