import math

import pytest

from gridweb.api.base import reply
from gridweb.services import jobs
from gridweb_agent.wire import Launch, Orders, decode
from support.cluster import ALICE, BOB


def test_a_script_is_submitted_with_its_directives_and_fields_win(alice):
    made = alice(
        "POST", "jobs", {"script": "\ufeff#$ -N inner -l h_rt=60\r\necho\r\n", "resources": {"mem_free": "1G"}}
    )
    assert (made.status_code, made.json()["name"]) == (201, "inner")
    spec = alice("GET", "jobs/1").json()["spec"]
    assert (spec["script"], spec["resources"]) == ("#$ -N inner -l h_rt=60\necho\n", {"h_rt": "60", "mem_free": "1G"})


def test_thousands_are_submitted_in_one_request_and_a_retry_adds_none(alice):
    many = [{"command": "echo", "args": [str(number)]} for number in range(3000)]
    first, again = (alice("POST", "jobs", many, **{"Idempotency-Key": "batch"}).json() for _ in range(2))
    assert [job["id"] for job in first] == list(range(1, 3001))
    assert again == first


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({}, "script"),
        ({"command": "x", "colour": "blue"}, "colour"),
        ({"command": "x", "priority": "high"}, "priority"),
        ({"command": "x", "args": ["a", 1]}, "args[1]"),
        ({"command": "x", "args": ["a\0"]}, "args"),
        ({"command": "x", "name": "9lives"}, "name"),
        ({"command": "x", "name": "\ud800"}, "name"),
        ({"command": "x", "resources": {"h_rt": "soon"}}, "resources.h_rt"),
        ({"command": "x", "parallel": {"name": "smp"}}, "parallel.slots"),
        ({"command": "x", "tasks": "0-3"}, "tasks"),
        ({"command": "x", "mail_to": ["a@b\nBcc: c@d"]}, "mail_to"),
        ([{"command": "x"}, {"command": "x", "queues": ["no.q"]}], "[1].queues"),
        ([{"command": "x", "queues": ["no.q"]}], "[0].queues"),
        ([{"command": "x"}, {"command": 5}], "[1].command"),
        ("{not json", None),
        ([], None),
    ],
)
def test_a_refusal_has_one_shape_and_names_the_field(alice, body, field):
    answer = alice("POST", "jobs", body)
    assert (answer.status_code, answer.json()["error"]["code"], answer.json()["error"]["field"]) == (
        400,
        "invalid",
        field,
    )
    assert jobs.unfinished_jobs(["*"]).jobs == []


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("GET", "jobs/5", 404),
        ("GET", f"jobs/{10**30}", 404),
        ("DELETE", f"tokens/{10**30}", 404),
        ("GET", "nothing", 404),
        ("PUT", "jobs", 405),
        ("GET", "jobs?limit=0", 400),
        ("GET", "jobs?colour=blue", 400),
        ("GET", "jobs?state=odd", 400),
    ],
)
def test_other_errors_have_that_shape_too(alice, method, path, status):
    answer = alice(method, path)
    assert (answer.status_code, set(answer.json()["error"])) == (status, {"code", "message", "field"})


def test_a_wrong_method_is_told_the_right_ones(alice):
    assert {"GET", "POST"} <= set(alice("PUT", "jobs")["Allow"].split(", "))


def test_an_infinite_time_reaches_an_agent():
    orders = Orders(launches=[Launch("alice", "job", "all.q", notify_seconds=math.inf)])
    assert decode(reply(orders).content, Orders) == orders


