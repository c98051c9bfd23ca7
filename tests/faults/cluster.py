"""The lab as seen from inside: its hosts, its daemons and the server's API."""

import http.client
import json
import os
import signal
import socket
import subprocess
import time
from contextlib import closing, suppress
from pathlib import Path

from gridweb_client import places

SRV = Path("/srv")
NODES = "node1", "node2", "node3"
PATIENCE = 120


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=PATIENCE, check=False)
    if done.returncode:
        raise RuntimeError(f"{' '.join(done.args)} failed: {done.stdout}{done.stderr}")
    return done.stdout


def eventually(what, check, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (found := check()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"after {seconds} s, still waiting for {what}")
        time.sleep(0.05)
    return found


def proc(pid, name):
    with suppress(OSError):
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    return ""


def is_alive(pid):
    return proc(pid, "stat").rpartition(") ")[2][:1] not in ("", "Z")


def send(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


def host_pid(host):
    return int((SRV / f"hosts/{host}.pid").read_text())


def path_on(host, path):
    return Path(f"/proc/{host_pid(host)}/root{path}")


def is_on(host, pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/ns/uts").readlink() == Path(f"/proc/{host_pid(host)}/ns/uts").readlink()
    return False


def processes_on(host):
    pids = (int(entry.name) for entry in Path("/proc").iterdir() if entry.name.isdigit())
    return {pid for pid in pids if is_on(host, pid) and pid != host_pid(host)}


class Daemon:
    """One that the lab's system has started, and has left /srv/NAME.pid for."""

    def __init__(self, name):
        self.name = name
        self.kind = name.partition("-")[0]
        self.host = next(host for host in ("master", *NODES) if is_on(host, self.pid))

    @property
    def pid(self):
        return int(eventually("a pid", (SRV / f"{self.name}.pid").read_text))

    def stop(self):
        """All its processes, each before it can have another child. An agent's children are no part of it."""
        found = [self.pid]
        for pid in found:
            send([pid], signal.SIGSTOP)
            if self.kind == "postgres":
                found += map(int, proc(pid, f"task/{pid}/children").split())
        return found

    def kill(self):
        send(pids := self.stop(), signal.SIGKILL)
        eventually(f"the end of {self.name}", lambda: not any(Path(f"/proc/{pid}").exists() for pid in pids))

    def start(self):
        dead = self.pid
        if self.kind == "worker":
            start_worker()
        else:
            run(SRV / "system", f"start_{self.kind}", *self.name.split("-")[1:])
        eventually(f"the start of {self.name}", lambda: self.pid != dead)


def is_scaled():
    return "DATABASE_URL" in os.environ


def start_worker():
    """Celery's worker and beat with no web server. Each server has its own as well."""
    log = SRV / "worker.log"
    before = log.read_text().count("is up") if log.exists() else 0
    run(SRV / "system", "daemon", "worker", "master", "gridweb", "worker", "--data", "/var/spool/gridweb-worker")
    eventually("the worker", lambda: log.read_text().count("is up") > before)


def daemons():
    return [Daemon(file.stem) for file in sorted(SRV.glob("*.pid"))]


class Unanswered(Exception):
    pass


def ask(method, path, body=None, headers=()):
    """Through the local socket, as root unless the headers hold a token."""
    with closing(http.client.HTTPConnection("localhost")) as connection:
        try:
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.settimeout(30)
            connection.sock.connect(places.candidates()[0])
            connection.request(method, f"/api/v1/{path}", body and json.dumps(body), dict(headers))
            answer = connection.getresponse()
            text = answer.read()
        except (OSError, http.client.HTTPException) as error:
            raise Unanswered(str(error)) from None
    if answer.status >= 300:
        raise (Unanswered if answer.status >= 500 else RuntimeError)(f"{method} {path}: {text.decode()}")
    return json.loads(text)


def insist(*request):
    def attempt():
        with suppress(Unanswered):
            return [ask(*request)]

    return eventually(f"an answer to {request[1]}", attempt)[0]


def listing(path):
    page = insist("GET", f"{path}?limit=5000")
    yield from page["results"]
    while page["next"] is not None:
        page = insist("GET", f"{path}?limit=5000&cursor={page['next']}")
        yield from page["results"]
