import itertools
import time
from unittest import mock

import pytest
from django.db import connection

from gridweb.services import accounting
from gridweb.services.accounting import RecordFilter, records, totals
from gridweb.summaries.blocks import spans_since
from gridweb.summaries.models import KEYS
from gridweb.summaries.tasks import add_up
from support.cluster import ALICE, BOB
from support.history import copy_jobs
from support.statements import statements


def run(played, caller, **fields):
    job = played.submit(caller, **fields)
    played.settle()
    played.end(job, exit_status=0, usage={"cpu": 2})


def test_totals_are_exact_before_and_after_they_are_added_up(played):
    for step in add_up, add_up, int:
        run(played, ALICE, tasks="1-3", account="lab")
        run(played, BOB)
        step()
    assert [(total.runs, total.cpu) for total in totals(RecordFilter(), ["owner"])] == [(9, 18), (3, 6)]
    counted = [(total.of, total.runs, total.cpu) for total in totals(RecordFilter(job="*"), KEYS)]
    assert [(total.of, total.runs, total.cpu) for total in totals(RecordFilter(), KEYS)] == counted
    assert len(records(RecordFilter(account="lab"))) == 9
    assert (records(RecordFilter(account="other")), totals(RecordFilter(account="other"))[0].runs) == ([], 0)


@pytest.mark.parametrize("few", [1, accounting.FEW])
def test_an_index_finds_what_reading_everything_does(played, monkeypatch, few):
    monkeypatch.setattr(accounting, "FEW", few)
    run(played, ALICE, name="early")
    between = time.time()
    run(played, ALICE, name="late")
    for wanted in {"job": "la*"}, {"started_after": between}, {"ended_after": between, "owner": "alice"}:
        assert [record.name for record in records(RecordFilter(**wanted))] == ["late"]


def test_pages_of_any_size_hold_every_match_in_order(played, monkeypatch):
    monkeypatch.setattr(accounting, "FEW", 20)
    monkeypatch.setattr(accounting, "SEARCHED_JOBS", 5)
    for caller, name in (ALICE, "align"), (BOB, "solve"), (BOB, "plot"):
        run(played, caller, name=name)
    copy_jobs([1, 2], 30, 5 * 86400)
    run(played, BOB, name="plot")
    everything, since = records(RecordFilter()), time.time() - 2.5 * 86400
    cases = [
        (RecordFilter(owner="bob"), lambda record: record.owner == "bob"),
        (RecordFilter(job="p*"), lambda record: record.name == "plot"),
        (RecordFilter(job="40"), lambda record: record.run.job_id == 40),
        (RecordFilter(ended_after=since), lambda record: record.run.ended_at >= since),
        (RecordFilter(started_after=since, job="*n"), lambda r: r.run.started_at >= since and r.name == "align"),
        (RecordFilter(ended_after=since + 9e5), lambda record: False),
    ]
    for (wanted, fits), limit in itertools.product(cases, (1, 2, 7, 100)):
        if limit == 7:
            add_up()
        found, cursor = [], 0
        while cursor is not None:
            page, cursor = accounting.search(wanted, cursor, limit, thorough=limit == 2)
            found += page
        assert found == list(filter(fits, everything))
        assert totals(wanted)[0].runs == len(found)


def test_a_long_run_does_not_make_a_recent_page_read_the_old_records(played):
    run(played, ALICE, name="long")
    copy_jobs([1], 3000, 30 * 86400)
    add_up()
    since = time.time() - 86400
    (long_first, long_last), (first, last) = spans_since(since, 0, 10_000)
    assert (long_first, long_last) == (0, 255) and last - first < 512
    found = records(RecordFilter(ended_after=since), limit=50)
    assert found == [record for record in records(RecordFilter()) if record.run.ended_at >= since][:50]


@pytest.mark.sqlite
@pytest.mark.parametrize(
    "wanted",
    [{"job": "1"}, {"job": "name"}, {"owner": "bob"}, {"host": "a"}, {"started_after": 1}, {"ended_before": 1}],
)
def test_no_filter_reads_all_runs(played, wanted):
    with statements() as queries:
        records(RecordFilter(**wanted))
        totals(RecordFilter(**wanted), ["queue"])
    for query in queries:
        steps = [step for *_, step in connection.connection.execute(f"EXPLAIN QUERY PLAN {query}")]
        assert not [step for step in steps if step.startswith(("SCAN run", "SCAN jobs_run", "SCAN submission"))]


def test_a_full_page_of_a_period_does_not_list_all_its_spans(played, monkeypatch):
    run(played, ALICE)
    copy_jobs([1], 3000, 30 * 86400)
    everything = records(RecordFilter())
    monkeypatch.setattr(accounting, "spans_since", asked := mock.Mock(wraps=spans_since))
    for after in 0, 250, 2990:
        assert records(RecordFilter(started_after=1), after, 10) == everything[after : after + 10]
    assert [call.args[-1] for call in asked.call_args_list] == [10, 10, 10]
