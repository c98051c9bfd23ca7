import random
import re
import time

import pytest

from gridweb.cluster.kinds.people import PROJECT, USER
from gridweb.cluster.kinds.sharing import SHARE_TREE
from gridweb.dashboard import share_tree
from gridweb.database import sql
from gridweb.dispatch.share_usage import CLEARED
from gridweb.language.spec import Parallel
from gridweb.services import advance, configuration
from gridweb.services.timeline import TimelineQuery, timeline
from support.browsing import HTMX, signed_in, words
from support.cluster import ALICE, ROOT


def busy(played):
    played.submit(resources={"h": "node1", "h_rt": "3600"}, tasks="1-4")
    played.submit(resources={"h": "node2"})
    played.settle()
    played.submit(parallel=Parallel("smp", "4"), resources={"h": "node1", "h_rt": "1800"}, reserve=True)
    advance.reserve(ROOT, advance.AdvanceRequest(start=time.time() + 7200, duration=600, hosts=["node2"]))


def test_the_timeline_has_each_hosts_jobs_and_reservations(played):
    busy(played)
    found = timeline(TimelineQuery())

    def minutes(moment):
        return moment and round((moment - began) / 60)

    began = played.runs(1)[0].dispatched_at
    assert [[(s.kind, s.id, s.slots, minutes(s.end)) for s in host.spans][:1] for host in found.hosts] == [
        [("running", 1, 4, 60)],
        [("running", 2, 1, None)],
    ]
    reserved, window = (host.spans[1] for host in found.hosts)
    assert (reserved.kind, reserved.id, minutes(reserved.start), minutes(reserved.end)) == ("reservation", 3, 61, 91)
    assert (window.kind, window.slots, window.end - window.start) == ("advance", 4, pytest.approx(600))
    assert (found.hours, found.slots, found.totals["running"][0], found.totals["running"][-1]) == (4, 8, 5, 1)
    assert max(found.totals["reservation"]) == max(found.totals["advance"]) == 4
    chosen = timeline(TimelineQuery("@allhosts", offset=1))
    assert (chosen.matching, [host.name for host in chosen.hosts]) == (2, ["node2"])


def test_the_timeline_page_draws_and_lists_them(played):
    busy(played)
    client = signed_in(ALICE)
    answer = client.get("/timeline?hours=4")
    bars = re.findall(r'href="([^"]+)" class="span ([a-z ]+)" style="[^"]*height:([\d.]+)%', answer.content.decode())
    assert bars == [
        ("/jobs/3", "reservation", "100.0"),
        ("/jobs/1", "running", "100.0"),
        ("/sharing#window-1", "advance", "100.0"),
        ("/jobs/2", "running endless", "25.0"),
    ]
    assert "Job 2 of alice: 1 slot, with no known end" in words(answer)
    assert "No host matches" in words(client.get("/timeline?hosts=nothing*"))
    assert [client.get(f"/timeline?{query}").status_code for query in ("hosts=(", "hours=0", "page=9")] == [
        400,
        400,
        200,
    ]


def test_a_reservation_is_made_and_deleted_by_those_who_may(played):
    root, alice = signed_in(ROOT), signed_in(ALICE)
    form = {"end": int(time.time()) + 600, "slots": "6", "pe": "mpi", "users": "alice, bob", "resources": "mem_free=1G"}
    assert "may reserve" in words(alice.get("/sharing/reserve"))
    assert alice.post("/sharing/reserve", form).status_code == 403
    assert "needs hosts" in words(root.post("/sharing/reserve", form | {"purpose": "maintenance"}, headers=HTMX))
    root.post("/sharing/reserve", form)
    root.post("/sharing/reserve", form | {"slots": "2", "pe": "", "queues": "nothing.q"})
    assert [(each.grant.slots, each.users) for each in advance.reservations()] == [(6, ["alice", "bob"])]
    assert alice.post("/sharing/reserved/1/delete").status_code == 403
    root.post("/sharing/reserved/1/delete")
    assert not advance.reservations()


def tree_form(*rows, **fields):
    return (
        dict(zip(("depth", "name", "shares"), map(list, zip((0, "Root", 1), *rows, strict=True)), strict=True)) | fields
    )


def stored_tree():
    return configuration.get_object(SHARE_TREE, "share-tree")


def test_the_tree_is_reviewed_then_saved_and_never_over_anothers_change(played):
    for kind in USER, PROJECT:
        configuration.create(ROOT, kind, {"ann": {}})
    client, version = signed_in(ROOT), stored_tree().version
    form = tree_form((1, "wing", 70), (2, "ann", 5), (1, "default", 30), project=[2], version=version)
    assert "/wing/ann=5" in words(client.post("/sharing/tree", form))
    assert not stored_tree().values["nodes"]
    client.post("/sharing/tree", form | {"step": "confirm"})
    nodes = {"/": 1, "/wing": 70, "/wing/ann": 5, "/default": 30}
    assert stored_tree().values == {"root": "Root", "nodes": nodes, "project_nodes": ["/wing/ann"]}
    assert 'value="2" checked' in client.get("/sharing/tree").content.decode()
    assert "changed after you opened it" in words(
        client.post("/sharing/tree", tree_form(step="confirm", version=version))
    )
    client.post("/sharing/tree", tree_form(step="confirm", version=stored_tree().version))
    assert not stored_tree().values["nodes"]
    assert signed_in(ALICE).post("/sharing/tree", form).status_code == 403


@pytest.mark.parametrize(
    ("rows", "problem"),
    [
        ([(1, "default", "many")], "shares of /default must be a whole number"),
        ([(1, "default", 1), (1, "default", 2)], "/default appears twice"),
        ([(1, "", 1)], "has no name"),
        ([(1, "a/default", 1)], "a/default"),
        ([(1, "nobody", 1)], 'unknown user/project "nobody"; add that user or project first'),
        ([(2, "default", 1)], "does not describe a tree"),
    ],
)
def test_a_wrong_tree_is_refused_with_its_cause(played, rows, problem):
    form = tree_form(*rows, step="confirm", version=stored_tree().version)
    assert problem in words(signed_in(ROOT).post("/sharing/tree", form))
    assert not stored_tree().values["nodes"]


def test_moving_a_branch_changes_one_parent_and_no_other():
    def parents(rows):
        paths = share_tree._paths([(row.depth, row.name) for row in rows])
        return {row.name: f"0{path}".split("/")[-2] for row, path in zip(rows[1:], paths[1:], strict=True)}

    rng, rows = random.Random(1), [share_tree.Row(0, "0", "1")]
    for name in range(1, 12):
        rows.append(share_tree.Row(rng.randint(1, rows[-1].depth + 1), str(name), "1"))
    for _ in range(300):
        at, moving, expected = rng.randrange(12), rng.randrange(1, 12), parents(rows)
        moved = at not in share_tree._branch(rows, moving) and rows[moving].name
        expected |= {moved: rows[at].name} if moved else {}
        focus = share_tree._rearrange(rows, share_tree.Posted("move", at, moving))
        assert parents(rows) == expected
        assert not moved or rows[focus].name == moved


def test_only_a_manager_clears_the_usage(played):
    assert signed_in(ALICE).post("/sharing/usage/clear").status_code == 403
    assert CLEARED not in sql.counters()
    signed_in(ROOT).post("/sharing/usage/clear")
    assert sql.counters()[CLEARED] == 1
