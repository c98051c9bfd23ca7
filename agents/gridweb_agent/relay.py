"""The local socket through which commands and scripts reach the server. The kernel says who calls; the host vouches."""

import asyncio
import os
import re
import socket
import stat
import struct
import time
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from urllib.parse import unquote

from gridweb_agent import http11
from gridweb_agent.accounts import account_of
from gridweb_agent.connection import REPLY_SECONDS, UNIX, Endpoint
from gridweb_agent.errors import Fatal, Unreachable
from gridweb_agent.server import Server
from gridweb_agent.shepherd.failure import cause
from gridweb_agent.wire import AUTHORITY_PATH, VOUCH_HEADER, encode

LARGEST_BODY = 32 * 2**20
REQUEST_SECONDS = 300  # a command may have its user in an editor between two requests
DISCARD_SECONDS = 5
ACCOUNT_SECONDS = 10
LONGEST_POLL_SECONDS = 3600
METHODS = "GET", "POST", "PUT", "PATCH", "DELETE"
TARGET = re.compile(r"/api/v1/[!-~]*")
AGENTS_OWN = re.compile(r"/api/v1/+agent\b|.*/\.\.?(/|$)", re.DOTALL)  # or anything that a proxy could turn into it
NOT_RELAYED = http11.error_reply(404, "not_found", "an agent relays only the users' REST API, under /api/v1/")
PEER = struct.Struct("iII")  # pid, uid, gid


class Relay:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._vouchers: dict[int, tuple[float, str]] = {}

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        peer = writer.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, PEER.size)
        with suppress(*http11.BROKEN, asyncio.CancelledError):
            while await self._answer(reader, writer, PEER.unpack(peer)[1]):
                await writer.drain()
        writer.close()

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, uid: int) -> bool:
        """Serve one request. Says whether another may follow."""
        async with asyncio.timeout(REQUEST_SECONDS):
            head = await http11.read_head(reader)
            refusal = _refusal(head)
            body = b"" if refusal else await reader.readexactly(int(head.headers.get("content-length", 0)))
        reply = refusal or await _while_heard(reader, self._forward(head, body, uid))
        stays = not (refusal or head.closes())
        headers = {"Content-Type": reply.content_type, "Connection": "keep-alive" if stays else "close"}
        headers.update(reply.extra)
        writer.write(http11.message(f"HTTP/1.1 {reply.status} {HTTPStatus(reply.status).phrase}", headers, reply.body))
        if refusal:  # a caller that is still sending would meet a broken pipe instead of the answer
            async with asyncio.timeout(DISCARD_SECONDS):
                while await reader.read(2**16):
                    pass
        return stays

    async def _forward(self, head: http11.Head, body: bytes, uid: int) -> http11.Reply:
        # Of the caller's headers only this goes on: the host's credential must carry nothing that the host did not say.
        headers = {"Idempotency-Key": key} if (key := head.headers.get("idempotency-key")) else {}
        method, target, _ = head.words
        seconds = REPLY_SECONDS + LONGEST_POLL_SECONDS * (method == "GET")
        try:
            headers[VOUCH_HEADER] = await self._voucher(uid)
            return await self._server.request(target, body, headers, method, seconds)
        except KeyError:
            return http11.error_reply(403, "denied", f"user id {uid} has no account on {self._server.host}")
        except (Unreachable, Fatal) as error:
            return http11.error_reply(503, "unavailable", str(error))

    async def _voucher(self, uid: int) -> str:
        expires, voucher = self._vouchers.get(uid, (0, ""))
        if expires < time.monotonic():
            voucher = encode(await asyncio.to_thread(account_of, uid)).decode()  # the name service may be slow
            self._vouchers[uid] = time.monotonic() + ACCOUNT_SECONDS, voucher
        return voucher


async def _while_heard(reader: asyncio.StreamReader, forwarding: Coroutine[None, None, http11.Reply]) -> http11.Reply:
    """A long poll whose caller has left would hold two connections for up to an hour."""
    task = asyncio.create_task(forwarding)
    try:
        while not (await asyncio.wait([task], timeout=DISCARD_SECONDS))[0]:
            if reader.at_eof():
                raise EOFError
        return task.result()
    finally:
        task.cancel()


def _refusal(head: http11.Head) -> http11.Reply | None:
    length = head.headers.get("content-length", "0")
    if len(head.words) != 3 or head.words[0] not in METHODS or not TARGET.fullmatch(head.words[1]):
        return NOT_RELAYED
    if AGENTS_OWN.match(unquote(head.words[1].partition("?")[0])):
        return NOT_RELAYED
    if not head.headers.get("idempotency-key", "").isprintable():
        return http11.error_reply(400, "invalid", "an idempotency key has only printable characters")
    if "authorization" in head.headers:
        return http11.error_reply(400, "invalid", "an agent's socket takes no token: the kernel says who calls")
    if not length.isdecimal() or "transfer-encoding" in head.headers:
        return http11.error_reply(411, "invalid", "a request needs a Content-Length")
    if int(length) > LARGEST_BODY:
        return http11.error_reply(413, "too_large", f"a request may hold at most {LARGEST_BODY >> 20} MiB")
    return None


@asynccontextmanager
async def relaying(path: str, server: Server) -> AsyncIterator[None]:
    """See to it that q-commands are served at `path`."""
    if server.url == UNIX + path or await _held_by_server(path):
        yield
        return
    listener = await asyncio.start_unix_server(Relay(server).serve, sock=_bind(path), backlog=socket.SOMAXCONN)
    try:
        yield
    finally:
        listener.close()
        with suppress(FileNotFoundError):
            os.unlink(path)


async def _held_by_server(path: str) -> bool:
    try:
        reply = await Endpoint(UNIX + path, None).request("GET", AUTHORITY_PATH, b"", {"Connection": "close"})
    except Unreachable as error:
        if isinstance(error.__cause__, TimeoutError):
            raise Fatal(f"{path} is in use by a program that does not answer") from None
        return False
    if reply == NOT_RELAYED:
        raise Fatal(f"another agent already serves {path}: set GRIDWEB_SOCKET to give this one a socket of its own")
    return True


def _bind(path: str) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        if os.path.exists(path) and stat.S_ISSOCK(os.lstat(path).st_mode):
            os.unlink(path)
        listener.bind(path)
        os.chmod(path, 0o666 if os.geteuid() == 0 else 0o600)
    except OSError as error:
        listener.close()
        raise Fatal(f"cannot listen on {path}: {cause(error)}") from None
    return listener
