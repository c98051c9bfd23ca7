import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from gridweb_client import front
from gridweb_client.connection import Failure
from support.processes import eventually
from support.settings import with_values
from support.verifiers import write_verifier


def test_client_verifiers_run_in_turn_and_each_sees_the_changes_before_it(cluster):
    for name in "abc":
        script = f'jsv_log_info {name}; jsv_set_param N "$(jsv_get_param N){name}"; jsv_correct'
        write_verifier(cluster.work / name, script)
    (cluster.work / ".sge_request").write_text("-jsv c\n")
    said = cluster.run("qsub", "-h", "-N", "n", "-jsv", "./a", stdin="#$ -jsv script:b# why\ntrue\n").stdout
    assert said == 'a\nb\nc\nYour job 1 ("nabc") has been submitted\n'
    missing = cluster.run("qsub", "-jsv", "none", stdin="true", check=False)
    assert (missing.returncode, missing.stderr) == (3, 'qsub: JSV "none" is either not a file or not executable\n')
    write_verifier(cluster.work / "c", "echo oops >&2; exit 1")
    crashed = cluster.run("qsub", stdin="true", check=False)
    assert crashed.returncode == 1
    assert crashed.stderr == 'oops\nUnable to run job: JSV "c" ended without an answer\nExiting.\n'
    refused = cluster.api().post("jobs", json={"script": "#$ -jsv ./a\ntrue"})
    assert "-jsv works only with qsub" in refused.json()["error"]["message"]


def test_the_front_end_runs_no_verifier_that_the_user_did_not_name():
    sent = {"argv": ["-b", "y", "/bin/true"], "files": {"script": "echo /bin/true"}}
    with pytest.raises(Failure, match="does not give"):
        front._supply("qsub", sent, {"need": "jsv", "text": "/bin/true", "note": "[[],[]]"})


def test_submissions_that_wait_for_a_verifier_hold_up_nothing_else(cluster):
    waiting, gate = cluster.work / "waiting", cluster.work / "gate"
    waiting.touch()
    jsv = write_verifier(cluster.work / "jsv", f"echo >>{waiting}; until [ -e {gate} ]; do sleep 0.1; done; jsv_accept")
    configuration = cluster.run("qconf", "-sconf").stdout
    (cluster.work / "global").write_text(with_values(configuration, jsv_url=jsv, qmaster_params="JSV_TIMEOUT=80"))
    cluster.run("qconf", "-Mconf", "global")
    api = cluster.api()
    with ThreadPoolExecutor(20) as clients:
        answers = [clients.submit(api.post, "jobs", json={"command": "true", "hold": True}) for _ in range(20)]
        try:
            eventually(lambda: len(waiting.read_text()) == 8)
            cluster.run("qmod", "-d", "all.q")
            assert api.get("jobs").json()["results"] == []
        finally:
            gate.touch()
    assert len({answer.result().json()["id"] for answer in answers}) == 20


def test_a_verifier_that_hangs_does_not_outlive_the_server(cluster):
    noted = cluster.work / "pid"
    noted.touch()
    jsv = write_verifier(cluster.work / "jsv", f"echo $$ >{noted}; sleep 60")
    with cluster.api() as api, ThreadPoolExecutor() as clients:
        api.patch("config/global", json={"jsv_url": str(jsv), "qmaster_params": "JSV_TIMEOUT=3"}).raise_for_status()
        clients.submit(api.post, "jobs", json={"command": "true"})
        pid = int(eventually(noted.read_text))
        assert cluster.stop() == 0
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)
