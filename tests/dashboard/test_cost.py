"""What a page costs, counted in queries and in steps of SQLite's own machine, so that no clock is needed."""

from django.db import connection, transaction

from gridweb.database import sql
from gridweb.services import jobs, overview, usage
from gridweb.usage import days
from support.browsing import signed_in
from support.cluster import ALICE, BOB
from support.statements import statements

QUERIES = {
    "/": 19,
    "/jobs": 6,
    "/jobs?owner=*": 6,
    "/jobs?state=running&state=failed": 3,
    "/jobs?owner=carol&state=waiting": 2,
    "/jobs?owner=*&search=nothing": 3,
    "/jobs?owner=*&project=nothing": 3,
    "/jobs?sort=name": 6,
    "/jobs/1": 17,
    "/jobs/2": 16,
    "/history": 4,
    "/history?owner=carol&by=day": 5,
    "/submit": 2,
}


def copy_jobs(originals, count):
    """With their runs and events, straight into the tables."""
    with transaction.atomic():
        for job in originals:
            first_job, first_run = sql.advance("job", count)[0], sql.advance("run", count)[0]
            series = f"WITH RECURSIVE series(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM series LIMIT {count})"
            job_id, run_id = f"{first_job} + n", f"{first_run} + n"
            for table, key, changes in (
                ("jobs_job", "id", {"id": job_id}),
                ("jobs_submission", "job_id", {"job_id": job_id}),
                ("jobs_run", "job_id", {"id": run_id, "job_id": job_id, "ended_at": "ended_at + n / 1e3"}),
                ("jobs_event", "job_id", {"id": "NULL", "job_id": job_id, "run_id": f"{run_id} + 0 * run_id"}),
            ):
                columns = [row[1] for row in sql.select(f"PRAGMA table_info({table})")]
                values = ",".join(changes.get(column, f'"{column}"') for column in columns)
                sql.select(f"{series} INSERT INTO {table} SELECT {values} FROM series, {table} WHERE {key} = {job}")
    days.record()


def cost(client, path):
    client.get(path)
    steps = []
    connection.connection.set_progress_handler(lambda: steps.append(1), 1)
    with statements() as queries:
        assert client.get(path).status_code == 200
    connection.connection.set_progress_handler(None, 0)
    return len(queries), len(steps)


def test_no_page_costs_more_as_jobs_pile_up(played, monkeypatch):
    for module, bound in (
        (jobs, "SEARCHED_JOBS"),
        (jobs, "SORTED_JOBS"),
        (usage, "SEARCHED_RUNS"),
        (overview, "MOST_COUNTED"),
    ):
        monkeypatch.setattr(module, bound, 100)
    played.submit(tasks="1-2")
    finished = [played.submit(), played.submit(), played.submit(BOB)]
    played.settle()
    for job, status in zip(finished, (0, 1, 0), strict=True):
        played.end(job, exit_status=status)
    originals = [*finished, played.submit(resources={"mem_free": "1T"}), played.submit(BOB)]
    alice = signed_in(ALICE)
    copy_jobs(originals, 150)
    few = {path: cost(alice, path) for path in QUERIES}
    copy_jobs(originals, 1500)
    many = {path: cost(alice, path) for path in QUERIES}
    assert {path: queries for path, (queries, _) in many.items()} == QUERIES
    assert [path for path in QUERIES if many[path][0] != few[path][0] or many[path][1] > 1.2 * few[path][1]] == []
