"""The Python client, against a real server."""

import json
import os
import pwd
import signal
import socket
import subprocess
import sys
import threading
import typing
from base64 import b64decode, b64encode
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

import pytest

from gridweb.api import control, events
from gridweb.diagnosis import report
from gridweb.language import spec
from gridweb.services import descriptions, tasks
from gridweb_client import shapes
from gridweb_client.api import Client, Failure, Refused, Unreachable


@pytest.fixture
def client(cluster, monkeypatch):
    monkeypatch.setenv("GRIDWEB_SOCKET", cluster.env["GRIDWEB_SOCKET"])
    monkeypatch.delenv("GRIDWEB_URL", raising=False)
    return Client()


def test_the_types_have_only_fields_that_the_server_has():
    modules = report, control, events, spec, descriptions, tasks
    structs = {name: kind for module in modules for name, kind in vars(module).items()}
    for name, shape in vars(shapes).items():
        if typing.is_typeddict(shape):
            assert typing.get_type_hints(shape).keys() <= set(structs[name].__struct_fields__), name


def test_the_q_commands_load_none_of_it():
    probe = "import sys, gridweb_client.front; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True, check=True).stdout.split()
    assert not {"gridweb_client.api", "gridweb_client.transport", "json", "http"} & set(loaded)


def test_a_script_submits_follows_waits_and_acts(cluster, client):
    script = "echo first; until [ -e go ]; do sleep 0.05; done; head -c 3000000 /dev/zero; echo oops >&2; exit 3"
    job = client.submit(script=script, workdir=cluster.work, key="once")
    assert client.submit(script=script, workdir=cluster.work, key="once") == job
    pieces = client.follow(job)
    assert next(pieces) == b"first\n"
    with pytest.raises(TimeoutError, match="running"):
        client.wait(job, timeout=0.1)
    inside = client.inspect(job)
    assert inside["verdict"] == "no_ranks" and inside["hosts"][0]["processes"]
    with pytest.raises(Refused, match="has no task 2"):
        client.inspect(job, 2)
    (cluster.work / "go").touch()
    assert b"".join(pieces) == bytes(3_000_000)
    assert (client.wait(job)["end"]["exit_status"], client.output(job, "stderr")) == (3, b"oops\n")

    stream = client.events(kind=["deleted"])
    held, *quick = client.submit_many({"command": "true", "workdir": cluster.work, "hold": not n} for n in range(4))
    finished = client.as_finished([held, *quick])
    assert sorted(done["id"] for done in islice(finished, 3)) == quick
    with pytest.raises(TimeoutError):
        next(client.as_finished([held], timeout=0))
    assert client.act("delete", held)[0]["effect"] == "deleted"
    assert [done["state"] for done in finished] == ["deleted"]
    assert next(stream)["job"]["id"] == held
    assert list(client.follow(held)) == []
    assert [found["id"] for found in client.jobs(state=["succeeded", "failed"], limit=2)] == [*quick[::-1], job]
    with pytest.raises(Refused) as refused:
        client.submit_many([{"command": "true"}, {"command": "true", "queues": ["no.q"]}])
    assert (refused.value.code, refused.value.field) == ("invalid", "[1].queues")


def test_a_path_may_hold_any_name(client):
    client.request("PUT", "templates/día 1", {"script": "true"})
    assert [template["name"] for template in client.request("GET", "templates")] == ["día 1"]


def test_a_path_may_have_a_query_of_its_own(client):
    ids = client.submit_many([{"command": "true", "hold": True}] * 3)
    assert [job["id"] for job in client.pages("jobs?limit=2", state=frozenset({"held"}))] == ids[::-1]


