"""daphne, on sockets that are already open. It also learns who calls on the local one, and bounds what it holds."""

import asyncio
import logging
import socket
import struct
from collections.abc import Callable
from typing import Any

from daphne.http_protocol import HTTPFactory, WebRequest
from daphne.server import Server
from django.conf import settings
from twisted.internet import reactor
from twisted.logger import globalLogPublisher

from gridweb.api.base import problem
from gridweb.server import idling, sending
from gridweb.server.bridge import LANES
from gridweb.services.identity import PEER_UID

PEER = struct.Struct("iII")  # pid, uid, gid

log = logging.getLogger(__name__)


def log_failure(event: dict[str, Any]) -> None:
    """daphne discards all that Twisted logs, exceptions too."""
    if failure := event.get("log_failure"):
        log.error("the web server failed", exc_info=(failure.type, failure.value, failure.getTracebackObject()))


class BoundedRequest(WebRequest):  # type: ignore[misc]
    """Refuses a large body as it announces itself or arrives. daphne would first take in all of it."""

    _received = 0
    _refused = False

    def gotLength(self, length: int | None) -> None:  # noqa: N802
        super().gotLength(length)
        self._parsePOSTFormSubmission = False  # Django does that, and only where there is a form
        self._check(length or 0)

    def handleContentChunk(self, data: bytes) -> None:  # noqa: N802
        self._received += len(data)
        self._check(self._received)
        if not self._refused:
            super().handleContentChunk(data)

    def process(self) -> Any:
        return None if self._refused else super().process()

    def finish(self) -> None:
        transport = self.transport
        super().finish()
        sending.flush(transport)

    def _check(self, size: int) -> None:
        most = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        if size > most and not self._refused:
            self._refused = True
            _refuse(self.channel, 413, f"a request may hold at most {most >> 20} MiB")


def _refuse(channel: Any, status: int, message: str) -> None:
    body = problem(status, "too_large", message).content
    head = f"HTTP/1.1 {status} Too Large\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    channel.transport.write(f"{head}\r\nConnection: close\r\n\r\n".encode() + body)
    channel.loseConnection()


class BoundedFactory(HTTPFactory):  # type: ignore[misc]
    def buildProtocol(self, address: Any) -> Any:  # noqa: N802
        channel = super().buildProtocol(address)
        channel.requestFactory = BoundedRequest
        channel.callLater = idling.Timer
        reader = channel._channel  # it would hang up without a word
        reader.lineLengthExceeded = lambda _: _refuse(reader, 414, "a URL or a header may hold at most 16 KiB")
        return channel

    def log(self, request: Any) -> None:
        """Twisted would format a line for each request, which daphne then discards."""

    def acceptableProtocols(self) -> list[bytes]:  # noqa: N802
        return [b"http/1.1"]


class WebServer(Server):  # type: ignore[misc]
    connections: dict[Any, dict[str, Any]]
    endpoints: list[str]

    def __init__(
        self, application: Any, local: socket.socket, network: socket.socket, tls: Any, ready: Callable[[], None]
    ) -> None:
        super().__init__(
            application, ["unused"], request_buffer_size=2**20, server_name="", ready_callable=self._listen
        )
        self.endpoints = []
        self._local, self._network, self._tls, self._ready = local, network, tls, ready

    def run(self) -> None:
        super().run()
        LANES["verifiers"].stop()  # a verifier that hangs is killed only by the thread that waits for it

    def _listen(self) -> None:
        globalLogPublisher.addObserver(log_failure)  # type: ignore[arg-type]
        plain: Any = BoundedFactory(self)
        secure = sending.with_tls(self._tls, plain) if self._tls else plain
        for listener, factory in (self._local, plain), (self._network, secure):
            listener.setblocking(False)
            sending.make_prompt(reactor.adoptStreamPort(listener.fileno(), listener.family, factory))
            listener.close()
        reactor.callWhenRunning(self._ready)

    def create_application(self, protocol: Any, scope: dict[str, Any]) -> Any:
        if scope["type"] == "http" and not scope["client"]:
            connection = protocol.transport.getHandle()
            if connection.family == socket.AF_UNIX:
                peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, PEER.size)
                _, scope[PEER_UID], _ = PEER.unpack(peer)
        return super().create_application(protocol, scope)

    async def handle_reply(self, protocol: Any, message: dict[str, Any]) -> None:
        await super().handle_reply(protocol, message)
        if isinstance(protocol, BoundedRequest) and protocol.finished:  # daphne would keep all of it for a second
            self.connections.pop(protocol, None)
        # A download goes no faster than its client reads.
        while message.get("more_body") and protocol.channel and protocol.channel._waitingForTransport:
            await asyncio.sleep(0.01)

    def timeout_checker(self) -> None:
        super().timeout_checker()
        idling.sweep()

    def kill_all_applications(self) -> Any:
        self.connections = {key: entry for key, entry in self.connections.items() if "application_instance" in entry}
        return super().kill_all_applications()

    def protocol_disconnected(self, protocol: Any) -> None:
        if protocol in self.connections:
            super().protocol_disconnected(protocol)
