"""schemathesis on our own API, as a manager. The scratch server has no agent, so its jobs run nothing.

The run is the same each time. `GRIDWEB_EXAMPLES=200 make test-extras` looks harder.
"""

import os
import tempfile

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.specs.openapi.checks import response_schema_conformance

from support.processes import LiveCluster, eventually

EXAMPLES = int(os.environ.get("GRIDWEB_EXAMPLES", "6"))
# What exists, so that generated requests get past "not found".
KNOWN = {"job": [1, 2, 3], "change": [2], "name": ["all.q", "node1", "smp", "@allhosts", "arusers", "h_rt"]}


@pytest.fixture(scope="module")
def scratch():
    with tempfile.TemporaryDirectory(prefix="gridweb-") as directory:
        cluster = LiveCluster(directory)
        cluster.start("--no-agent")
        with cluster.api() as api:
            api.patch("config/global", json={"qmaster_params": "SIMULATE_EXECDS=true"}).raise_for_status()
            api.post("config/hosts", json={"name": "node1"}).raise_for_status()
            api.patch("config/host-groups/@allhosts", json={"hostlist": ["node1"]}).raise_for_status()
            jobs = [{"args": ["0"]}, {"args": ["9999"], "tasks": "1-3"}, {"hold": True}]
            api.post("jobs", json=[job | {"command": "true"} for job in jobs]).raise_for_status()
            eventually(lambda: api.get("jobs/1").json()["finished_at"])
        yield cluster
        cluster.close()  # which checks the stored invariants, and that nothing in the log is a traceback


def harmless(case):
    """The global configuration names programs to run, files to write and people to mail: it is only ever tried."""
    if case.path.endswith(("/config/global", "/config-files")) and case.method != "GET":
        case.query = {"dry_run": "true"}
    if case.path.endswith(("/wait", "/events")):
        case.query = {**(case.query or {}), "timeout": "0"}
    return case


def test_no_request_crashes_or_hangs_the_server_and_answers_are_as_documented(scratch, subtests):
    document = schemathesis.openapi.from_dict(scratch.api().get("schema").json())
    operations = [result.ok() for result in document.get_all_operations()]
    assert len(operations) > 100
    headers = {"Authorization": scratch.api().headers["Authorization"]}
    for operation in sorted(operations, key=lambda each: each.method.upper() == "DELETE"):
        with subtests.test(operation.label):
            try_out(scratch, operation, headers)


def try_out(scratch, operation, headers):
    @settings(
        max_examples=EXAMPLES,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(st.one_of([operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]), st.data())
    def send(case, data):
        for name in KNOWN.keys() & (case.path_parameters or {}).keys():
            case.path_parameters[name] = data.draw(st.sampled_from([*KNOWN[name], case.path_parameters[name]]))
        answer = harmless(case).call(scratch.url, headers=headers, timeout=60)
        assert answer.status_code < 500 or answer.json()["error"]["code"] == "unavailable", case.as_curl_command()
        if answer.status_code == 401:  # it has revoked its own token
            headers["Authorization"] = scratch.api().headers["Authorization"]
        case.validate_response(answer, checks=[response_schema_conformance])

    send()
