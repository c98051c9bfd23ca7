import pytest

from gridweb.services import control
from support.cluster import ALICE, targets


def test_a_shell_is_opened_in_ones_own_running_job(played, alice, bob):
    job = played.submit()
    assert alice("POST", f"jobs/{job}/shells").status_code == 404
    played.settle()
    assert bob("POST", f"jobs/{job}/shells").status_code == 403
    assert alice("POST", f"jobs/{job}/shells", {"env": {"TERM": "vt100"}}).json() == {"stream": [job, 1, 1, 1]}
    assert [api("GET", "shells").json() for api in (alice, bob)] == [[{"stream": [job, 1, 1, 1]}], []]


def test_a_task_tells_its_holds_suspension_and_limits(played, alice):
    job = played.submit(tasks="1-3:2", max_running=1, resources={"h_rt": 60})
    played.settle()
    control.set_holds(ALICE, targets(job, tasks=[range(3, 4)]))
    control.set_suspended(ALICE, targets(job))
    first, last = (alice("GET", f"jobs/{job}/tasks/{task}").json() for task in (1, 3))
    assert (first["state"], first["suspended_by_hand"], first["limits"]) == ("running", True, {"h_rt": 60})
    assert (last["state"], last["holds"], last["run"]) == ("held", ["user_hold"], None)
    assert {alice("GET", f"jobs/{job}/tasks/{task}").status_code for task in (0, 2, 10**30)} == {404}


def test_consumables_are_told_for_the_cluster_and_for_a_queue(played, alice, root):
    licence = {"name": "licence", "shortcut": "lic", "type": "INT", "relop": "<=", "consumable": "YES"}
    assert root("POST", "config/complexes", licence).status_code == 201
    assert root("PATCH", "config/queues/all.q", {"complex_values": "licence=2"}).status_code == 200
    assert root("PATCH", "config/hosts/global", {"complex_values": "licence=5"}).status_code == 200
    played.submit(resources={"licence": 1}, queues=["all.q@node2"])
    played.settle()
    assert alice("GET", "consumables").json() == [{"name": "licence", "left": 4, "capacity": 5}]
    assert [each["consumables"][0]["left"] for each in alice("GET", "queues/all.q/instances").json()] == [2, 1]
    assert alice("GET", "queues/no.q/instances").status_code == 404


def test_a_job_without_the_error_state_fails(played, alice):
    stuck, failed = played.submit(), played.submit(error_state=False)
    played.settle()
    for job in stuck, failed:
        played.end(job, failure="workdir", reason="no such directory")
    assert (played.job(stuck).state, played.job(failed).state) == ("error", "failed")
    assert alice("GET", f"jobs/{failed}").json()["end"]["reason"] == "no such directory"


def test_options_become_fields_in_qsubs_order_and_back(alice, root):
    assert root("PATCH", "config/global", {"sge_request": "-N site -l h_rt=2"}).status_code == 200
    assert alice("POST", "jobs/from-options").json()["fields"]["name"] == "site"
    given = {"defaults": ["-N a -P p -l h_rt=1\r\n"], "script": "#$ -N b -P q\n", "options": "-N c -cwd -V -v A=2 -b n"}
    assert alice("POST", "jobs/from-options", given | {"directory": "/w", "env": {"A": "1", "B": "1"}}).json() == {
        "fields": {
            "name": "c",
            "project": "q",
            "resources": {"h_rt": "1"},
            "workdir": "/w",
            "env": {"A": "2", "B": "1"},
        },
        "binary": False,
    }
    assert alice("POST", "jobs/to-options", {"workdir": "/a b", "hold": True}).json() == {"options": "-wd '/a b' -h"}


@pytest.mark.parametrize("option", ["-sync y", "-verify", "-jsv", "-@ file", "-C", "-nonsense"])
def test_an_option_that_needs_qsub_is_refused_by_name(alice, option):
    answer = alice("POST", "jobs/from-options", {"options": option + " x" * (option in ("-jsv", "-C"))})
    assert answer.status_code == 400
    assert option in answer.json()["error"]["message"]
