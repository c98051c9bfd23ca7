import pytest

from gridweb.cluster.kinds.hosts import COMPLEX, HOST, HOST_GROUP
from gridweb.cluster.kinds.queues import QUEUE
from gridweb.language.spec import Parallel
from gridweb.services import accounts, configuration, queues
from gridweb.services.effects import effect_of
from support.browsing import HTMX, words
from support.cluster import ALICE, BOB, ROOT, PlayedHost
from support.statements import statements

PAGES = ["/queues", "/queues/all.q", "/hosts", "/hosts?by=load", "/hosts/node1", "/scheduler", "/changes", "/account"]
PAGES += ["/config", "/config/hosts", "/config/queues/all.q"]


@pytest.fixture
def api(root):
    headers = {"Authorization": f"Bearer {accounts.create_token(ROOT, 'test').token}"}
    return lambda method, path, **body: getattr(root, method)(
        f"/api/v1/{path}", headers=headers, **({"data": body, "content_type": "application/json"} if body else {})
    ).json()


def order(client, action, pattern, reason=""):
    return words(client.post("/queue-states", {"action": action, "queues": pattern, "reason": reason}, headers=HTMX))


def effect(kind, name, **given):
    return effect_of(configuration.update(ROOT, kind, name, given, dry_run=True).differences)


def test_a_drain_needs_a_reason_and_tells_who_did_it_and_what_remains(played, root, api):
    job = played.submit(name="long", queues=["all.q@node1"], tasks="1-3")
    played.settle()
    assert "needs a reason" in order(root, "drain", "*@node1", " ")
    order(root, "disable", "*@node1")
    assert "Draining all.q@node1" in order(root, "drain", "*@node1", "a fan")
    [drain] = api("get", "queues/drains?limit=2")
    assert (drain["reason"], drain["actor"], drain["instances"]) == ("a fan", "root@master", ["all.q@node1"])
    assert drain["remaining"]["count"] == 3 and [run["task"] for run in drain["remaining"]["oldest"]] == [1, 2]
    assert "3 jobs remain: long 1.1" in words(root.get("/hosts/NODE1.example.org"))
    played.end(job)
    assert "No job remains" in words(root.get("/queues"))
    assert "Nothing changed" in order(root, "enable", "*@node2")


def test_controls_are_for_operators_and_the_owners_of_an_instance(played, alice):
    for page in ("/queues", "/queues/all.q", "/hosts", "/hosts/node1"):
        assert "Change state" not in words(alice.get(page)) and "Add a" not in words(alice.get(page))
    assert "must be manager" in words(alice.post("/join-tokens", headers=HTMX))
    configuration.update(ROOT, QUEUE, "all.q", {"owner_list": "NONE,[node1=alice]"})
    assert words(alice.get("/hosts")).count("Change state") == 1
    assert "Disabled all.q@node1" in order(alice, "disable", "*@node1")
    assert "no permission" in order(alice, "disable", "all.q")


def test_a_host_shows_what_its_consumables_have_left(played, root, api):
    configuration.create(ROOT, COMPLEX, {"gpu": {"consumable": "YES"}})
    configuration.update(ROOT, HOST, "node1", {"complex_values": "gpu=3,slots=2"})
    played.submit(resources={"gpu": 2})
    played.settle()
    assert {"name": "gpu", "left": 1, "capacity": 3} in api("get", "hosts/node1")["consumables"]
    assert "node1 Open 1 of 2 0.00 on 4 16 GiB of 16 GiB gpu 1 of 3" in words(root.get("/hosts"))
    configuration.create(ROOT, COMPLEX, {"alone": {"type": "BOOL", "relop": "EXCL", "consumable": "YES"}})
    configuration.update(ROOT, HOST, "node2", {"complex_values": "gpu=INFINITY,alone=true"})
    assert "gpu infinity of infinity alone 1 of 1" in words(root.get("/hosts"))
    assert api("get", "hosts/node9")["error"]["code"] == "not_found"


def test_an_orphaned_instance_shows_until_its_job_has_ended(played, root):
    job = played.submit(queues=["all.q@node2"])
    played.settle()
    leaving = effect(HOST_GROUP, "@allhosts", hostlist="node1")
    assert (leaving.instances_removed, leaving.orphaned, leaving.slots_before, leaving.slots_after) == (1, 1, 8, 4)
    configuration.update(ROOT, HOST_GROUP, "@allhosts", {"hostlist": "node1"})
    assert "all.q@node2 Orphaned (o) 1 of 4" in words(root.get("/queues/all.q"))
    assert all(root.get(page).status_code == 200 for page in PAGES)
    played.end(job)
    assert "node2 No queue instance" in words(root.get("/hosts"))


