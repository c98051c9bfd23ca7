import pytest

from gridweb.services import control, events
from support.cluster import ALICE, BOB, targets


def read(api, query=""):
    answer = api("GET", f"events?{query}")
    assert answer.status_code == 200, answer.json()
    return answer.json()


def steps(batch):
    return [(event["job"]["id"], event["kind"], event["tasks"]) for event in batch["results"]]


def test_the_stream_tells_each_step_once_wherever_it_is_resumed(played, alice):
    played.submit()
    start = read(alice)
    assert start["results"] == []
    job = played.submit(tasks="1-12", max_running=1)
    played.settle()
    played.end(job, exit_status=3, usage={"cpu": 2.0})
    control.delete(ALICE, targets(job, tasks=[range(3, 10, 2)]))
    control.delete(ALICE, targets(job))
    whole = read(alice, f"cursor={start['next']}&job={job}")
    assert [step[1:] for step in steps(whole)] == [
        ("pending", None),
        ("transferring", "1"),
        ("running", "1"),
        ("finished", "1"),
        ("deleted", "3,5,7,9"),
        ("deleted", "2,4,6,8,10-12:1"),
    ]
    run = whole["results"][3]["run"]
    assert (run["end"]["exit_status"], run["usage"]) == (3, {"cpu": 2.0})
    pieces, batch = [], start | {"caught_up": False}
    while not batch["caught_up"]:
        batch = read(alice, f"cursor={batch['next']}&job={job}&limit=2")
        pieces += batch["results"]
    assert pieces == whole["results"]
    assert read(alice, f"cursor={batch['next']}") == {"results": [], "next": batch["next"], "caught_up": True}


def test_users_see_their_own_jobs_and_operators_any(played, alice, root):
    mine, his = played.submit(), played.submit(BOB)
    assert steps(read(alice, "cursor=0")) == [(mine, "pending", None)]
    assert steps(read(root, "cursor=0")) == []
    assert [job for job, *_ in steps(read(root, "cursor=0&owner=*"))] == [mine, his]
    assert steps(read(root, "cursor=0&owner=bob")) == steps(read(root, f"cursor=0&job={his}")) != []
    for query in "owner=*", "owner=bob", f"job={mine},{his}":
        assert alice("GET", f"events?cursor=0&{query}").status_code == 403


def test_a_look_among_many_events_of_others_stops_and_says_so(played, alice, monkeypatch):
    monkeypatch.setattr(events, "SEARCHED_EVENTS", 3)
    for _ in range(5):
        played.submit(BOB)
    mine = played.submit()
    first = read(alice, "cursor=0&kind=pending,finished")
    assert (first["results"], first["caught_up"]) == ([], False)
    assert steps(read(alice, f"cursor={first['next']}")) == [(mine, "pending", None)]


@pytest.mark.parametrize(("query", "status"), [("kind=exploded", 400), ("cursor=-1", 400), ("job=9", 404)])
def test_a_bad_filter_is_refused(alice, query, status):
    assert alice("GET", f"events?{query}").status_code == status
