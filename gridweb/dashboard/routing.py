"""The websocket of a live page, at `/live` followed by the page's own URL."""

from typing import Any

from channels.generic.websocket import AsyncWebsocketConsumer
from django.http import QueryDict
from django.http.cookie import parse_cookie
from django.urls import Resolver404, resolve

from gridweb.dashboard.feeds import Feed, feeds
from gridweb.dashboard.live import SOCKET_PREFIX, LivePage
from gridweb.dashboard.sessions import COOKIE


class PageSocket(AsyncWebsocketConsumer):
    feed: Feed | None = None

    async def connect(self) -> None:
        if wanted := _wanted_feed(self.scope):
            await self.accept()
            self.feed = feeds.join(wanted, self)
        else:
            await self.close()

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:  # also when the server cancels the socket, and `disconnect` is never called
            if self.feed:
                feeds.leave(self.feed, self)


def _wanted_feed(scope: Any) -> Feed | None:
    """The session is checked each time that the feed is refreshed."""
    headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
    session = parse_cookie(headers.get("cookie", "")).get(COOKIE)
    # Any site can open a socket that carries our cookie, but it cannot forge the origin.
    schemes = ("https",) if scope.get("scheme") == "wss" else ("https", "http")  # a proxy may have ended the TLS
    if not session or headers.get("origin") not in {f"{scheme}://{headers.get('host')}" for scheme in schemes}:
        return None
    path, query = scope["path"].removeprefix(SOCKET_PREFIX), scope["query_string"].decode("latin-1")
    try:
        match = resolve(path)
    except Resolver404:
        return None
    if not isinstance(match.func, LivePage):
        return None
    return Feed(match.func, f"{path}?{query}", match.kwargs, QueryDict(query), session)


application = PageSocket.as_asgi()