def test_the_effect_counts_the_waiting_jobs_that_could_then_never_run(played):
    for _ in range(3):
        played.submit(resources={"h_rt": "2:0:0"})
    played.submit(BOB, resources={"h_rt": "2:0:0"}, hold=True)
    played.submit(resources={"h_rt": "0:5:0"})
    hopeless = played.submit(resources={"slots": 6})
    found = effect(QUEUE, "all.q", h_rt="1:0:0", overrides={"slots": {"node1": 6}})
    assert [(each.owner, each.jobs) for each in found.stranded] == [("alice", 3), ("bob", 1)]
    assert found.stranded[0].requests == "-l h_rt=2:00:00" and "never run" in found.stranded[0].why
    assert [each.first_job for each in found.freed] == [hopeless]
    assert effect(QUEUE, "all.q", h_rt="1:0:0,[node2=3:0:0]").stranded == []


def test_the_effect_counts_each_running_job_once(played):
    played.submit(resources={"slots": 2}, queues=["all.q@node1"])
    played.settle()
    played.submit(resources={"slots": 5})
    (freed,) = effect(QUEUE, "all.q", overrides={"slots": {"node1": 7}}).freed
    assert freed.standing == "runnable"


def test_a_dry_run_over_rest_tells_the_effect(played, api):
    job = played.submit(queues=["all.q@node2"])
    for answer in (
        api("patch", "config/queues/all.q?dry_run=true", hostlist=["node1"]),
        api("delete", "config/queues/all.q?dry_run=true"),
    ):
        assert [each["first_job"] for each in answer["effect"]["stranded"]] == [job]
    assert api("patch", "config/queues/all.q", seq_no=1)["effect"] is None


def test_anyone_sees_what_waits_and_operators_see_cycles(played, root, alice, api):
    played.submit(tasks="1-9")
    played.submit(BOB, resources={"mem_free": "1T"})
    played.settle()
    backlog = api("get", "scheduler/backlog")
    assert [(each["owner"], each["standing"]) for each in backlog["categories"]] == [
        ("alice", "busy"),
        ("bob", "never"),
    ]
    assert "Can never run -l mem_free=1T" in words(alice.get("/scheduler"))
    assert "Latest cycles" in words(root.get("/scheduler")) and "Latest cycles" not in words(alice.get("/scheduler"))
    assert alice.get("/scheduler/cycles/1").status_code == 403 and root.get("/scheduler/cycles/1").status_code == 404


def test_the_backlog_writes_an_open_slot_range_as_it_was_given(played, api):
    played.submit(parallel=Parallel("smp", "500-"))
    played.settle()
    assert [each["requests"] for each in api("get", "scheduler/backlog")["categories"]] == ["-pe smp 500-"]


def test_a_token_is_shown_once_and_only_to_its_owner_and_managers(root, alice):
    assert "gw_" in words(alice.post("/account/tokens", {"label": "hers", "days": ""}))
    others = accounts.create_token(BOB, "bobs")
    assert "gw_" not in words(alice.get("/account")) and "bobs" not in words(alice.get("/account"))
    assert alice.post(f"/account/tokens/{others.id}/revoke").status_code == 404
    assert "hers alice" in words(root.get("/account"))
    assert [token.expires_at for token in accounts.list_tokens(ALICE)] == [None]


@pytest.mark.parametrize(
    ("url", "status"),
    [
        ("/hosts?by=heat", 400),
        ("/hosts?page=x&group=@none&state=%00", 200),
        ("/hosts/global", 404),
        ("/queues/none.q", 404),
        ("/scheduler?page=99999999999", 200),
        ("/changes?kind=hosts&name=no%20host", 200),
        ("/changes?kind=none", 404),
        ("/changes/99999999999999999999999", 404),
        ("/config/global/other", 404),
    ],
)
def test_a_wrong_address_is_answered(root, url, status):
    assert root.get(url).status_code == status


def test_a_page_makes_no_more_queries_for_a_larger_cluster(played, root):
    def queries():
        counts = {}
        for page in PAGES:
            root.get(page)
            with statements() as made:
                assert root.get(page).status_code == 200
            counts[page] = len(made)
        return counts

    def grow(hosts):
        for number in hosts:
            PlayedHost(f"more{number}")
            played.submit(tasks="1-9", priority=-number)
            played.submit(resources={"mem_free": f"{number}T"})
            accounts.create_token(ALICE, "more")
        played.settle()
        for number in hosts:
            queues.change_state(ROOT, [f"*@more{number}"], "drain", f"reason {number}")

    grow([1])
    few = queries()
    grow(range(2, 12))
    assert queries() == few
