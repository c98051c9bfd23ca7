"""A long history, made quickly."""

from django.db import connection, transaction

from gridweb.database import sql
from gridweb.summaries.tasks import add_up

TIMES = "submitted_at", "finished_at", "dispatched_at", "started_at", "ended_at", "at"


def copy_jobs(originals, rounds, seconds=1):
    """Copy each job once a round, with its one run and its events. The rounds are spread over the last `seconds`."""
    count = len(originals)
    copies = f"""
        WITH RECURSIVE rounds(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM rounds WHERE n + 1 < {rounds}),
        originals(place, original) AS (VALUES {",".join(map(str, enumerate(originals)))})
    """
    with transaction.atomic():
        job, run = (f"{sql.advance(name, rounds * count)[0]} + n * {count} + place" for name in ("job", "run"))
        earlier = {column: f"{column} - ({rounds} - n) * {seconds / rounds}" for column in TIMES}
        for table, key, ids in (
            ("jobs_job", "id", {"id": job}),
            ("jobs_submission", "job_id", {"job_id": job}),
            ("jobs_run", "job_id", {"id": run, "job_id": job}),
            ("jobs_event", "job_id", {"id": None, "job_id": job, "run_id": f"{run} + 0 * run_id"}),
        ):
            described = connection.introspection.get_table_description(connection.cursor(), table)
            columns = [column.name for column in described if ids.get(column.name, True)]
            values = ",".join((earlier | ids).get(column, f'"{column}"') for column in columns)
            source = f"rounds CROSS JOIN originals CROSS JOIN {table} ON {key} = original"
            sql.execute(f"{copies} INSERT INTO {table} ({sql.quoted(columns)}) SELECT {values} FROM {source}")
    add_up()
