import http.client
import os
import socket
import ssl
import stat
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from support.processes import BIN, eventually

CHECKOUT = Path(__file__).parents[2]


@pytest.mark.sqlite
def test_up_gives_a_link_a_path_and_a_cluster_that_runs_jobs(unstarted):
    said = unstarted.start()
    assert f"{unstarted.url}/sign-in/" in said
    assert f'export PATH="$PATH:{Path(sys.executable).parent}"' in said
    done = unstarted.run("qsub", "-cwd", "-sync", "y", stdin="echo hello; exit 3", check=False)
    assert (done.returncode, (unstarted.work / "STDIN.o1").read_text()) == (3, "hello\n")
    private = "gridweb.sqlite3", "gridweb.sqlite3-wal", "secret-key", "server.log"
    assert {stat.S_IMODE((unstarted.data / name).stat().st_mode) for name in private} == {0o600}
    assert unstarted.stop() == 0


def test_what_is_in_use_gets_a_clear_message(cluster):
    def complaint(data, port):
        done = cluster.run("gridweb", "up", "--data", data, "--listen", f"127.0.0.1:{port}", check=False)
        assert (done.returncode, done.stderr.count("\n")) == (1, 1)
        return done.stderr

    other = cluster.directory / "other"
    assert f"port {cluster.port} on 127.0.0.1 is already in use" in complaint(other, cluster.port)
    assert "already running" in complaint(cluster.data, 0)
    assert "already serves" in complaint(other, 0)
    assert cluster.run("qconf", "-sql").stdout == "all.q\n"


def test_the_server_imports_nothing_from_the_directory_that_it_starts_in(unstarted, tmp_path, monkeypatch):
    for name in sys.stdlib_module_names:
        (tmp_path / f"{name}.py").write_text("import os; os._exit(1)")
    monkeypatch.chdir(tmp_path)
    unstarted.start()
    unstarted.run("qsub", "-cwd", "-sync", "y", "-b", "y", "true")


@pytest.mark.sqlite
def test_a_server_on_sqlite_loads_no_other_databases_driver(cluster):
    assert "psycopg" not in Path(f"/proc/{cluster.server.pid}/maps").read_text()


@pytest.mark.sqlite
def test_a_server_that_cannot_schedule_says_so_and_takes_no_jobs(unstarted):
    broken = "import sys; sys.modules['celery.worker'] = None; from gridweb.server.main import main; main()"
    options = "--data", unstarted.directory / "broken", "--listen", f"127.0.0.1:{unstarted.port}"
    done = unstarted.run("python", "-c", broken, "up", *options, check=False)
    assert done.returncode == 1
    assert "cannot start the scheduler" in done.stderr and "celery.worker" in done.stderr


@pytest.mark.sqlite
def test_what_fails_within_the_web_server_is_logged(unstarted):
    broken = (
        "import daphne.server as daphne; from gridweb.server.main import main;"
        "daphne.Server.application_checker = lambda server: [server.stop(), {}['the cause']]; main()"
    )
    options = "--no-agent", "--data", unstarted.directory / "broken", "--listen", f"127.0.0.1:{unstarted.port}"
    done = unstarted.run("python", "-c", broken, "up", *options, check=False)
    assert "the web server failed" in done.stderr and "KeyError: 'the cause'" in done.stderr


@pytest.mark.sqlite
def test_a_server_that_cannot_migrate_does_not_start(unstarted):
    (data := unstarted.directory / "broken").mkdir()
    (data / "gridweb.sqlite3").write_text("no database" * 100)
    done = unstarted.run("gridweb", "up", "--data", data, "--listen", f"127.0.0.1:{unstarted.port}", check=False)
    assert done.returncode == 1
    assert "not a database" in done.stderr and done.stderr.endswith("could not be made ready\n")


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_the_gridweb_command_ends_quietly_when_its_reader_has_left(unbuffered):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as output:
        env = os.environ | {"PYTHONUNBUFFERED": unbuffered}
        done = subprocess.run([BIN / "gridweb", "completion"], stdout=output, stderr=subprocess.PIPE, env=env)
    assert (done.returncode, done.stderr) == (141, b"")


def test_rest_submits_waits_and_reads_output(cluster):
    with cluster.api() as api:
        spec = {"script": "#!/bin/sh\nsleep 0.3; echo out; echo err >&2; exit 4", "workdir": str(cluster.work)}
        job = api.post("jobs", json=spec).json()["id"]
        assert api.get(f"jobs/{job}/wait").json()["end"]["exit_status"] == 4
        assert [api.get(f"jobs/{job}/output?stream={stream}").text for stream in ("stdout", "stderr")] == [
            "out\n",
            "err\n",
        ]
        held = api.post("jobs", json=spec | {"hold": True}).json()["id"]
        assert api.get(f"jobs/{held}/wait?timeout=0.1").json()["finished_at"] is None
        viewer = api.get("docs").text
        assert "/static/drf_spectacular_sidecar/" in viewer
        assert "//cdn" not in viewer
        assert httpx.get(f"{cluster.url}/static/drf_spectacular_sidecar/swagger-ui-dist/swagger-ui.css").is_success


