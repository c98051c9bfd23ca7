"""The agent's side of its shepherds: making them, finding them again, and keeping idle ones for the next job."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Collection
from contextlib import suppress

from gridweb_agent.shepherd.messages import (
    ERRAND,
    Assign,
    Errand,
    Instruction,
    Lines,
    Renew,
    Retire,
    Site,
    Status,
    Want,
    line,
)
from gridweb_agent.shepherd.spool import remove_spool
from gridweb_agent.wire import Feed, Launch, RunKey, decode, encode

IDLE_SECONDS = 30
WARM_SHEPHERDS = 2
ZYGOTE = "import sys; sys.path[:] = sys.argv[2:]; from gridweb_agent.shepherd.zygote import main; main()"


class Zygote:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._start()

    def _start(self) -> None:
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        command = [sys.executable, "-S", "-P", "-X", "utf8", "-c", ZYGOTE, encode(self._site).decode()]
        env = {name: os.environ[name] for name in ("LD_LIBRARY_PATH", "PYTHONHOME") if name in os.environ}
        with theirs:
            self._process = subprocess.Popen(
                command + [os.path.abspath(path) for path in sys.path],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                cwd="/",
                env=env,
                start_new_session=True,
            )

    def fork(self, request: bytes, served: socket.socket) -> None:
        if self._process.poll() is not None:
            self._socket.close()
            self._start()
        socket.send_fds(self._socket, [request], [served.fileno()])

    async def run(self, errand: Errand) -> bytes:
        """The errand's answer; empty if it died without one."""
        ours, theirs = socket.socketpair()
        with ours, theirs:
            self.fork(ERRAND, theirs)
            theirs.close()
            reader, writer = await asyncio.open_unix_connection(sock=ours)
            try:
                writer.write(line(errand))
                return await reader.read()
            finally:
                writer.close()


class Shepherd:
    """The connection to one shepherd. `hear` is called with each status, and with None when it has gone."""

    def __init__(self, name: str, connection: socket.socket, hear: "Hear", adopted: bool) -> None:
        self.name = name
        self.adopted = adopted
        self.run: RunKey | None = None
        self.status: Status | None = None
        self.idle_since = 0.0
        self._connection, self._hear = connection, hear
        self._launch: Launch | None = None
        self._lines = Lines()
        self._unsent = bytearray()
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(connection, self._receive)

    def assign(self, assignment: Assign) -> None:
        self.run, launch = assignment.run, assignment.launch
        if launch == self._launch:
            assignment.launch = None
        self.send(assignment)
        self._launch = launch

    def send(self, instruction: Assign | Want | Renew | Retire | Feed) -> None:
        waiting = bool(self._unsent)
        self._unsent += line(Instruction(instruction))
        if not waiting and not self._flush():
            self._loop.add_writer(self._connection, self._send_rest)

    def kill(self) -> None:
        if self.status:
            with suppress(ProcessLookupError):
                os.kill(self.status.pid, signal.SIGKILL)

    def close(self) -> None:
        self._loop.remove_reader(self._connection)
        self._loop.remove_writer(self._connection)
        self._connection.close()

    def _flush(self) -> bool:
        try:
            del self._unsent[: self._connection.send(self._unsent)]
        except BlockingIOError:
            pass
        except OSError:  # the next read finds that it has gone
            self._unsent.clear()
        return not self._unsent

    def _send_rest(self) -> None:
        if self._flush():
            self._loop.remove_writer(self._connection)

    def _receive(self) -> None:
        try:
            data = self._connection.recv(65536)
        except OSError:
            data = b""
        if not data:
            self._hear(self, None)
        elif lines := self._lines.feed(data):
            self.status = decode(lines[-1], Status)  # each status holds all that the earlier ones said
            self._hear(self, self.status)


Hear = Callable[[Shepherd, Status | None], None]


class Pool:
    def __init__(self, site: Site, instance: str, hear: Hear) -> None:
        self.zygote = Zygote(site)
        self.shepherds: dict[str, Shepherd] = {}
        self._site, self._hear = site, hear
        self._mark = instance[:6]
        self._idle: list[Shepherd] = []  # the longest idle first
        self._directory = os.open(site.shepherds, os.O_PATH)
        self._loop = asyncio.get_running_loop()

    def take(self) -> Shepherd:
        return self._idle.pop() if self._idle else self._make()

    def give_back(self, shepherd: Shepherd) -> None:
        shepherd.run = None
        shepherd.idle_since = self._loop.time()
        self._idle.append(shepherd)

    def warm(self) -> None:
        while len(self._idle) < WARM_SHEPHERDS:
            self.give_back(self._make())

    def surplus(self) -> list[Shepherd]:
        since = self._loop.time() - IDLE_SECONDS
        return [shepherd for shepherd in self._idle[:-WARM_SHEPHERDS] if shepherd.idle_since < since]

    def idle(self) -> list[Shepherd]:
        return list(self._idle)

    def adopt(self, name: str) -> Shepherd | None:
        """Only the shepherd itself holds its socket, so neither a reused pid nor a reboot can pass for it."""
        try:
            return self._connect(name, adopted=True)
        except (ConnectionRefusedError, FileNotFoundError):
            return None

    def is_own(self, name: str) -> bool:
        """False after a reboot, and in a copy of another agent's data directory."""
        return name.startswith(self._mark)

    def farewell(self, name: str) -> Status | None:
        try:
            with open(self._site.farewell_path(name), "rb") as file:
                return decode(file.read(), Status)
        except FileNotFoundError:
            return None

    def retire(self, shepherd: Shepherd) -> None:
        """Its last result must be in the journal, as it leaves no farewell."""
        shepherd.send(Retire())
        self.drop(shepherd)
        self.remove_files(shepherd.name)

    def drop(self, shepherd: Shepherd) -> None:
        shepherd.close()
        del self.shepherds[shepherd.name]
        if shepherd in self._idle:
            self._idle.remove(shepherd)

    def remove_files(self, name: str) -> None:
        for path in self._site.socket_path(name), self._site.farewell_path(name):
            with suppress(FileNotFoundError):
                os.unlink(path)
        remove_spool(self._site.spool_directory(name))

    def remove_files_except(self, names: Collection[str]) -> None:
        entries = os.listdir(self._site.shepherds) + os.listdir(self._site.spool_directory())
        for name in {entry.partition(".")[0] for entry in entries}.difference(names):
            self.remove_files(name)

    def _make(self) -> Shepherd:
        # The socket listens before the fork, so a job can be sent at once.
        name = self._mark + os.urandom(7).hex()
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(self._address(name))
            listener.listen()
            shepherd = self._connect(name, adopted=False)
            self.zygote.fork(name.encode(), listener)
        return shepherd

    def _connect(self, name: str, adopted: bool) -> Shepherd:
        connection = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
        try:
            connection.connect(self._address(name))
        except OSError:
            connection.close()
            raise
        shepherd = self.shepherds[name] = Shepherd(name, connection, self._hear, adopted)
        return shepherd

    def _address(self, name: str) -> str:
        """A socket's address must be short, however deep the data directory is."""
        return f"/proc/self/fd/{self._directory}/{os.path.basename(self._site.socket_path(name))}"
