"""/healthz, /metrics and the doctor."""

import shutil
import time
from types import SimpleNamespace

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from gridweb.cluster.kinds.hosts import HOST
from gridweb.dispatch import hosts
from gridweb.dispatch.runner import runner
from gridweb.services import configuration, doctor, health, metrics
from support.browsing import signed_in, words
from support.cluster import ROOT
from support.commands import command
from support.processes import eventually


@pytest.fixture
def alive(played, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=2**40))
    monkeypatch.setattr(health, "PATIENCE_SECONDS", 1000)
    runner.cycle()
    health.show_life()


def figures(text):
    samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
    return {" ".join([sample.name, *sample.labels.values()]): sample.value for sample in samples}


def findings():
    return [f"{each.severity}: {each.problem} {each.remedy}" for each in doctor.diagnose(ROOT)]


def test_metrics_count_jobs_slots_hosts_and_finished_runs(played, alive):
    failing, _, _ = played.submit(), played.submit(tasks="1-3"), played.submit(hold=True)
    played.settle()
    played.end(failing, exit_status=1, usage={"cpu": 2.5})
    played.submit()
    hosts.shut_out("node2")
    found = figures(metrics.exposition().decode())
    expected = {"jobs running": 1, "jobs held": 1, "jobs waiting": 1, "jobs error": 0, "hosts unheard": 1}
    expected |= {"slots all.q": 8, "used_slots all.q": 3, "closed_queue_instances all.q": 1, "scheduling": 1}
    expected |= {"runs_total all.q": 1, "failed_runs_total all.q": 1, "cpu_seconds_total all.q": 2.5}
    assert {name: found[f"gridweb_{name}"] for name in expected} == expected
    assert found["gridweb_oldest_waiting_job_age_seconds"] > 0


def test_cycles_that_keep_failing_and_a_full_disk_are_unhealthy(alive, monkeypatch):
    assert (health.check().failing, findings()) == ([], [])
    monkeypatch.setattr(runner, "last_success", time.time() - 2000)
    health.show_life()
    assert (health.check().failing, health.check(with_scheduler=False).failing) == (["scheduler"], [])
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=2**20))
    assert ("disk" in health.check().failing) == (not health.settings.DATABASE_URL)
    disk, scheduler = findings()
    assert ("has 1 MiB left" in disk, "No job is scheduled" in scheduler) == (True, True)


def test_the_doctor_names_each_fault_and_its_remedy_mends_it(played, alive):
    here = {"resources": {"hostname": "node1"}}
    lost, breaking = played.submit(**here), played.submit(**here)
    played.settle()
    played.end(lost, failure="workdir", reason="can't chdir to /<gone>")
    played.end(breaking, failure="epilog", reason="the epilog exited with status 1", hook_status=1)
    greedy = played.submit(resources={"slots": 99})
    configuration.create(ROOT, HOST, {"node3": {}})
    hosts.shut_out("node2")
    said = "\n".join(findings())
    for sentence in (
        "error: These hosts are not heard: node2.",
        "error: These queue instances are in the error state: all.q@node1.",
        "error: No queue instance takes jobs.",
        "warning: No agent has joined for these hosts: node3.",
        "warning: These hosts are in no queue, and get no jobs: node3.",
        f"warning: In the error state: job {lost}. First: can't chdir to /<gone>",
        f"requests of job {greedy}.",
    ):
        assert sentence in said
    assert "can't chdir to /<gone>" in words(signed_in(ROOT).get("/doctor"))
    for remedy in "qmod -cq *", f"qdel {lost} {greedy}", "qconf -de node3":
        assert command(remedy, caller=ROOT).status == 0
    played.node2.report(load={})
    assert findings() == []


def test_a_real_server_answers_monitors_and_the_doctor_says_when_it_is_down(unstarted, request):
    cluster = unstarted

    def doctor():
        done = cluster.run("gridweb", "doctor", "--data", cluster.data, check=False)
        assert done.returncode == 1
        return done.stdout

    cluster.start("--no-agent")
    with httpx.Client(base_url=cluster.url, trust_env=False, timeout=60) as monitor:
        assert monitor.get("/healthz").json() == {"status": "ok", "failing": []}
        assert monitor.get("/metrics").status_code == 401
        found = figures(monitor.get("/metrics", headers=cluster.api().headers).text)
        assert (found["gridweb_hosts heard"], found["process_resident_memory_bytes"] > 0) == (0, True)
        if cluster.env["DATABASE_URL"]:
            request.getfixturevalue("redis").stop()
            assert "Redis does not answer" in doctor()
            (postgresql := request.getfixturevalue("postgresql")).stop()
            try:
                away = monitor.get("/healthz")
            finally:
                postgresql.start()
            assert (away.status_code, away.json()["failing"]) == (503, ["database"])
            eventually(lambda: monitor.get("/healthz").status_code == 200)
    (cluster.data / "secret-key").chmod(0o644)
    said = doctor()
    assert ("There is no execution host" in said, f"chmod 600 {cluster.data}/secret-key" in said) == (True, True)
    cluster.stop()
    assert f"is not running.\n    `gridweb up --data {cluster.data}`" in doctor()
