"""What a large site needs of real agents: a small install, upgrades, certificates, and names that stay theirs."""

import re
import shutil
import signal
import ssl
import subprocess
import sys
import time
import zipfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
import pytest
from cryptography import x509

from gridweb.server import tls
from gridweb_agent import wire
from gridweb_agent.journal import read_records
from support.processes import BIN, eventually, pause

CHECKOUT = Path(__file__).parents[2]
GATE = "#!/bin/sh\necho started >>log\nuntil [ -e go ]; do sleep 0.05; done\ntouch ended\nexit 7\n"


def run(*command, **options):
    subprocess.run(command, check=True, capture_output=True, timeout=120, **options)


def install_agent(directory):
    """Into an environment that has msgspec and nothing else. Returns its site-packages and the wheel's metadata."""
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", directory, cwd=CHECKOUT / "agents")
    run(sys.executable, "-m", "venv", "--without-pip", directory)
    (wheel,), (packages,) = directory.glob("*.whl"), directory.glob("lib/*/site-packages")
    pip = next(CHECKOUT.glob("tools/vendor/pip-*.whl")) / "pip"
    run(directory / "bin/python", pip, "install", "--no-index", "--no-deps", "--no-compile", wheel)
    (packages / "msgspec").symlink_to(Path(msgspec.__file__).parent)
    with zipfile.ZipFile(wheel) as archive:
        return packages, archive.read(next(name for name in archive.namelist() if name.endswith("METADATA"))).decode()


def agent(cluster, name, *options, data=None, programs=BIN):
    """Started, with what it says going to a file."""
    data = data or name
    command = [programs / "gridweb-agent", "--data", cluster.directory / data, "--hostname", name, *options]
    said = cluster.directory / f"{data}.out"
    cluster.agents[data] = cluster._spawn(command, said, GRIDWEB_SOCKET=str(cluster.directory / f"{data}.sock"))
    return cluster.agents[data], said


def test_hosts_with_the_small_install_and_their_server_are_upgraded_under_a_running_job(unstarted):
    cluster, programs = unstarted, unstarted.directory / "small/bin"
    packages, metadata = install_agent(programs.parent)
    assert re.findall(r"Requires-Dist: (\w+)", metadata) == ["msgspec"]
    assert not (programs / "gridweb").exists()
    cluster.start("--tls", "--no-agent")
    with cluster.api(verify=ssl.create_default_context(cafile=cluster.data / "ca.crt")) as api:
        api.patch("config/global", json={"reschedule_unknown": "0:1:0"}).raise_for_status()
        token = cluster.run("gridweb", "join-token", "--days", 30).stdout.strip()
        old, _ = agent(cluster, "node1", "--join", token, programs=programs)
        eventually(lambda: api.get("hosts").json())
        cluster.run(programs / "qsub", "-cwd", "-r", "y", stdin=GATE)
        eventually((cluster.work / "log").exists)
        journal = str(cluster.directory / "node1/journal")
        assert read_records(journal)[0].lease

        source = packages / "gridweb_agent/wire.py"
        source.write_text(source.read_text().replace(f"PROTOCOL = {wire.PROTOCOL}\n", "PROTOCOL = 999\n"))
        old.terminate()
        old.wait(30)
        _, said = agent(cluster, "node1", programs=programs)
        eventually(lambda: "speaks protocol 999" in said.read_text() and not read_records(journal)[0].lease)
        assert "upgrade the server" in api.get("alerts").text
        assert api.get("jobs/1").json()["state"] == "running"

    cluster.stop()
    cluster.env["PYTHONPATH"] = str(packages)
    cluster.start("--tls", "--no-agent")
    with cluster.api(verify=ssl.create_default_context(cafile=cluster.data / "ca.crt")) as api:
        (cluster.work / "go").touch()
        assert api.get("jobs/1/wait").json()["end"]["exit_status"] == 7
        assert ((cluster.work / "log").read_text(), api.get("alerts").json()) == ("started\n", [])


def test_a_second_agent_under_a_name_in_use_is_refused_and_the_first_is_unharmed(unstarted):
    cluster = unstarted
    cluster.start("--no-agent")
    with cluster.api() as api:
        api.patch("config/global", json={"load_report_time": "0:0:4"}).raise_for_status()
        cluster.start_agent("node1")
        cluster.run("qsub", "-cwd", stdin=GATE)
        eventually((cluster.work / "log").exists)
        token = cluster.run("gridweb", "join-token").stdout.strip()
        agent(cluster, "login", "--join", token, "--submit-only")
        eventually((cluster.directory / "login.sock").exists)
        shutil.copytree(
            cluster.directory / "node1", cluster.directory / "copy", ignore=shutil.ignore_patterns("*.sock")
        )
        for second, said in (
            agent(cluster, "node1", data="copy"),
            agent(cluster, "node1", "--join", token, data="new"),
            agent(cluster, "login", "--join", token, "--submit-only", data="other"),
        ):
            assert second.wait(60) == 1
            assert "an agent is already running as" in said.read_text()
        (cluster.work / "go").touch()
        assert api.get("jobs/1/wait").json()["end"]["exit_status"] == 7
    assert [cluster.agents[name].poll() for name in ("node1", "login")] == [None, None]


def test_a_server_that_was_paused_blames_no_host(unstarted):
    unstarted.start("--no-agent")
    with unstarted.api() as api:
        api.patch("config/global", json={"load_report_time": "0:0:1"}).raise_for_status()
        unstarted.start_agent("node1")
        api.patch("config/global", json={"max_unheard": "0:0:4"}).raise_for_status()
        pause(unstarted.agents["node1"])
        pause(unstarted.server)
        time.sleep(5)  # the absence itself
        woken = time.time()
        unstarted.server.send_signal(signal.SIGCONT)
        (alert,) = eventually(lambda: api.get("alerts").json())
    assert alert["raised_at"] >= woken + 4


def served(context):
    """The certificate that a client is shown."""
    server, client = tls.SSL.Connection(context.getContext()), tls.SSL.Connection(tls.SSL.Context(tls.SSL.TLS_METHOD))
    server.set_accept_state()
    client.set_connect_state()
    for one, other in (client, server), (server, client):
        with pytest.raises(tls.SSL.WantReadError):
            one.do_handshake()
        other.bio_write(one.bio_read(2**16))
    client.do_handshake()
    return client.get_peer_certificate(as_cryptography=True)


def test_the_certificate_is_renewed_with_no_restart_under_the_same_authority(tmp_path, monkeypatch):
    monkeypatch.setattr(tls, "REREAD_SECONDS", -1)
    with monkeypatch.context() as earlier:
        earlier.setattr(tls, "SERVER_DAYS", 10)
        context, authority = tls.own_certificate(tmp_path, {"master"})
        assert served(context).not_valid_after_utc < datetime.now(UTC) + timedelta(11)
    renewed = served(context)
    assert renewed.not_valid_after_utc > datetime.now(UTC) + timedelta(800)
    renewed.verify_directly_issued_by(x509.load_pem_x509_certificate(authority.encode()))
    assert served(context) == renewed


def test_a_given_certificate_is_followed_and_a_broken_one_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(tls, "REREAD_SECONDS", -1)
    file = tmp_path / "server.pem"
    tls.own_certificate(tmp_path, {"first"})
    context = tls.Context(file, file)
    first = served(context)
    tls.own_certificate(tmp_path, {"second"})
    second = served(context)
    file.write_text("half written")
    assert first != second == served(context)
