import csv
import html
import io
import re
import time

import pytest
from django.test import Client

from gridweb.cluster.kinds.settings import GLOBAL
from gridweb.dashboard.sessions import COOKIE
from gridweb.services import accounts, configuration, jobs
from support.browsing import HTMX, signed_in, words
from support.cluster import ALICE, BOB, ROOT


@pytest.fixture
def alice(played):
    return signed_in(ALICE)


def listed(response):
    return [int(job) for job in re.findall(r'<tr id="job-(\d+)"', response.content.decode())]


def test_a_link_signs_in_once_and_strangers_are_told_how_to(played):
    assert "gridweb login" in words(Client().get("/jobs"))
    link = accounts.sign_in_path(ALICE)
    cookie = Client().get(link, secure=True).cookies[COOKIE]
    assert (cookie["httponly"], cookie["secure"], cookie["samesite"]) == (True, True, "Lax")
    again = Client().get(link)
    assert again.status_code == 403
    assert "has been used" in words(again)
    assert "default-src 'self'" in again["Content-Security-Policy"]


def test_a_post_without_the_csrf_token_changes_nothing(played):
    job = played.submit()
    response = signed_in(ALICE, enforce_csrf_checks=True).post("/jobs/act", {"action": "delete", "job": job})
    assert (response.status_code, played.job(job).state) == (403, "waiting")


def test_bad_addresses_get_a_page_that_names_the_cause(played, alice):
    played.submit()
    for path, status, cause in (
        ("/nowhere", 404, "no page"),
        (f"/jobs/{10**30}", 404, "does not exist"),
        ("/jobs/1?task=2", 404, "no task 2"),
        ("/jobs?state=asleep", 400, "asleep"),
        ("/jobs?limit=9999", 400, "Limit"),
        ("/jobs?search=%00", 400, "Search"),
        ("/history?first_day=monday", 400, "First_day"),
        ("/submit?template=none", 404, "no template"),
    ):
        response = alice.get(path)
        assert (response.status_code, cause in words(response)) == (status, True), path


def test_markup_and_bytes_that_are_not_utf8_stay_text(played, alice):
    job = played.submit(script="echo <i>\udcff", name="<i>'\"&", args=["<i>\udcfe"], workdir="/<i>\udcfd")
    played.settle()
    played.end(job, failure="workdir", reason="can't chdir to /<i>\udcfd")
    for path in "/", "/jobs", f"/jobs/{job}", f"/jobs/{job}/change", "/history":
        response = alice.get(path)
        assert (response.status_code, b"<i>" in response.content) == (200, False), path
    assert "not UTF-8" in words(alice.get(f"/submit?job={job}"))


def test_a_script_and_its_output_are_for_the_owner_and_managers(played):
    job = played.submit(script="echo secret", env={"KEY": "secret"})
    played.settle()
    bob = signed_in(BOB)
    for path in f"/jobs/{job}", f"/jobs/{job}/change", f"/submit?job={job}":
        assert b"secret" not in bob.get(path).content
    assert bob.get(f"/jobs/{job}/stdout").status_code == 403
    assert b"secret" not in bob.post(f"/submit/check?job={job}", {"script": "true"}).content
    assert "echo secret" in words(signed_in(ROOT).get(f"/jobs/{job}"))


def test_the_list_is_filtered_sorted_and_paged_by_its_url(played, alice):
    for name in "pear", "Apple", "pineapple", "a[1]":
        played.submit(name=name, hold=name == "pear")
    played.submit(BOB, name="apple")
    for query, expected in {
        "": [4, 3, 2, 1],
        "owner=*&search=APPLE": [5, 3, 2],
        "search=[1": [4],
        "search=p*e": [3, 2, 1],
        "search=3": [3],
        "state=held&state=failed": [1],
        "sort=id&cursor=2": [3, 4],
        "sort=name": [4, 2, 1, 3],
        "sort=-name&limit=2&cursor=3": [1, 2],
    }.items():
        assert listed(alice.get(f"/jobs?{query}")) == expected, query


def test_a_search_that_stops_early_says_so_and_can_go_on(played, alice, monkeypatch):
    monkeypatch.setattr(jobs, "SEARCHED_JOBS", 2)
    for name in "old", "new", "new":
        played.submit(name=name)
    assert "Jobs before 2 were not searched" in words(alice.get("/jobs?search=old"))
    assert listed(alice.get("/jobs?search=old&thorough=1")) == [1]


