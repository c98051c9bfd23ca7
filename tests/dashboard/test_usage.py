import time

import pytest
from django.test import Client, override_settings

from gridweb.language.spec import Parallel
from gridweb.services import accounting, accounts, structure, usage
from gridweb.services.accounting import RecordFilter
from gridweb.services.usage import UseFilter
from gridweb.summaries import tally
from gridweb.summaries.tasks import add_up
from gridweb.usage import cluster, runs
from gridweb.usage.tasks import record_usage
from gridweb_agent.wire import RunReport
from support.cluster import ALICE, BOB, LOAD


def test_daily_totals_agree_with_the_records_however_much_has_been_summed(played, monkeypatch):
    monkeypatch.setattr(tally, "BATCH", 3)
    for owner, status in (ALICE, 0), (BOB, 1), (ALICE, 2):
        add_up()
        job = played.submit(owner, tasks="1-2", parallel=Parallel("smp", 2))
        played.settle()
        played.end(job, exit_status=status, usage={"cpu": 5.0})
    before = usage.use_by("owner", UseFilter())
    add_up()
    for totals in before, usage.use_by("owner", UseFilter()):
        assert {use.of: (use.runs, use.failed, use.cpu) for use in totals} == {"alice": (4, 2, 20), "bob": (2, 2, 10)}
        recorded = accounting.totals(RecordFilter())[0].wallclock
        assert sum(use.slot_time for use in totals) == pytest.approx(2 * recorded)


def test_the_clusters_use_is_averaged_and_pruned(played):
    cluster.record(0)
    played.submit(tasks="1-8")
    played.submit()
    played.settle()
    cluster.record(4000)
    assert cluster.points("hour") == [cluster.ClusterPoint(4000, 8, 8, 1)]
    assert cluster.points("month") == [cluster.ClusterPoint(0, 8, 4, 0.5)]


def test_a_long_run_keeps_few_samples_and_they_show_its_cores(played, monkeypatch):
    job = played.submit()
    played.settle()
    (run,) = played.runs(job)
    host = next(host for host in played.hosts if host.name == run.host)
    for seconds in range(40, 4000, 40):
        monkeypatch.setattr("time.time", lambda seconds=seconds: run.started_at + seconds)
        host.report(RunReport(run.key, usage={"cpu": 2.0 * seconds, "rss": 100.0}), load=LOAD)
        runs.record(time.time())
    points = usage.run_use(job)
    assert 20 < len(points) < 60
    assert {(point.cores, point.rss) for point in points} == {(2, 100)}


def test_a_wide_graph_is_cut_and_says_so(played):
    first = played.submit()
    middle = [played.submit(after_success=[first]) for _ in range(structure.WIDTH + 1)]
    last = played.submit(after=middle[:1])
    graph = structure.dependency_graph(middle[0])
    assert ({job.id: job.step for job in graph.jobs}, graph.complete) == ({first: -1, middle[0]: 0, last: 1}, True)
    assert not structure.dependency_graph(first).complete


def test_rest_gives_what_the_pages_show(played):
    job = played.submit(tasks="1-3", name="sweep")
    played.settle()
    played.end(job, 2, exit_status=1)
    record_usage()
    client = Client(headers={"Authorization": f"Bearer {accounts.create_token(ALICE, 'test').token}"})

    def ask(path, method="get", *body):
        with override_settings(MIDDLEWARE=[]):
            return getattr(client, method)(f"/api/v1/{path}", *body, content_type="application/json").json()

    assert ask("overview")["needing_attention"][0]["id"] == job
    assert ask("jobs?search=WEE&sort=name")["results"][0]["id"] == job
    assert ask(f"jobs/{job}/tasks?cursor=1&limit=1") == {"results": [{"task": 2, "state": "failed"}], "next": 2}
    assert ask(f"jobs/{job}/tasks?cursor={2**62}")["results"] == ask(f"jobs/{job}/usage") == []
    assert ask(f"jobs/{job}/dependencies")["waits"] == []
    assert ask("usage/cluster?period=week")[0]["used"] == 2
    assert ask("usage/daily?by=queue&first_day=2020-01-01")[0]["of"] == "all.q"
    assert ask("jobs/slips", "post", {"command": "true", "resources": {"mf": 1}})[0]["field"] == "resources"
    assert ask("templates/my job", "put", {"command": "true"}) == {"command": "true"}
    assert [template["name"] for template in ask("templates")] == ["my job"]
