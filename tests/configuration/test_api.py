import json

import pytest
from django.test import RequestFactory
from django.urls import resolve

from gridweb.accounts import credentials
from gridweb.cluster.kinds import KINDS


@pytest.fixture
def api(boss):
    def request(method, path, data=None, caller=boss):
        _, token = credentials.issue(credentials.Kind.TOKEN, caller, None)
        body, headers = "" if data is None else json.dumps(data), {"Authorization": f"Bearer {token}"}
        sent = RequestFactory().generic(method, f"/api/v1/{path}", body, "application/json", headers=headers)
        view, _, arguments = resolve(sent.path)
        response = view(sent, **arguments)
        response = response.render() if hasattr(response, "render") else response
        return response.status_code, json.loads(response.content)

    return request


def test_an_object_is_added_changed_and_deleted_in_natural_json(api):
    given = {"name": "new.q", "hostlist": ["Node1.example.org"], "rerun": True, "slots": "2,[node1=8]", "h_rt": 60}
    status, added = api("POST", "config/queues", given)
    assert status == 201
    assert added["object"] == api("GET", "config/queues/new.q")[1]
    assert (added["object"]["hostlist"], added["object"]["overrides"]) == (["node1"], {"slots": {"node1": 8}})
    patched = api("PATCH", "config/queues/new.q", {"slots": 3, "complex_values": {"mf": "1G"}})[1]["object"]
    assert patched == added["object"] | {
        "slots": 3,
        "complex_values": {"mem_free": "1G"},
        "version": patched["version"],
    }
    replaced = api("PUT", "config/queues/new.q", {"slots": 3})[1]["object"]
    assert (replaced["rerun"], replaced["overrides"]) == (False, {})
    assert api("DELETE", "config/queues/new.q")[0] == 200
    assert api("GET", "config/queues/new.q")[0] == 404


def test_whatever_is_read_can_be_put_back_and_changes_nothing(api):
    for key, kind in KINDS.items():
        found = api("GET", f"config/{key}")[1]
        for item in [found] if kind.single else found["results"][:2]:
            status, answer = api("PUT", f"config/{key}" + ("" if kind.single else f"/{item['name']}"), item)
            assert (status, answer["change"]) == (200, None)


def test_a_list_of_objects_is_added_whole_or_not_at_all(api):
    status, answer = api("POST", "config/projects", [{"name": "a"}, {"name": "b", "fshare": -1}])
    assert (status, '"b"' in answer["error"]["message"]) == (400, True)
    assert api("GET", "config/projects")[1]["results"] == []
    assert len(api("POST", "config/projects", [{"name": "a"}, {"name": "b"}])[1]["differences"]) == 2


@pytest.mark.parametrize(
    ("data", "field"),
    [
        ({"slots": "many"}, "slots"),
        ({"slots": [1]}, "slots"),
        ({"slots": True}, "slots"),
        ({"colour": "blue"}, "colour"),
        ({"pe_list": ["absent"]}, "pe_list"),
        ({"prolog": "/bin/x\nslots 99"}, "prolog"),
        ({"overrides": {"hostlist": {"node1": []}}}, "hostlist"),
        ({"overrides": [1]}, "overrides"),
        ({"name": "other.q"}, "name"),
        ({"version": "new"}, "version"),
        ([], None),
    ],
)
def test_an_error_names_its_field(api, data, field):
    status, answer = api("PATCH", "config/queues/all.q", data)
    assert (status, answer["error"]["field"]) == (400, field)


def test_the_second_of_two_admins_is_refused(api):
    read = api("GET", "config/scheduler")[1]
    assert api("PUT", "config/scheduler", read | {"maxujobs": 1})[0] == 200
    assert api("PUT", "config/scheduler", read | {"maxujobs": 2})[0] == 409
    assert api("DELETE", "config/host-groups/@allhosts?version=0")[1]["error"]["field"] == "version"


def test_anyone_reads_and_only_a_manager_changes(api, ann):
    assert api("GET", "config/global", caller=ann)[0] == 200
    assert api("PATCH", "config/global", {"max_jobs": 1}, caller=ann)[0] == 403


def test_a_dry_run_warns_and_saves_nothing(api):
    answer = api("PATCH", "config/global?dry_run=true", {"shepherd_cmd": "/opt/jsv"})[1]
    assert answer["differences"][0]["edits"] == [{"path": ["shepherd_cmd"], "before": None, "after": "/opt/jsv"}]
    assert "shepherd_cmd" in answer["warnings"][0]
    assert api("GET", "config/global")[1]["shepherd_cmd"] is None


def test_the_history_comes_in_pages_and_a_change_is_reverted(api):
    ids = [api("PATCH", "config/pes/smp", {"slots": slots})[1]["change"] for slots in (1, 2, 3)]
    api("PATCH", "config/pes/mpi", {"slots": 1})
    first = api("GET", "changes?kind=pes&name=smp&limit=2")[1]
    second = api("GET", f"changes?kind=pes&name=smp&limit=1&cursor={first['next']}")[1]
    assert [change["id"] for change in first["results"] + second["results"]] == ids[::-1]
    assert api("POST", f"changes/{ids[0]}/revert")[0] == 409
    assert api("POST", f"changes/{ids[2]}/revert")[0] == 200
    assert api("GET", "config/pes/smp")[1]["slots"] == 2
    assert api("GET", f"changes/{10**30}")[0] == 404


def test_the_schema_describes_every_field(api):
    paths = api("GET", "schema")[1]["paths"]
    for key, kind in KINDS.items():
        operation = paths[f"/api/v1/config/{key}" + ("" if kind.single else "/{name}")]["put"]
        properties = operation["requestBody"]["content"]["application/json"]["schema"]["properties"]
        for field in kind.fields:
            assert ("no effect" in properties[field.name]["description"]) != field.effective
