"""A command's way to the server: the local socket, or GRIDWEB_URL with GRIDWEB_TOKEN."""

import _socket
import time

from gridweb_client import fastjson, places

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from gridweb_client.transport import Transport

RETRY_SECONDS = 8  # enough to ride out a restart
ANSWER_SECONDS = 120
PAUSE_SECONDS = 0.1
AWAY = 502, 503, 504


class Failure(Exception):
    """Its text is for the user."""


class Connection:
    def __init__(self) -> None:
        self._url = places.variable("GRIDWEB_URL").rstrip("/")
        self._socket: _socket.socket | None = None
        self._transport: Transport | None = None

    def call(self, command: str, body: "str | Callable[[], str]", for_ever: bool = False) -> "Any":
        """A function is asked for the body anew at each try."""
        path, deadline = f"/api/v1/commands/{command}", None
        while True:
            try:
                text = body if isinstance(body, str) else body()
                status, answer = (self._post_remotely if self._url else self._post_locally)(path, text.encode())
                if status not in AWAY:
                    return _content(status, answer)
                trouble = "it does not answer this host, or has lost its database"
            except OSError as error:
                trouble = error.strerror or str(error)
                if isinstance(error, TimeoutError) and "," not in self._url:  # it has had its time
                    deadline = time.monotonic()
                self._socket = None
            deadline = deadline or time.monotonic() + RETRY_SECONDS
            if time.monotonic() > deadline and not for_ever:
                raise Failure(f"cannot reach the Gridweb server{f' at {self._url}' * bool(self._url)}: {trouble}")
            time.sleep(PAUSE_SECONDS if time.monotonic() < deadline else 1)

    def _post_locally(self, path: str, body: bytes) -> tuple[int, bytearray]:
        connection = self._socket = self._socket or connect_locally()
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
        connection.sendall(head.encode() + body)
        received = bytearray()
        while b"\r\n\r\n" not in received:
            received += _receive(connection)
        head = received[: received.index(b"\r\n\r\n")].decode("latin-1").lower()
        del received[: len(head) + 4]
        length = int(head.partition("\r\ncontent-length:")[2].partition("\r\n")[0] or 0)
        while len(received) < length:
            received += _receive(connection)
        return int(head.split()[1]), received

    def _post_remotely(self, path: str, body: bytes) -> tuple[int, bytes]:
        from gridweb_client.transport import Transport

        self._transport = self._transport or Transport(self._url)
        answer = self._transport.send("POST", path, body, {}, ANSWER_SECONDS)
        return answer.status, answer.body


def connect_locally() -> _socket.socket:
    for path in places.candidates():
        connection = _socket.socket(_socket.AF_UNIX)
        if connection.connect_ex(path) == 0:
            connection.settimeout(ANSWER_SECONDS)
            return connection
        connection.close()
    raise OSError(f"nothing listens on {' or '.join(places.candidates())}")


def _receive(connection: _socket.socket) -> bytes:
    if data := connection.recv(2**18):
        return data
    raise OSError("it closed the connection")


def _content(status: int, answer: bytes | bytearray) -> "Any":
    """One line of JSON. What follows that is a command's standard output."""
    end = answer.find(b"\n") + 1 or len(answer)
    try:
        content = fastjson.loads(answer[:end].decode())
        if status < 400:
            return content | {"stdout": memoryview(answer)[end:]} if end < len(answer) else content
        raise Failure(content["error"]["message"])
    except (ValueError, LookupError, TypeError):
        raise Failure(f"the answer, with HTTP status {status}, is not a Gridweb server's") from None
