"""Keeps open pages up to date, within a fixed share of the server's time.

Wake-ups are gathered and sent through the channel layer as "these topics changed". That makes some feeds stale, and
one thread looks at those again, the one that has been quiet for longest first. When pages ask for more than their
share, each is refreshed less often, and jobs lose nothing.
"""

import asyncio
import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from channels.generic.websocket import AsyncWebsocketConsumer
from channels.layers import get_channel_layer
from django.http import QueryDict

from gridweb import wake
from gridweb.dashboard.live import LivePage
from gridweb.dashboard.responses import Context, render
from gridweb.language.errors import Denied, Refusal
from gridweb.services.accounts import signed_in

GROUP = "pages"
GATHER_SECONDS = 0.08
SHARE, BURST_SECONDS = 0.05, 0.25  # of one core; and how much of that can be saved up
REFUSED, FAILED = 4403, 1011  # close codes; the browser retries after the second

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Feed:
    """One URL as one session sees it."""

    page: LivePage
    url: str
    arguments: dict[str, Any]
    query: QueryDict
    session: str
    sockets: dict[AsyncWebsocketConsumer, str] = field(default_factory=dict)  # each with what it was last sent
    context: Context | None = None
    html: str = ""
    looked_at: float = 0

    @property
    def topics(self) -> set[str]:
        return self.page.topics_for(self.arguments)

    def look(self, alike: list["Feed"]) -> float:
        """Returns the processor time that it took."""
        began = time.thread_time()
        if (caller := signed_in(self.session)) is None:
            raise Denied("signed out")
        context = self.page.look(caller, self.query, **self.arguments)
        rendered = next((feed.html for feed in alike if feed.context == context), None)
        self.context, self.html = context, rendered or render(self.page.live_template, context)
        return time.thread_time() - began


class Feeds:
    """Lives on the server's loop. With no page open it listens to nothing and runs nothing."""

    def __init__(self) -> None:
        self._by_url: dict[str, dict[str, Feed]] = {}
        self._by_topic: dict[str, set[Feed]] = {}
        self._listeners: dict[str, wake.Listener] = {}
        self._stale: set[Feed] = set()
        self._woken: set[str] = set()
        self._lock = threading.Lock()
        self._thread = ThreadPoolExecutor(1, "pages")
        self._tasks: list[asyncio.Task[None]] = []

    def join(self, wanted: Feed, socket: AsyncWebsocketConsumer) -> Feed:
        if not self._tasks:
            self._start()
        feed = self._by_url.setdefault(wanted.url, {}).setdefault(wanted.session, wanted)
        for topic in feed.topics:
            self._by_topic.setdefault(topic, set()).add(feed)
            wake.listen(topic, self._listeners.setdefault(topic, partial(self._wake, topic)))
        feed.sockets[socket] = ""
        self._make_stale({feed})
        return feed

    def leave(self, feed: Feed, socket: AsyncWebsocketConsumer) -> None:
        del feed.sockets[socket]
        if feed.sockets:
            return
        self._stale.discard(feed)
        for topic in feed.topics:
            self._by_topic[topic].remove(feed)
            if not self._by_topic[topic]:
                del self._by_topic[topic]
                wake.unlisten(topic, self._listeners.pop(topic))
        del self._by_url[feed.url][feed.session]
        if not self._by_url[feed.url]:
            del self._by_url[feed.url]
        while self._tasks and not self._by_url:
            self._tasks.pop().cancel()

    def _start(self) -> None:
        self._loop, self._layer = asyncio.get_running_loop(), get_channel_layer()
        self._was_woken, self._has_work = asyncio.Event(), asyncio.Event()
        self._was_woken.set()
        self._tasks = [asyncio.create_task(work()) for work in (self._listen, self._announce, self._age, self._serve)]

    def _wake(self, topic: str) -> None:
        """On the waker's thread, perhaps thousands of times a second."""
        with self._lock:
            if not self._woken:
                self._loop.call_soon_threadsafe(self._was_woken.set)
            self._woken.add(topic)

    async def _announce(self) -> None:
        while await self._was_woken.wait():
            self._was_woken.clear()
            with self._lock:
                topics, self._woken = self._woken, set()
            await self._layer.group_send(GROUP, {"type": "changed", "topics": list(topics)})
            await asyncio.sleep(GATHER_SECONDS)

    async def _listen(self) -> None:
        channel = await self._layer.new_channel()
        try:
            while True:
                await self._layer.group_add(GROUP, channel)  # a membership expires
                for topic in (await self._layer.receive(channel))["topics"]:
                    self._make_stale(self._by_topic.get(topic, set()))
        finally:
            await self._layer.group_discard(GROUP, channel)

    async def _age(self) -> None:
        """Covers what wakes nobody, such as load, and any message that was lost."""
        while True:
            await asyncio.sleep(1)
            feeds = (feed for alike in self._by_url.values() for feed in alike.values())
            self._make_stale({feed for feed in feeds if time.monotonic() > feed.looked_at + feed.page.every})

    def _make_stale(self, feeds: set[Feed]) -> None:
        self._stale |= feeds
        self._has_work.set()

    async def _serve(self) -> None:
        saved, since = BURST_SECONDS, time.monotonic()
        while await self._has_work.wait():
            if not self._stale:
                self._has_work.clear()
                continue
            feed = min(self._stale, key=lambda feed: feed.looked_at)
            self._stale.remove(feed)
            now = feed.looked_at = time.monotonic()
            saved, since = min(BURST_SECONDS, saved + (now - since) * SHARE) - await self._refresh(feed), now
            await asyncio.sleep(-saved / SHARE)

    async def _refresh(self, feed: Feed) -> float:
        """Returns the processor time that it took."""
        cost, close_code = 0.0, None
        try:
            cost = await self._loop.run_in_executor(self._thread, feed.look, list(self._by_url[feed.url].values()))
        except Refusal:
            close_code = REFUSED
        except Exception:
            log.exception("%s could not be refreshed", feed.url)
            close_code = FAILED
        began = time.thread_time()
        for socket, sent in list(feed.sockets.items()):
            if socket in feed.sockets and (close_code or sent != feed.html):
                feed.sockets[socket] = feed.html
                await (socket.close(close_code) if close_code else socket.send(feed.html))
        return cost + time.thread_time() - began


feeds = Feeds()
