"""A real server, real agents and the real commands, in a scratch directory."""

import os
import re
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

import httpx

# A shell's background job ignores SIGINT, and so would every server that a test stops with it.
signal.signal(signal.SIGINT, signal.default_int_handler)

BIN = Path(sys.executable).parent
GIVEN_PORTS = deque(maxlen=100)


def eventually(check, seconds=30):
    """What `check` returns, once that is true."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "never became true"
        time.sleep(0.05)
    return result


def pause(process):
    """Its other threads go on for a moment after the signal is sent."""
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WNOWAIT)


def free_port():
    """Below the kernel's own range, where an outgoing connection could take it, and apart from other workers'."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    while True:
        port = 10_000 + 1000 * (worker % 20) + secrets.randbelow(1000)
        if port not in GIVEN_PORTS:
            with suppress(OSError), socket.create_server(("127.0.0.1", port)):
                GIVEN_PORTS.append(port)
                return port


class LiveCluster:
    """`work` is the commands' directory; jobs that are to write there need -cwd or `workdir`."""

    def __init__(self, directory):
        self.directory = Path(directory)
        self.data, self.work = self.directory / "data", self.directory / "work"
        self.work.mkdir()
        self.port, self.smtp_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(("GRIDWEB_", "DJANGO_"))}
        self.env |= {"GRIDWEB_SOCKET": str(self.directory / "socket"), "HOME": str(self.directory)}
        self.env |= {"DATABASE_URL": "", "REDIS_URL": ""}
        self.env |= {"GRIDWEB_SMTP_HOST": "127.0.0.1", "GRIDWEB_SMTP_PORT": str(self.smtp_port)}
        self.server, self.agents = None, {}

    def start(self, *options, command="up"):
        """Start the server, and return what it printed."""
        data = ["--data", str(self.data)] if command == "up" else []
        said, is_new = self.directory / "server.out", command == "up" and not self.data.exists()
        self.server = self._spawn(["gridweb", command, *data, "--listen", f"127.0.0.1:{self.port}", *options], said)
        eventually(lambda: "Ctrl-C" in said.read_text() or self.server.poll() is not None, 90)
        assert self.server.poll() is None, said.read_text()
        self.url = re.search(r"https?://[^/]+", said.read_text())[0]
        if is_new:
            self.skip_profiles()
        return said.read_text()

    def skip_profiles(self):
        """Jobs would run the login profile of whoever runs the tests, which may do anything and take any time."""
        settings = self.directory / "global"
        settings.write_text(re.sub(r"(?m)^login_shells .*", "login_shells none", self.run("qconf", "-sconf").stdout))
        self.run("qconf", "-Mconf", settings)

    def skip_terminals_profiles(self):
        """A terminal's shell is a login shell all the same, so it gets another home."""
        self.run("qconf", "-mattr", "queue", "starter_method", f"/usr/bin/env HOME={self.work}", "all.q")

    def stop(self, how=signal.SIGINT):
        self.server.send_signal(how)
        return self.server.wait(30)

    def start_agent(self, name, *options):
        self.join(name, *options)
        self.await_host(name)

    def await_host(self, name=""):
        eventually(lambda: f"all.q@{name}" in self.run("qselect", check=False).stdout and not self.unheard())

    def join(self, name, *options):
        """A further agent, with a socket of its own at `<directory>/<name>.sock`."""
        token = self.run("gridweb", "join-token").stdout.strip()
        command = ["gridweb-agent", "--join", token, "--data", str(self.directory / name), "--hostname", name, *options]
        relay = str(self.directory / f"{name}.sock")
        self.agents[name] = self._spawn(command, self.directory / f"{name}.out", GRIDWEB_SOCKET=relay)

    def unheard(self):
        return self.run("qselect", "-qs", "u", check=False).stdout.split()

    def run(self, name, *arguments, stdin="", check=True, **env):
        """Run a q-command or `gridweb`."""
        done = subprocess.run(
            [BIN / name, *map(str, arguments)],
            input=stdin,
            cwd=self.work,
            env=self.env | env,
            capture_output=True,
            errors="surrogateescape",
            timeout=90,
        )
        assert done.returncode == 0 or not check, done.stderr
        return done

    def api(self, **options):
        """A client of the REST API, with a new token."""
        headers = {"Authorization": f"Bearer {self.run('gridweb', 'token').stdout.strip()}"}
        return httpx.Client(base_url=f"{self.url}/api/v1/", headers=headers, timeout=90, trust_env=False, **options)

    def sign_in_link(self):
        return self.run("gridweb", "login").stdout.strip()

    def close(self):
        """End every job and process, and check what was stored."""
        if self.server and self.server.poll() is None:
            self.run("qdel", "-u", "*", "*", check=False)
            with suppress(AssertionError):
                eventually(lambda: not self.run("qstat", "-u", "*").stdout, 10)
            self.stop()
        for agent in self.agents.values():
            agent.send_signal(signal.SIGCONT)
            agent.terminate()
            agent.wait(30)
        if self.data.exists():
            assert self.run("gridweb", "check", "--data", self.data, check=False).stdout == "All is consistent.\n"
            assert "Traceback" not in (log := (self.data / "server.log").read_text()), log

    def _spawn(self, command, output, **env):
        with output.open("w") as file:
            command = [BIN / command[0], *command[1:]]
            return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, env=self.env | env)
