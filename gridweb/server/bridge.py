"""Runs Django's views on a few long-lived threads, each with its own database connection.

Django's own ASGI handler starts a thread and opens a connection for every request, which costs seven times what a
submission does. A view that answers `Parked` gives its thread back, and is run again when it is woken. One
that must wait for an outside program is run again on the threads of the slow lane.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from functools import partial
from io import BytesIO
from typing import Any

from django.core.handlers.wsgi import WSGIRequest
from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse

from gridweb import slow_lane, wake
from gridweb.api.base import problem
from gridweb.database import dialect, sql
from gridweb.parking import WAITED, Parked
from gridweb.server.workers import Workers
from gridweb.services.identity import PEER_UID

Scope = dict[str, Any]
Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]

# There are at most as many verifiers as their lane has threads.
LANES = {lane: Workers(lane, threads) for lane, threads in (("verifiers", 8), ("files", 32), ("sign-in", 4))}


class Bridge:
    def __init__(self, handler: Callable[[WSGIRequest], HttpResponseBase], name: str, threads: int) -> None:
        self._handler = handler
        self._threads = Workers(name, threads, slow_lane.keep_clear)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        pieces = [await receive()]
        while pieces[-1].get("more_body"):
            pieces.append(await receive())
        environ, body = _environ(scope), b"".join(piece.get("body", b"") for piece in pieces)
        began = time.monotonic()
        while True:
            mark = wake.mark()
            respond = partial(self._respond, environ | {WAITED: time.monotonic() - began}, body)
            try:
                response = await self._threads.run(respond)
            except slow_lane.ChangeLane as change:
                response = await LANES[change.lane].run(respond)
            if not isinstance(response, Parked):
                break
            if not await _rest(response, mark, receive):
                return
        await send({"type": "http.response.start", "status": response.status_code, "headers": _headers(response)})
        if isinstance(response, StreamingHttpResponse):
            await self._stream(iter(response), receive, send)
        await send(
            {"type": "http.response.body", "body": response.content if isinstance(response, HttpResponse) else b""}
        )

    def _respond(self, environ: dict[str, Any], body: bytes) -> HttpResponseBase:
        own = {"wsgi.input": BytesIO(body), "CONTENT_LENGTH": str(len(body))}
        request = WSGIRequest(environ | own)
        if not dialect.POSTGRESQL:
            return self._handler(request)
        database = sql.backend()
        outages, response = database.outages, self._handler(request)
        # Whatever the view made of it, the caller should try again.
        is_sound = database.outages == outages or response.status_code == 503
        return response if is_sound else problem(503, "unavailable", "the database is away")

    async def _stream(self, pieces: Iterator[bytes], receive: Receive, send: Send) -> None:
        next_piece, left = partial(next, pieces, None), asyncio.ensure_future(receive())
        try:
            while not left.done() and (piece := await LANES["files"].run(next_piece)) is not None:
                await send({"type": "http.response.body", "body": piece, "more_body": True})
        finally:
            left.cancel()


async def _rest(parked: Parked, mark: int, receive: Receive) -> bool:
    """Until a topic is woken or the time is up. False if the client has left."""
    loop = asyncio.get_running_loop()
    woken, left = asyncio.Event(), asyncio.ensure_future(receive())
    left.add_done_callback(lambda _: woken.set())
    listener = partial(loop.call_soon_threadsafe, woken.set)
    for topic in parked.topics:
        wake.listen(topic, listener)
    try:
        if not wake.missed(mark, parked.topics):
            with suppress(TimeoutError):
                async with asyncio.timeout(parked.seconds):
                    await woken.wait()
        return not left.done()
    finally:
        left.cancel()
        for topic in parked.topics:
            wake.unlisten(topic, listener)


def _environ(scope: Scope) -> dict[str, Any]:
    host, port = scope.get("server") or ("localhost", 0)
    environ = {
        "REQUEST_METHOD": scope["method"],
        "PATH_INFO": scope["path"].encode().decode("latin-1"),
        "QUERY_STRING": scope["query_string"].decode("latin-1"),
        "SERVER_NAME": host,
        "SERVER_PORT": str(port),
        "wsgi.url_scheme": scope.get("scheme", "http"),
    }
    for name, value in scope["headers"]:
        key = name.decode("latin-1").upper().replace("-", "_")
        environ[key if key == "CONTENT_TYPE" else f"HTTP_{key}"] = value.decode("latin-1")
    if PEER_UID in scope:
        environ[PEER_UID] = scope[PEER_UID]
    return environ


def _headers(response: HttpResponseBase) -> list[tuple[bytes, bytes]]:
    if isinstance(response, HttpResponse) and response.status_code not in (204, 304):
        response["Content-Length"] = len(response.content)
    headers = [*response.items(), *(("Set-Cookie", cookie.OutputString()) for cookie in response.cookies.values())]
    return [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]
