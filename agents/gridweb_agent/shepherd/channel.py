"""A shepherd's line to whichever agent is running, and its one place to wait."""

import os
import select
import signal
import socket

from gridweb_agent.shepherd.lease import Lease
from gridweb_agent.shepherd.messages import Assign, Instruction, Lines, Renew, Retire, Status, Want, line
from gridweb_agent.shepherd.pump import Pump
from gridweb_agent.wire import Feed, Wanted, decode

LONGEST_WAIT = 3600
LEASE_SECONDS = 1  # between looks at a lease, since a wait does not count the time for which the host slept


class Channel:
    def __init__(self, listener: socket.socket) -> None:
        self.status = Status(os.getpid())
        self.wanted: Wanted = "run"
        self.nice: int | None = None
        self.runs_again = False
        self.assignment: Assign | None = None
        self.retired = False
        self.lease: Lease | None = None
        self.cut_off = False  # the lease has run out, which counts as an order to kill
        self.pump: Pump | None = None
        self._listener = listener
        self._agent: socket.socket | None = None
        self._lines = Lines()
        self._unsent = b""
        self._poll = select.poll()
        self._child_ended, writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._poll.register(self._child_ended, select.POLLIN)
        self._poll.register(listener, select.POLLIN)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        self._accept()

    @property
    def connected(self) -> bool:
        return self._agent is not None

    def tell(self) -> None:
        """Send the status, without ever waiting: limits must hold while the agent is stopped."""
        if self._agent:
            self._unsent += line(self.status)
            self._flush(self._agent)

    def tell_unless_behind(self) -> None:
        if not self._unsent:
            self.tell()

    def wait(self, seconds: float = LONGEST_WAIT) -> None:
        """Return when a child has ended, the agent has spoken, come or gone, a stream has moved, or the time is up."""
        if self.lease:
            seconds = min(seconds, self.lease.left(), LEASE_SECONDS)
        streams = self.pump.awaited() if self.pump else {}
        for descriptor, events in streams.items():
            self._poll.register(descriptor, events)
        for descriptor, _ in self._poll.poll(1000 * min(max(seconds, 0), LONGEST_WAIT)):
            if descriptor == self._child_ended:
                os.read(descriptor, 4096)
            elif descriptor in streams:
                pass
            elif self._agent:
                self._receive(self._agent)
            else:
                self._accept()
        for descriptor in streams:
            self._poll.unregister(descriptor)
        if self.pump and self.pump.move():
            self.status.output = self.pump.output
            self.tell()
        if self.lease and self.lease.left() <= 0:
            self.lease, self.cut_off, self.wanted = None, True, "kill"

    def _accept(self) -> None:
        # One agent at a time: all that a dead one sent is read before its successor is greeted.
        self._agent = self._listener.accept()[0]
        self._agent.setblocking(False)
        self._poll.unregister(self._listener)
        self._poll.register(self._agent, select.POLLIN)
        self._lines, self._unsent = Lines(), b""
        self.tell()

    def _flush(self, agent: socket.socket) -> None:
        try:
            self._unsent = self._unsent[agent.send(self._unsent) :]
        except BlockingIOError:
            pass
        except OSError:  # the next read finds that the agent has gone
            self._unsent = b""
        self._poll.modify(agent, select.POLLIN | (select.POLLOUT if self._unsent else 0))

    def _receive(self, agent: socket.socket) -> None:
        if self._unsent:
            self._flush(agent)
        try:
            data = agent.recv(65536)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            self._poll.unregister(agent)
            self._poll.register(self._listener, select.POLLIN)
            agent.close()
            self._agent = None
        for text in self._lines.feed(data):
            self._obey(decode(text, Instruction).do)

    def _obey(self, instruction: Assign | Want | Renew | Retire | Feed) -> None:
        if isinstance(instruction, Feed):
            if self.pump and instruction.run == self.status.run:
                self.pump.feed(instruction.input)
            return
        if isinstance(instruction, Retire):
            self.retired = True
            return
        if isinstance(instruction, Renew):
            if self.lease:
                self.lease.renew(instruction.at, instruction.lease_ends)
            return
        if isinstance(instruction, Assign):
            self.assignment, self.cut_off = instruction, False
            self.lease = None if instruction.lease_ends is None else Lease(instruction.lease_ends)
        elif self.wanted == "kill":
            return
        self.wanted = instruction.wanted
        want = instruction if isinstance(instruction, Want) else Want(instruction.wanted)
        self.nice, self.runs_again = want.nice, want.runs_again