def test_an_oversized_body_is_refused_before_it_is_sent(cluster):
    connection = http.client.HTTPConnection("127.0.0.1", cluster.port, timeout=30)
    connection.request("POST", "/api/v1/jobs", headers={"Content-Length": str(2**30)})
    assert connection.getresponse().status == 413
    connection.close()


def test_a_host_joins_over_tls_and_commands_reach_the_server_by_every_way(unstarted):
    unstarted.start("--tls", "--no-agent")
    unstarted.start_agent("node1")
    relayed = {"GRIDWEB_SOCKET": str(unstarted.directory / "node1.sock")}
    authority = str(unstarted.data / "ca.crt")
    remote = {"GRIDWEB_URL": unstarted.url, "GRIDWEB_TOKEN": unstarted.run("gridweb", "token").stdout}
    assert "not trusted" in unstarted.run("qstat", check=False, **remote).stderr
    unstarted.run("qsub", "-cwd", "-sync", "y", stdin="echo $HOSTNAME", GRIDWEB_CA=authority, **remote)
    assert (unstarted.work / "STDIN.o1").read_text() == "node1\n"
    by_relay = unstarted.run("qconf", "-sel", check=False, **relayed)
    assert "cannot vouch for root" in by_relay.stderr if os.geteuid() == 0 else by_relay.stdout == "node1\n"
    with unstarted.api(verify=ssl.create_default_context(cafile=authority)) as api:
        assert api.get("jobs/1/output").text == "node1\n"


def test_a_job_gets_exact_bytes_and_bash_functions_and_can_submit(cluster):
    script = b'#!/bin/bash\ngreet\nprintf "%s %s caf\xe9\\n" "$ODD" "$1"\nqsub -terse -cwd -b y touch child\n'
    (cluster.work / "1 odd:name.sh").write_bytes(script)
    carried = {"BASH_FUNC_greet%%": "() { echo hello; }", "ODD": "\udcff"}
    cluster.run("qsub", "-V", "-cwd", "-j", "y", "-o", "log", "-sync", "y", "1 odd:name.sh", "\udcfe", **carried)
    assert (cluster.work / "log").read_bytes() == b"hello\n\xff \xfe caf\xe9\n2\n"
    eventually((cluster.work / "child").exists)


def test_mail_is_sent_once_for_an_array(cluster):
    with socket.create_server(("127.0.0.1", cluster.smtp_port)) as listener:
        listener.settimeout(30)
        cluster.run("qsub", "-t", "1-3", "-m", "e", "-M", "me@example.org", "-cwd", stdin="exit $((SGE_TASK_ID == 2))")
        with listener.accept()[0] as connection, connection.makefile("r", newline="") as lines:
            connection.sendall(b"220 ready\r\n")
            heard, in_data = "", False
            for line in lines:
                heard += line
                if line.lower() == "data\r\n":
                    in_data = True
                    connection.sendall(b"354 go on\r\n")
                elif not in_data or line == ".\r\n":
                    in_data = False
                    connection.sendall(b"250 fine\r\n")
    assert "To: me@example.org" in heard
    assert "Tasks: 2 succeeded, 1 failed, 0 deleted" in heard


def test_the_demo_runs_simulated_jobs(unstarted):
    unstarted.start(command="demo")
    with unstarted.api() as api:
        job = api.post("jobs", json={"command": "sleep", "args": ["0.1"], "priority": 1000, "queues": ["gpu.q"]}).json()
        unstarted.run("qdel", "-u", "genomics,climate,vision", "*", check=False)  # or it may wait 45 s for a slot
        assert api.get(f"jobs/{job['id']}/wait").json()["end"]["reason"] == "simulated: nothing was run"
        assert all(host["simulated"] for host in api.get("hosts").json())
    assert unstarted.stop() == 0


def test_manage_py_finds_nothing_wrong_and_no_missing_migration(unstarted):
    for arguments in ["check", "--fail-level", "WARNING"], ["makemigrations", "--check"], ["spectacular", "--validate"]:
        env = unstarted.env | {"GRIDWEB_DATA": str(unstarted.directory / "managed")}
        done = subprocess.run(
            [sys.executable, CHECKOUT / "manage.py", *arguments], env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
