"""A real agent, with real shepherds and jobs, against a stand-in for the server."""

import itertools
import json
import os
import pwd
import shutil
import signal
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest
from msgspec.structs import replace

from gridweb_agent import wire

PATIENCE = 20
AGENT = str(Path(sys.executable).with_name("gridweb-agent"))


def eventually(probe):
    deadline = time.monotonic() + PATIENCE
    while not (found := probe()):
        assert time.monotonic() < deadline, "it never became true"
        time.sleep(0.005)
    return found


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.reply(200, self.server.stand_in.authority)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status, answer = self.server.stand_in.answer(self.path, self.headers, body)
        self.reply(status, wire.encode(answer))

    def reply(self, status, body):
        # In chunks, as daphne sends what has no length.
        head = b"HTTP/1.1 %d X\r\nTransfer-Encoding: chunked\r\n\r\n" % status
        self.wfile.write(head + (b"%x\r\n%s\r\n" % (len(body), body) if body else b"") + b"0\r\n\r\n")


class Listener(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, family, address, stand_in):
        self.address_family, self.stand_in = family, stand_in
        super().__init__(address, Handler)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):  # agents are killed in mid-request
            raise


class StandIn:
    def __init__(self):
        self.changed = threading.Condition()
        self.authority = b""
        self.credential = "first-credential"
        self.available, self.refused = True, False
        self.settings, self.receipt = wire.HostSettings("1", 40), wire.Receipt()
        self.joins, self.reports, self.commands, self.orders, self.file_requests = [], [], [], [], []
        self.runs, self.files = {}, {}

    def answer(self, path, headers, body):
        with self.changed:
            if not self.available:
                self.refused = True
                return 503, {}
            if path == wire.JOIN_PATH:
                return self.join(wire.decode(body, wire.JoinRequest))
            if headers["Authorization"] != f"Bearer {self.credential}":
                return 401, {"error": {"message": "unknown credential"}}
            if path == wire.ORDERS_PATH:
                return 200, self.poll(wire.decode(body, wire.Poll))
            if path == wire.REPORTS_PATH:
                self.reports.append(wire.decode(body, wire.Reports))
                self.runs |= {report.run: report for report in self.reports[-1].runs}
                return 200, self.receipt
            if path == wire.FILES_PATH:
                reply = wire.decode(body, wire.FileReply)
                self.files[reply.id] = reply
            else:
                self.commands.append((path, headers, body))
                return 200, json.loads(body)
            return 200, {}

    def join(self, request):
        if request.secret != "secret":
            return 403, {"error": {"message": "the join token has expired"}}
        self.joins.append(request)
        return 200, wire.JoinReply(request.host, self.credential)

    def poll(self, poll):
        def due():
            return [
                (order, launch) for order, launch in self.orders if order.serial > max(poll.after, self.obeyed(order))
            ]

        self.changed.wait_for(lambda: due() or self.file_requests or poll.settings_stamp != self.settings.stamp, 5)
        answer = wire.Orders(files=self.file_requests)
        self.file_requests = []
        if poll.settings_stamp != self.settings.stamp:
            answer.settings = self.settings
        for order, launch in due():
            answer.orders.append(replace(order, launch=launch and len(answer.launches)))
            answer.launches += [launch] if launch else []
        return answer

    def obeyed(self, order):
        report = self.runs.get(order.run, wire.RunReport(order.run))
        return order.serial if report.end else report.serial

    def change(self, **values):
        with self.changed:
            vars(self).update(values)
            self.changed.notify_all()


