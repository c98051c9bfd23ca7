"""Joins qrsh's standard streams to a process on another host. `gridweb_agent.wire` describes Input and Output.

Every request carries the whole state of the input, so a server that comes back needs nothing else. The main thread
waits for output; a second one posts input, changes of size and signs of life.
"""

import _thread
import os
import select
from binascii import a2b_base64, b2a_base64

from gridweb_client import fastjson
from gridweb_client.connection import Connection, Failure

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

ENDPOINT = "gridweb/stream"
PIECE_BYTES = 2**17
SIGN_OF_LIFE_SECONDS = 20
SIGKILL = 9


def attach(connection: Connection, terms: "dict[str, Any]") -> "tuple[int, str]":
    """Gives the exit status, and what the server has to say about it."""
    guard = _leave_guard(terms["stream"])
    attachment = Attachment(terms["stream"], terms["stdin"])
    if terms["terminal"] and terms["stdin"] and os.isatty(0):
        from gridweb_client.terminal import Terminal

        with Terminal(attachment.resize) as terminal:
            ending = attachment.follow(connection, terminal.make_raw)
    else:
        if terms["terminal"]:
            attachment.resize(24, 80)
        ending = attachment.follow(connection, None)
    os.kill(guard, SIGKILL)
    os.waitpid(guard, 0)
    return ending


def _leave_guard(stream: list[int]) -> int:
    """A child that hangs up when this process dies, by whatever signal."""
    reader, _ = os.pipe()
    if pid := os.fork():
        os.close(reader)
        return pid
    try:
        os.setsid()
        os.dup2(reader, 0)
        for name in os.listdir("/proc/self/fd"):
            if int(name):
                os.closerange(int(name), int(name) + 1)
        os.read(0, 1)
        Connection().call(ENDPOINT, fastjson.dumps({"stream": stream, "hang_up": True}))
    finally:
        os._exit(0)


class Attachment:
    def __init__(self, stream: list[int], reads: bool) -> None:
        self._stream = stream
        self._lock = _thread.allocate_lock()
        self._input: dict[str, Any] = {"turn": int(not reads), "offset": 0, "taken": 0, "closed": not reads}
        self._unacknowledged = 0  # bytes of input
        self._nudged, self._nudge = os.pipe2(os.O_NONBLOCK)
        self._resized: list[int] | None = None

    def resize(self, rows: int, columns: int) -> None:
        """Takes no lock, so a signal handler may call it."""
        self._resized = [rows, columns]
        os.write(self._nudge, b".")

    def follow(self, connection: Connection, on_start: "Any") -> "tuple[int, str]":
        # Input that was posted while a job had no run is dropped, and goes again with the request after its start.
        started = bool(self._stream[3]) and not on_start
        explain = os.isatty(2)

        def poll() -> str:
            return self._request(wait=True, started=started, explain=explain)

        _thread.start_new_thread(self._send, ())
        while True:
            answer = connection.call(ENDPOINT, poll, for_ever=True)
            if "output" in answer:
                if answer["output"].get("turn", 0) > self._input["turn"]:
                    return 1, "\nThis terminal has been opened in a browser, and goes on there."
                if on_start and not started:
                    on_start()
                started = True
                self._take(answer["output"])
            elif "status" in answer:
                return answer["status"], answer.get("message", "")

    def _request(self, **more: bool) -> str:
        with self._lock:
            return fastjson.dumps({"stream": self._stream, "input": self._input, **more})

    def _change(self, **fields: object) -> None:
        with self._lock:
            self._input.update(fields, turn=self._input["turn"] + 1)

    def _take(self, output: "dict[str, Any]") -> None:
        if self._unacknowledged and output.get("taken", 0) >= self._input["offset"] + self._unacknowledged:
            self._change(offset=output["taken"], data="")
            self._unacknowledged = 0
            os.write(self._nudge, b".")
        pieces = [a2b_base64(output.get(name, "")) for name in ("stdout", "stderr")]
        if any(pieces) and output.get("offset", 0) == self._input["taken"]:
            for descriptor, piece in enumerate(pieces, 1):
                _write(descriptor, piece)
            self._change(taken=self._input["taken"] + sum(map(len, pieces)))

    def _send(self) -> None:
        connection = Connection()
        while True:
            reading = not (self._unacknowledged or self._input["closed"])
            ready = select.select([self._nudged, *[0] * reading], [], [], SIGN_OF_LIFE_SECONDS)[0]
            turn = self._input["turn"]
            if self._nudged in ready:
                os.read(self._nudged, 4096)
                if self._resized != self._input.get("size"):
                    self._change(size=self._resized)
            if 0 in ready:
                self._read()
            if not ready or turn != self._input["turn"]:
                try:
                    connection.call(ENDPOINT, self._request, for_ever=True)
                except Failure:  # the main thread meets it too, and tells the user
                    return

    def _read(self) -> None:
        try:
            data = os.read(0, PIECE_BYTES)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        self._unacknowledged = len(data)
        self._change(data=b2a_base64(data, newline=False).decode(), closed=not data)


def _write(descriptor: int, data: bytes) -> None:
    while data:
        try:
            data = data[os.write(descriptor, data) :]
        except BlockingIOError:  # a launcher may share a pipe that it has made non-blocking
            select.select([], [descriptor], [])
        except BrokenPipeError:
            raise
        except OSError as error:
            raise Failure(f"cannot write the job's output: {error.strerror}") from None
