"""Requests to the server, over connections that are kept alive."""

import asyncio
import socket
import ssl
from collections.abc import Mapping
from urllib.parse import urlsplit

from gridweb_agent import http11
from gridweb_agent.errors import Unreachable

UNIX = "unix:"
CONNECT_SECONDS = 3
REPLY_SECONDS = 60
MOST_IDLE = 8
# A server that vanished is noticed within seconds, however long a reply may rightly take.
TCP_OPTIONS = {socket.TCP_KEEPIDLE: 5, socket.TCP_KEEPINTVL: 2, socket.TCP_USER_TIMEOUT: 10_000}

Connection = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Endpoint:
    def __init__(self, url: str, tls: ssl.SSLContext | None) -> None:
        self.url = url
        self._tls = tls
        self._parts = urlsplit(url)
        self._idle: list[Connection] = []
        self._waits: set[asyncio.Timeout] = set()

    def close(self) -> None:
        """The requests that are under way fail at once."""
        for wait in self._waits:
            if not wait.expired():
                wait.reschedule(0)
        while self._idle:
            self._idle.pop()[1].transport.abort()

    async def request(
        self, method: str, path: str, body: bytes, headers: Mapping[str, str], seconds: float = REPLY_SECONDS
    ) -> http11.Reply:
        headers = {"Host": self._parts.netloc or "localhost", "Content-Type": http11.JSON, **headers}
        writer = None
        try:
            async with asyncio.timeout(seconds) as wait:
                self._waits.add(wait)
                reader, writer = self._reuse() or await self._connect()
                writer.write(http11.message(f"{method} {path} HTTP/1.1", headers, body))
                head, reply = await http11.read_reply(reader)
            if not head.closes() and len(self._idle) < MOST_IDLE:
                self._idle.append((reader, writer))
                writer = None
        except http11.BROKEN as error:
            reason = "it closed the connection" if isinstance(error, EOFError) else str(error) or "it does not answer"
            raise Unreachable(f"cannot reach the server at {self.url}: {reason}") from error
        finally:
            self._waits.discard(wait)
            if writer:
                writer.transport.abort()
        return reply

    def _reuse(self) -> Connection | None:
        while self._idle:
            reader, writer = self._idle.pop()
            if not (reader.at_eof() or writer.is_closing()):
                return reader, writer
            writer.transport.abort()
        return None

    async def _connect(self) -> Connection:
        async with asyncio.timeout(CONNECT_SECONDS):
            if self.url.startswith(UNIX):
                return await asyncio.open_unix_connection(self.url.removeprefix(UNIX))
            reader, writer = await asyncio.open_connection(self._parts.hostname, self._parts.port or 443)
        try:
            connection = writer.get_extra_info("socket")
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for option, value in TCP_OPTIONS.items():
                connection.setsockopt(socket.IPPROTO_TCP, option, value)
            assert self._tls
            await writer.start_tls(self._tls, server_hostname=self._parts.hostname)
        except BaseException:
            writer.transport.abort()
            raise
        return reader, writer