class Host:
    eventually = staticmethod(eventually)

    def __init__(self):
        self.directory = Path(tempfile.mkdtemp(prefix="gw-"))  # short enough for sockets
        self.directory.chmod(0o755)
        self.data, self.work, self.tmp = (self.directory / name for name in ("data", "work", "tmp"))
        for shared in self.work, self.tmp:
            shared.mkdir()
            shared.chmod(0o1777)
        self.socket = str(self.directory / "agent.sock")
        self.server_socket = str(self.directory / "server.sock")
        self.server = StandIn()
        self.listeners = [Listener(socket.AF_UNIX, self.server_socket, self.server)]
        self.token = wire.JoinToken(f"unix:{self.server_socket}", "", "secret")
        self.user = pwd.getpwuid(os.geteuid()).pw_name
        self.processes = []
        self.agent = None
        self._numbers = itertools.count(1)

    def listen_with_tls(self, context):
        listener = Listener(socket.AF_INET, ("127.0.0.1", 0), self.server)
        listener.socket = context.wrap_socket(listener.socket, server_side=True)
        self.listeners.append(listener)
        return f"https://127.0.0.1:{listener.server_address[1]}"

    def spawn(self, *options, join=True, under=(), **keywords):
        options = (*(["--join", self.token.text()] if join else []), *options)
        command = [*under, AGENT, "--data", self.data, "--hostname", "node", *options]
        env = {**os.environ, "GRIDWEB_SOCKET": self.socket, "AGENT_ONLY": "yes"}
        self.processes.append(subprocess.Popen(command, env=env, text=True, **keywords))
        return self.processes[-1]

    def start(self, *options, **keywords):
        before = len(self.server.reports)
        self.agent = self.spawn(*options, **keywords)
        return eventually(lambda: [report for report in self.server.reports[before:] if report.holding is not None])[0]

    def refusal(self, *options, **keywords):
        process = self.spawn(*options, stderr=subprocess.PIPE, **keywords)
        said = process.communicate(timeout=PATIENCE)[1]
        assert process.returncode == 1
        return said

    def stop(self, number=signal.SIGTERM):
        self.agent.send_signal(number)
        return self.agent.wait(PATIENCE)

    def launch(self, script=None, **fields):
        defaults = {"owner": self.user, "name": "job", "queue": "all.q", "merge": True}
        return wire.Launch(script=script, **{"workdir": str(self.work), "tmpdir": str(self.tmp), **defaults, **fields})

    def order(self, run, wanted="run", launch=None, **fields):
        with self.server.changed:
            order = wire.Order(run, next(self._numbers), wanted, **fields)
            self.server.change(orders=[*self.server.orders, (order, launch)])
        return order.serial

    def submit(self, script=None, task=1, wanted="run", **fields):
        run = wire.RunKey(next(self._numbers), task, 1)
        self.order(run, wanted, self.launch(script, **fields))
        return run

    def report(self, run, holds):
        return eventually(lambda: (report := self.server.runs.get(run)) and holds(report) and report)

    def started(self, run):
        return self.report(run, lambda report: report.start).start

    def ended(self, run):
        return self.report(run, lambda report: report.end).end

    def output(self, run):
        return os.fsdecode(Path(self.started(run).stdout).read_bytes())

    def printed(self, run, text):
        return eventually(lambda: text in (output := self.output(run)) and output)

    def run(self, script=None, **fields):
        """The output of a job that succeeds."""
        run = self.submit(script, **fields)
        end = self.ended(run)
        assert (end.exit_status, end.reason) == (0, "")
        return self.output(run)

    def read(self, path, user=None, offset=0, length=100):
        request = wire.FileRequest(str(next(self._numbers)), user or self.user, str(path), offset, length)
        self.server.change(file_requests=[request])
        return eventually(lambda: self.server.files.get(request.id))

    def program(self, name, text):
        path = self.directory / name
        path.write_text(f"#!/bin/sh\n{text}\n")
        path.chmod(0o755)
        return str(path)

    @staticmethod
    def state(pid):
        """A process's state letter, or None once it is dead."""
        with suppress(OSError):
            letter = Path(f"/proc/{int(pid)}/stat").read_text().rpartition(")")[2].split()[0]
            return None if letter == "Z" else letter
        return None

    def close(self):
        for process in self.processes:
            process.terminate()
            process.communicate(timeout=PATIENCE)
        for listener in self.listeners:
            listener.shutdown()
            listener.server_close()
        log = self.data / "agent.log"
        text = log.read_text() if log.exists() else ""
        shutil.rmtree(self.directory, ignore_errors=True)
        assert "Traceback" not in text, text


@pytest.fixture
def host():
    """A host whose agent has not been started."""
    made = Host()
    yield made
    made.close()


@pytest.fixture(scope="module")
def node():
    """A running agent that tests share."""
    made = Host()
    made.start()
    yield made
    made.close()