def test_a_request_that_is_too_large_is_refused_and_not_repeated(unstarted, monkeypatch):
    unstarted.start("--tls", "--no-agent")
    monkeypatch.setenv("GRIDWEB_SOCKET", unstarted.env["GRIDWEB_SOCKET"])
    token, authority = unstarted.run("gridweb", "token").stdout, str(unstarted.data / "ca.crt")
    for each in Client("", patience=0), Client(unstarted.url, token, authority, patience=0):
        with pytest.raises(Refused, match="at most 32 MiB"):
            each.submit_many([{"script": "#" * 2000}] * 20_000)


def test_a_terminal_is_driven_through_the_api(client):
    job = client.submit(command="/bin/dash", use_shell=False, attachment="terminal", env={"N": "6"})
    assert [found["id"] for found in client.request("GET", "terminals")] == [job]
    said = {"stream": [job, 0, 0, 0], "wait": True}
    typed, taken, heard = b"echo $((N * 7)); exit 5\n", 0, b""
    for turn in count(1):
        given = {"turn": turn, "offset": taken, "data": b64encode(typed[taken:]).decode(), "taken": len(heard)}
        if "status" in (news := client.request("POST", "streams", said | {"input": given})):
            break
        output = news.get("output", {})
        heard += b64decode(output.get("stdout", ""))[len(heard) - output.get("offset", 0) :]
        taken = max(taken, output.get("taken", 0))
    assert (b"42\r\n" in heard, news["status"]) == (True, 5)


def test_a_lost_answer_makes_no_second_job_and_a_restart_is_ridden_out(cluster, client):
    def lose_every_other_answer():
        for turn in range(3):
            with listener.accept()[0] as caller, socket.create_connection(("127.0.0.1", cluster.port)) as server:
                request = b""
                while not request.endswith(b"}"):
                    request += caller.recv(2**16)
                server.sendall(request.replace(b"\r\n", b"\r\nConnection: close\r\n", 1))
                answer = server.makefile("rb").read()
                caller.sendall(answer * (turn % 2))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=lose_every_other_answer, daemon=True).start()
        remote = Client(f"http://127.0.0.1:{listener.getsockname()[1]}", cluster.run("gridweb", "token").stdout)
        job = remote.submit(command="true", hold=True, workdir=cluster.work)
        with pytest.raises(Unreachable):  # it has no key, so it is not sent again
            remote.request("POST", "tokens", {"label": "lost"})
    assert [found["id"] for found in client.jobs()] == [job]

    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(client.wait, job, 120)
        cluster.stop(signal.SIGTERM)
        with pytest.raises(Unreachable, match="nothing listens"):
            Client(patience=0).job(job)
        cluster.start()
        client.act("release", job)
        assert waiting.result()["state"] == "succeeded"


def test_a_token_goes_only_over_tls_or_loopback():
    with pytest.raises(Failure, match="https://"):
        Client("http://cluster.invalid", "token")


@pytest.mark.skipif(os.geteuid(), reason="needs root, to call as another user")
def test_on_a_joined_host_it_needs_no_token(unstarted):
    unstarted.start("--no-agent")
    unstarted.directory.chmod(0o755)
    unstarted.work.chmod(0o1777)
    unstarted.start_agent("node1")
    script = f"""
import json, os, encodings.idna
from gridweb_client.api import Client
os.setuid({pwd.getpwnam("nobody").pw_uid})
client = Client()
ids = [client.submit(command="echo hello", workdir=os.getcwd(), key="same") for _ in range(2)]
output = b"".join(client.follow(ids[0])).decode()
print(json.dumps([client.request("GET", "me")["name"], ids, output, client.request("DELETE", "alerts")]))
"""
    relay = {"GRIDWEB_SOCKET": str(unstarted.directory / "node1.sock")}
    denied = unstarted.run("python", "-c", script, check=False, **relay)
    assert '"nobody" must be operator' in denied.stderr
    done = unstarted.run("python", "-c", script.replace(', client.request("DELETE", "alerts")', ""), **relay)
    assert json.loads(done.stdout) == ["nobody", [1, 1], "hello\n"]