def test_lists_are_filtered_and_paged_by_cursor(played, alice):
    for number in range(7):
        played.submit(BOB if number == 3 else ALICE, name=f"step{number}", hold=number > 0)
    pages, cursor = [], ""
    while cursor is not None:
        page = alice("GET", f"jobs?owner=alice&state=held,running&name=step*&limit=2{cursor}").json()
        pages.append([job["id"] for job in page["results"]])
        cursor = page["next"] and f"&cursor={page['next']}"
    assert pages == [[7, 6], [5, 3], [2]]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("search=RARE", [[9], [], [3], [1]]),
        ("search=rare&sort=id", [[1, 3], [], [9], []]),
        ("search=rare&sort=name", [[9]]),
        ("search=rare&thorough=true", [[9, 3, 1]]),
        ("name=rare_1", [[1]]),
        ("name=rare_1*&owner=alice", [[1]]),
        ("name=rare*", [[9], [], [3], [1]]),
        ("search=e_3&thorough=true", [[3]]),
        ("search=o_m&thorough=true", [[]]),
        ("search=%25&thorough=true", [[]]),
    ],
)
def test_a_search_reads_a_stretch_at_a_time_and_misses_nothing(played, alice, monkeypatch, query, expected):
    monkeypatch.setattr(jobs, "SEARCHED_JOBS", 3)
    for number in range(1, 11):
        played.submit(name=f"rare_{number}" if number in (1, 3, 9) else "common")
    pages, cursor = [], ""
    while cursor is not None:
        page = alice("GET", f"jobs?{query}&limit=4{cursor}").json()
        pages.append([job["id"] for job in page["results"]])
        cursor = page["next"] and f"&cursor={page['next']}"
    assert pages == expected


def test_the_end_of_a_job_tells_how_it_ended(played, alice):
    crashed, withdrawn = played.submit(), played.submit(hold=True)
    played.settle()
    played.end(crashed, signal=11, core_dumped=True, usage={"cpu": 2.5})
    assert alice("DELETE", f"jobs/{withdrawn}").json()["results"][0]["effect"] == "deleted"
    job = alice("GET", f"jobs/{crashed}/wait").json()
    assert job["end"] == {
        "fate": "failed",
        "reason": "killed by SIGSEGV, core dumped",
        "exit_status": None,
        "signal": "SIGSEGV",
        "core_dumped": True,
        "never_ran": False,
        "failed": 100,
        "failed_text": "assumedly after job",
    }
    assert job["usage"] == {"cpu": 2.5}
    assert alice("GET", f"jobs/{withdrawn}").json()["end"]["never_ran"]
    assert alice("GET", "accounting/totals?by=owner,slots,pe").json()[0]["of"] == {
        "owner": "alice",
        "slots": 1,
        "pe": "NONE",
    }
    assert [record["run"]["job"] for record in alice("GET", "accounting?host=node1").json()["results"]] == [crashed]


def test_the_preview_and_the_waiting_job_give_the_same_reason(alice):
    spec = {"command": "x", "resources": {"mem_free": "8G"}, "parallel": {"name": "smp", "slots": 4}}
    preview = alice("POST", "jobs/preview", spec).json()
    assert preview["standing"] == "never"
    assert alice("POST", "jobs", spec | {"verify": "error"}).status_code == 400
    job = alice("GET", f"jobs/{alice('POST', 'jobs', spec).json()['id']}").json()
    assert job["why"] | {"estimate": job["estimate"]} == preview


def test_actions_report_each_job(played, alice):
    own, foreign = played.submit(), played.submit(BOB)
    results = alice("POST", "jobs/actions", {"action": "hold", "jobs": [own, foreign, 9]}).json()["results"]
    assert [result["effect"] for result in results] == ["changed", "denied", "unknown_job"]
    assert alice("DELETE", f"jobs/{foreign}").status_code == 403
    assert alice("PATCH", f"jobs/{own}", {"name": "renamed"}).json()["name"] == "renamed"


def test_queues_are_disabled_with_a_reason(alice, root):
    change = {"action": "disable", "queues": ["*@node2"], "reason": "new disk"}
    assert alice("POST", "queues/actions", change).status_code == 403
    assert root("POST", "queues/actions", change).json() == {"changed": ["all.q@node2"], "unchanged": []}
    condition = alice("GET", "queues").json()[1]["conditions"][0]
    assert (condition["state"], condition["reason"], condition["actor"]) == ("disabled", "new disk", "root@master")


def test_an_operator_sees_each_cycles_decisions(played, alice, root):
    played.submit()
    played.settle()
    cycle = root("GET", "scheduler/cycles").json()[0]
    assert (list(cycle["milliseconds"]), cycle["decisions"][0]["host"]) == (
        ["catch up", "read", "match", "commit"],
        "node1",
    )
    assert alice("GET", "scheduler/cycles").status_code == 403