def test_acting_on_many_says_what_was_done_and_what_was_refused(played, alice):
    chosen = [played.submit(), played.submit(), played.submit(BOB)]
    said = words(alice.post("/jobs/act", {"action": "hold", "job": chosen}, headers=HTMX))
    assert said == "Held 2 jobs. Job 3 is someone else's."
    said = words(alice.post("/jobs/act", {"action": "hold", "job": 1, "hold": "system_hold"}, headers=HTMX))
    assert "must be manager" in said


def test_a_million_tasks_are_shown_a_page_at_a_time(played, alice):
    configuration.update(ROOT, GLOBAL, "global", {"max_aj_tasks": 0})
    job = played.submit(tasks="1-2000000:2")
    played.settle()
    played.end(job, 3, exit_status=7)
    alice.post("/jobs/act", {"action": "delete", "job": job, "tasks": "1001"})
    first = alice.get(f"/jobs/{job}").content.decode()
    assert re.findall(r"Task (\d+: \w+)", first)[:3] == ["1: running", "3: failed", "5: running"]
    assert "exited with status 7" in first
    later = re.findall(r"Task (\d+: \w+)", alice.get(f"/jobs/{job}?task=1005").content.decode())
    assert (later[:2], len(later)) == (["1001: deleted", "1003: waiting"], 500)


def test_a_copy_keeps_all_that_the_original_was_given(played, alice):
    given = {"name": "first", "resources": {"h_rt": "60"}, "soft_queues": ["all.q"], "workdir": "/my 'work'"}
    given |= {"env": {"A": "1\n2"}, "context": {"note": "a,b"}, "tasks": "1-4", "rerun": False}
    job = played.submit(script="#!/bin/sh\n#$ -N other -cwd\ntrue\n", args=["a b"], **given)
    page = alice.get(f"/submit?job={job}").content.decode()
    script = html.unescape(re.search(r'<textarea name="script" hidden>\n(.*?)</textarea>', page, re.DOTALL)[1])
    form = {"script": script, "args": "'a b'", "key": "once", "edited": "memory", "memory": "1G"}
    assert [alice.post(f"/submit?job={job}", form)["Location"] for _ in range(2)] == ["/jobs/2"] * 2
    copy = jobs.get_job(ALICE, 2).spec
    assert {field: getattr(copy, field) for field in given} == given | {"resources": {"h_rt": "60", "mem_free": "1G"}}
    assert copy.args == ["a b"]


def test_a_refused_draft_names_the_field_at_fault(played, alice):
    answer = alice.post("/submit/check", {"script": "true\n", "edited": "time", "time": "soon"}).json()
    assert (answer["script"], answer["fault"]) == ("#$ -l h_rt=soon\ntrue\n", "time")
    assert "is not a time value" in answer["parts"]["verdict"]


def test_changing_a_job_touches_only_the_edited_fields(played, alice):
    job = played.submit(name="kept", resources={"mf": "1G", "arch": "lx*"}, after=[7], hold=True, env={"A": "1"})
    alice.post(f"/jobs/{job}/change", {"edited": ["memory", "start_after"], "memory": "2G", "start_after": 2**32})
    spec = jobs.get_job(ALICE, job).spec
    assert spec.resources == {"arch": "lx*", "mem_free": "2G"}
    assert (spec.name, spec.after, spec.env, spec.start_after) == ("kept", [7], {"A": "1"}, 2**32)


def test_operators_alone_see_and_dismiss_alerts(played, alice):
    job = played.submit()
    played.settle()
    played.end(job, failure="prolog", reason="the prolog fell over", hook_status=1)
    root = signed_in(ROOT)
    assert "Alerts" not in words(alice.get("/"))
    assert alice.post("/alerts/dismiss").status_code == 403
    assert "the prolog fell over" in words(root.get("/"))
    root.post("/alerts/dismiss")
    assert "the prolog fell over" not in words(root.get("/"))


def test_the_export_has_every_run_once_and_no_formula(played, alice, monkeypatch):
    monkeypatch.setattr("gridweb.dashboard.history.EXPORTED_AT_ONCE", 2)
    now = time.time()
    monkeypatch.setattr("time.time", lambda: now)  # so that all end at the same moment
    played.submit(name="=1+1", tasks="1-5")
    played.submit(BOB)
    played.settle()
    for job in 1, 2:
        played.end(job)
    exported = list(csv.DictReader(io.StringIO(alice.get("/history/runs.csv?owner=alice").getvalue().decode())))
    assert [(row["task"], row["name"]) for row in exported] == [(task, "'=1+1") for task in "54321"]
    totals = alice.get("/history/totals.csv").getvalue().decode().splitlines()
    assert [line.split(",")[:2] for line in totals] == [["owner", "runs"], ["alice", "5"], ["bob", "1"]]
