import pytest

from gridweb_client.api import Client
from gridweb_client.drmaa.session import LOCAL, Session
from gridweb_client.drmaa.standard import ALL_JOBS, HELD, Control, DrmaaError
from gridweb_client.drmaa.template import Template


def test_an_action_on_all_jobs_spares_the_tasks_that_are_not_the_sessions(cluster, monkeypatch):
    monkeypatch.setenv("GRIDWEB_SOCKET", cluster.env["GRIDWEB_SOCKET"])
    client, session, template = Client(""), Session(LOCAL), Template()
    array, single = client.submit_many([{"command": "true", "hold": True, "tasks": tasks} for tasks in ("1-4", None)])
    for which in f"{array}.2", f"{array}.4", str(single):
        with pytest.raises(DrmaaError, match="is up"):
            session.wait(which, 0)
    template.set("drmaa_remote_command", "true")
    template.set("drmaa_js_state", HELD)
    session.run(template, {}, range(1, 3))
    session.control(ALL_JOBS, Control.TERMINATE)
    assert [job["id"] for job in client.jobs(state=["held"])] == [array]
    assert [client.task(array, task)["state"] for task in range(1, 5)] == ["held", "deleted"] * 2
