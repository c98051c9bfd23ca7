from gridweb.cluster.kinds.sharing import QUOTA_SET, SHARE_TREE
from gridweb.services import configuration
from support.cluster import ROOT


def test_quotas_shares_reservations_and_priorities_can_be_read(played, alice):
    configuration.create(ROOT, QUOTA_SET, {"cap": {"enabled": True, "limit": ["users {*} to slots=2"]}})
    configuration.update(ROOT, SHARE_TREE, "share-tree", {"nodes": "/=1,/default=10"})
    job, held = played.submit(), played.submit(hold=True)
    played.settle()
    quota = {"rule": "cap/1", "resource": "slots", "filters": {"users": "alice"}, "limit": "2", "allowed": 2, "used": 1}
    assert alice("GET", "sharing/quotas?users=alice,bob").json() == [quota]
    assert alice("GET", "sharing/quotas?resources=nothing").status_code == 400
    nodes = alice("GET", "sharing/tree").json()
    assert [(node["name"], node["running"]) for node in nodes] == [("Root", 1), ("default", 0), ("alice", 1)]
    assert alice("GET", "sharing/reservations").json() == []
    priority = alice("GET", f"jobs/{job}/priority").json()
    assert priority["value"] == sum(part["weight"] * part["scaled"] for part in priority["parts"])
    assert alice("GET", f"jobs/{held}/priority").status_code == 409


def test_only_a_manager_clears_usage(alice, root):
    assert [client("DELETE", "sharing/usage").status_code for client in (alice, root)] == [403, 204]


def test_an_advance_reservation_is_made_listed_and_deleted(alice, root):
    wanted = {"duration": 600, "parallel": {"name": "mpi", "slots": 8}}
    assert [each("POST", "advance-reservations", wanted).status_code for each in (alice, root, root)] == [403, 201, 409]
    assert [each["id"] for each in alice("GET", "advance-reservations").json()] == [1]
    assert [each("DELETE", "advance-reservations/1").status_code for each in (alice, root, root)] == [403, 204, 404]


def test_a_dry_run_foresees_the_estimate_that_the_job_then_has(played, alice):
    spec = {"command": "true", "parallel": {"name": "mpi", "slots": 6}, "resources": {"h_rt": 3600}}
    alice("POST", "jobs", spec)
    played.settle()
    foreseen = alice("POST", "jobs/preview", spec).json()["estimate"]
    assert foreseen["sooner"] == [{"option": "-pe mpi 2", "text": "With 2 slots: now."}]
    assert (foreseen["certainty"], foreseen["start"]) == ("expected", played.runs(1)[0].dispatched_at + 3600)
    alice("POST", "jobs", spec)
    assert alice("GET", "jobs/2").json()["estimate"] == foreseen | {"sooner": []}


def test_the_timeline_is_a_resource(played, alice):
    played.submit(resources={"h": "node2"})
    played.settle()
    (host,) = alice("GET", "timeline?hosts=NODE2.example.org").json()["hosts"]
    assert [(span["kind"], span["id"], span["end"]) for span in host["spans"]] == [("running", 1, None)]
    assert alice("GET", "timeline?reserved=true").json()["matching"] == 0
