"""PostgreSQL takes no hints, so these hold its plans to the rows that they need."""

import json

import pytest

from gridweb.database import dialect, sql
from gridweb.dispatch import mirror
from gridweb.dispatch.invariants import RULES
from gridweb.jobs import rows
from gridweb.services import accounting, jobs, overview
from gridweb.services.accounting import RecordFilter
from gridweb.services.jobs import JobFilter
from gridweb_agent.wire import RunKey
from support.cluster import BOB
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


@pytest.mark.parametrize("plans", ["force_custom_plan", "force_generic_plan"])
def test_a_users_jobs_are_not_searched_for_among_those_of_others_or_in_other_states(history, played, plans):
    sql.execute(f"SET plan_cache_mode = {plans}")
    copy_jobs([played.submit(BOB, hold=True)], HISTORY)
    for _ in "before it has learnt of bob", "after":
        for owner in "alice", "bob":
            assert rows_read(jobs.find_jobs, JobFilter(owner=owner, limit=10)) < HISTORY / 10
        assert rows_read(overview.own_counts, BOB) < 2 * overview.MOST_COUNTED
        sql.execute("ANALYZE")


def test_the_runs_of_a_common_name_are_looked_up_job_by_job(history):
    plan = plan_of(accounting.NAMED, *[dialect.glob("true")] * 2)
    assert "Hash" not in plan and "Merge" not in plan


def test_the_lines_are_read_without_the_history_or_the_jobs_behind(history, played):
    def read_lines():
        assert mirror.caught_up().has_read_lines()

    copy_jobs([played.submit()], HISTORY)
    sql.execute("ANALYZE")
    rows_read(mirror.caught_up)
    for _ in range(12):  # the first reads them all; a statement that is repeated gets another plan
        assert 0 < rows_read(read_lines) < HISTORY / 10
        played.submit()


@pytest.mark.parametrize("plans", ["force_custom_plan", "force_generic_plan"])
def test_reported_runs_are_found_without_the_history(history, plans):
    sql.execute(f"SET plan_cache_mode = {plans}")
    keys = [*(RunKey(job, 1, 1) for job in range(1, 21)), *(RunKey(1, task, 1) for task in range(2, 21))]
    for _ in range(12):  # a statement is prepared once it is repeated
        assert 0 < rows_read(rows.runs_by_key, keys) < HISTORY / 10


def test_a_list_of_ids_is_not_parsed_for_each_row(history):
    plan = plan_of(f"SELECT id FROM jobs_run WHERE {dialect.among_integers('task')}", json.dumps([1, 2]))
    assert "= ANY" not in plan


def test_the_check_does_not_read_a_table_for_each_row_when_memory_is_short(history):
    sql.execute("SET work_mem = '64kB'")
    assert "SubPlan" not in plan_of(RULES["has no specification"])
