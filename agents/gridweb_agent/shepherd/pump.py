"""The pipes or the terminal of a process that a qrsh is attached to.

One piece is under way in each direction. The next is read once qrsh has acknowledged the last, so the kernel's
buffers hold the rest, and a process whose output nobody takes waits and loses nothing.
"""

import fcntl
import os
import select
import struct
import termios
from contextlib import suppress

from gridweb_agent.wire import PIECE_BYTES, Input, Output

END_OF_FILE = b"\x04"


class Pump:
    """Make it with the owner's rights, so that the process can open /dev/stdout and /dev/tty."""

    def __init__(self, terminal: bool) -> None:
        self.output = Output()
        self._terminal = terminal
        self._input = Input()
        self._end_is_told = False
        self._sink: int | None
        if terminal:
            self._sink, theirs = os.openpty()
            self._sources = {"stdout": os.dup(self._sink)}
            self.stdio = theirs, theirs, theirs
        else:
            (stdin, self._sink), (out, stdout), (err, stderr) = os.pipe(), os.pipe(), os.pipe()
            self._sources = {"stdout": out, "stderr": err}
            self.stdio = stdin, stdout, stderr
        self._theirs = set(self.stdio)
        for descriptor in self._sink, *self._sources.values():
            os.set_blocking(descriptor, False)

    def hand_over(self) -> None:
        """The process has its own copies now."""
        while self._theirs:
            os.close(self._theirs.pop())

    def close(self) -> None:
        self.hand_over()
        self._close_sink()
        while self._sources:
            os.close(self._sources.popitem()[1])

    def feed(self, given: Input) -> None:
        if given.turn <= self._input.turn:
            return
        if self._terminal and self._sink is not None and given.size != self._input.size:
            fcntl.ioctl(self._sink, termios.TIOCSWINSZ, struct.pack("4H", *given.size, 0, 0))
        self._input, self._end_is_told = given, False

    def awaited(self) -> dict[int, int]:
        """The descriptors that `move` waits for, with their events."""
        events = {} if self.output.pending else dict.fromkeys(self._sources.values(), select.POLLIN)
        if self._sink is not None and self._input.end > self.output.taken and not self._is_deserted():
            events[self._sink] = select.POLLOUT
        return events

    def move(self) -> bool:
        """Do all that needs no waiting. Says whether `output` has changed."""
        before = self.output
        if self._input.taken < before.end:
            offset, pieces = before.offset, [before.stdout, before.stderr]
        else:
            offset, pieces = before.end, [self._read("stdout"), self._read("stderr")]
        self.output = Output(offset, pieces[0], pieces[1], self._write(before.taken), self._input.turn)
        return self.output != before

    def _read(self, name: str) -> bytes:
        piece = b""
        while name in self._sources and len(piece) < PIECE_BYTES:
            try:
                more = os.read(self._sources[name], PIECE_BYTES - len(piece))
            except BlockingIOError:
                break
            except OSError:  # how a terminal ends
                more = b""
            if not more:
                os.close(self._sources.pop(name))
            piece += more
        return piece

    def _write(self, taken: int) -> int:
        """Gives the new count of bytes taken. What the process will never read is not asked for again."""
        given = self._input
        if self._is_deserted():
            return taken
        if self._sink is not None and given.offset <= taken < given.end:
            try:
                taken += os.write(self._sink, given.data[taken - given.offset :])
            except BlockingIOError:
                pass
            except OSError:
                self._close_sink()
        if given.closed and taken == given.end and not self._end_is_told:
            self._end_is_told = True
            self._tell_end()
        return taken

    def _is_deserted(self) -> bool:
        """Such a terminal stays open, since closing it would send SIGHUP."""
        return self._terminal and not self._sources

    def _tell_end(self) -> None:
        # A terminal hears it at every turn, since a shell that sets up its line editor discards the first.
        if not self._terminal:
            self._close_sink()
        elif self._sink is not None:
            with suppress(OSError):
                os.write(self._sink, END_OF_FILE)

    def _close_sink(self) -> None:
        if self._sink is not None:
            os.close(self._sink)
            self._sink = None
