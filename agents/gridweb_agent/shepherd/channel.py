"""A shepherd's line to whichever agent is running, and its one place to wait."""

import os
import select
import signal
import socket

from gridweb_agent.shepherd.messages import Assign, Instruction, Lines, Retire, Status, Want, line
from gridweb_agent.shepherd.pump import Pump
from gridweb_agent.wire import Feed, Wanted, decode

LONGEST_WAIT = 3600


class Channel:
    def __init__(self, listener: socket.socket) -> None:
        self.status = Status(os.getpid())
        self.wanted: Wanted = "run"
        self.assignment: Assign | None = None
        self.retired = False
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

    def _obey(self, instruction: Assign | Want | Retire | Feed) -> None:
        if isinstance(instruction, Feed):
            if self.pump and instruction.run == self.status.run:
                self.pump.feed(instruction.input)
            return
        if isinstance(instruction, Retire):
            self.retired = True
            return
        if isinstance(instruction, Assign):
            self.assignment = instruction
        elif self.wanted == "kill":
            return
        self.wanted = instruction.wanted
