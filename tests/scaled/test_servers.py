"""Whichever server is asked, it is one cluster."""

import shutil
import signal
import subprocess
from pathlib import Path

import pytest
import redis as redis_client
from playwright.sync_api import expect, sync_playwright

from support.processes import eventually, free_port

pytestmark = pytest.mark.postgresql

NGINX = Path(__file__).parents[2] / "deploy/nginx.conf"


def test_web_servers_and_workers_share_everything(scaled, redis):
    for _ in range(2):
        scaled.start(scaled.add(), "--web-only")
    scaled.start_agent()
    job = scaled.submit("-l", "h_rt=600", "-o", "out", script="echo hello; until [ -e end ]; do sleep 0.1; done")
    eventually(lambda: sorted(scaled.roles().values()) == ["no", "no"])
    assert scaled.starts() == []
    first, second = scaled.servers
    with redis_client.Redis.from_url(redis.url).pubsub(ignore_subscribe_messages=True) as ticks:
        ticks.psubscribe("*gridweb.ticks*")
        scaled.start_worker(), scaled.start_worker()
        eventually(ticks.get_message)
    eventually(scaled.starts)
    wide = scaled.submit("-R", "y", "-pe", "smp", "4")
    behind = scaled.submit()
    for name in "ca.crt", "secret-key":
        assert (first.data / name).read_text() == (second.data / name).read_text()
    for server in first, second:  # the agent is with only one of them, and neither schedules
        with scaled.api(server) as api:
            eventually(lambda api=api: "hello" in api.get(f"jobs/{job}/output").text)
            eventually(lambda api=api: f"reserved for job {wide}" in api.get(f"jobs/{behind}").text)
            assert f'"job":{job}' in api.get("scheduler/cycles").text
            assert api.get("jobs", params={"owner": "root", "state": "running"}).json()["results"][0]["id"] == int(job)
    scaled.active().stop(signal.SIGKILL)
    (scaled.work / "end").touch()
    eventually(lambda: scaled.starts() == [job, wide, behind])
    text = "".join(f"{number}\n" for number in range(100_000))
    for server in first, second:
        assert server.run("qrsh", "-now", "n", "-wd", scaled.work, "cat", stdin=text).stdout == text


@pytest.fixture
def nginx(scaled):
    """The shipped example, in front of two servers."""
    if not (program := shutil.which("nginx", path="/usr/sbin")):
        pytest.skip("nginx is not installed")
    port, home = free_port(), scaled.directory
    first, second = (scaled.start(scaled.add(), "--url", f"https://localhost:{port}") for _ in range(2))
    site = NGINX.read_text()
    for example, here in {
        "server1.example.org:8443": f"127.0.0.1:{first.port}",
        "server2.example.org:8443": f"127.0.0.1:{second.port}",
        "listen 443": f"listen 127.0.0.1:{port}",
        "/etc/gridweb/public.crt": first.data / "server.pem",
        "/etc/gridweb/public.key": first.data / "server.pem",
        "/etc/gridweb/ca.crt": first.data / "ca.crt",
    }.items():
        site = site.replace(example, str(here))
    scratch = "".join(f"{kind}_temp_path {home};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    frame = f"daemon off; master_process off; pid {home}/pid; events {{}}"
    (home / "nginx.conf").write_text(f"{frame} http {{ access_log {home}/access; {scratch} {site} }}")
    with subprocess.Popen([program, "-e", home / "errors", "-c", home / "nginx.conf"]) as process:
        eventually((home / "pid").exists)
        yield f"https://localhost:{port}"
        process.terminate()


def test_a_page_behind_nginx_stays_live_when_a_server_dies(scaled, nginx):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    first, second = scaled.servers
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=chromium).new_context(ignore_https_errors=True).new_page()
        tab.goto(first.sign_in_link())
        assert tab.url.startswith(nginx)
        tab.goto(f"{nginx}/jobs")
        for name, server in ("one", first), ("two", second), ("three", second):
            server.run("qsub", "-h", "-N", f"job-{name}", stdin="true")
            expect(tab.locator("#live")).to_contain_text(f"job-{name}", timeout=60_000)
            if name == "two":
                first.stop(signal.SIGKILL)
        tab.goto(f"{nginx}/jobs/1")
        tab.locator("main").get_by_role("button", name="Release", exact=True).click()
        eventually(lambda: "job-one" not in second.run("qstat", "-s", "h").stdout)
    assert "sign-in" not in (scaled.directory / "access").read_text()


def test_a_cluster_moves_from_sqlite_while_its_job_runs(scaled):
    old = scaled.add()
    on_postgresql, old.env = old.env, old.env | {"DATABASE_URL": "", "REDIS_URL": ""}
    old.start("--tls")
    old.run("qconf", "-rattr", "queue", "shell", "/bin/dash", "all.q")  # no login shell
    old.run("qconf", "-rattr", "queue", "load_thresholds", "NONE", "all.q")
    old.run("qsub", "-cwd", "-sync", "y", "-N", "größe", "-v", "ODD=\udc80\\\t", stdin="true")
    old.run("qsub", "-cwd", stdin="until [ -e end ]; do sleep 0.1; done; exit 7")
    old.run("qsub", "-cwd", "-hold_jid", "2", "-t", "1-2", stdin="true")
    eventually(lambda: old.run("qstat", "-s", "r").stdout.count(" r "))
    questions = ["qacct", "-j", "1"], ["qacct", "-o"], ["qstat"], ["qconf", "-sq", "all.q"]
    before = [old.run(*question).stdout for question in questions]
    token = {"GRIDWEB_URL": old.url, "GRIDWEB_TOKEN": old.run("gridweb", "token").stdout}
    move = "gridweb", "move-to-postgresql", "--data", old.data
    url = {"DATABASE_URL": scaled.database_url}
    assert "already running" in old.run(*move, check=False, **url).stderr
    old.stop()
    up = "gridweb", "up", "--data", old.data, "--listen", "127.0.0.1:0"
    assert "move-to-postgresql" in old.run(*up, check=False, **url).stderr
    assert "Moved 3 jobs" in old.run(*move, **url).stdout
    assert "set DATABASE_URL" in old.run(*up, check=False).stderr
    shutil.copy(old.data / "gridweb.sqlite3.moved", scaled.work / "gridweb.sqlite3")
    assert "holds a cluster already" in old.run(*move[:-1], scaled.work, check=False, **url).stderr

    old.env = on_postgresql
    old.start("--tls")
    new = scaled.start(scaled.add())
    token |= {"GRIDWEB_URL": new.url, "GRIDWEB_CA": str(old.data / "ca.crt")}
    assert [new.run(*question, **token).stdout for question in questions] == before
    (old.work / "end").touch()
    assert new.run("qsub", "-terse", "-wd", old.work, "-sync", "y", "-hold_jid", "3", stdin="true").stdout[:2] == "4\n"
    assert "exit_status  7" in new.run("qacct", "-j", "2").stdout
