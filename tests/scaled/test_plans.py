"""PostgreSQL takes no hints, so these hold its plans to the rows that they need."""

import json

import pytest

from gridweb.database import dialect, sql
from gridweb.dispatch.invariants import RULES
from gridweb.services import accounting, jobs
from gridweb.services.accounting import RecordFilter
from gridweb.services.jobs import JobFilter
from support.history import copy_jobs

pytestmark = pytest.mark.postgresql

HISTORY = 5000
ROWS_READ = "SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE relname ~ '^(jobs?|run|one)_'"


@pytest.fixture
def history(played):
    """The last run has yet to be added to the sums."""

    def run():
        job = played.submit()
        played.settle()
        played.end(job)
        return job

    copy_jobs([run()], HISTORY)
    run()
    sql.execute("VACUUM ANALYZE")  # or what earlier tests deleted would count as read


def rows_read(function, *arguments):
    with sql.snapshot():
        before = sql.select(ROWS_READ)[0][0]
        function(*arguments)
        return sql.select(ROWS_READ)[0][0] - before


def plan_of(statement, *parameters):
    return "\n".join(line for (line,) in sql.select(f"EXPLAIN {statement}", parameters))


def test_a_page_of_jobs_and_the_sums_do_not_read_the_history(history):
    for function, argument in (
        (jobs.find_jobs, JobFilter(owner="alice", limit=10)),
        (jobs.find_jobs, JobFilter(state=["succeeded", "failed"], limit=10)),
        (accounting.totals, RecordFilter()),
        (accounting.totals, RecordFilter(owner="alice")),
    ):
        assert 0 < rows_read(function, argument) < HISTORY / 10, argument


def test_a_list_of_ids_is_not_parsed_for_each_row(history):
    plan = plan_of(f"SELECT id FROM jobs_run WHERE {dialect.among_integers('task')}", json.dumps([1, 2]))
    assert "= ANY" not in plan


def test_the_check_does_not_read_a_table_for_each_row_when_memory_is_short(history):
    sql.execute("SET work_mem = '64kB'")
    assert "SubPlan" not in plan_of(RULES["has no specification"])
