"""Keeps open pages up to date, within a small share of the server's time.

Wake-ups are gathered and sent through the channel layer as "these topics changed". That makes some feeds stale, and
one thread looks at those again, the one that has been quiet for longest first. When pages ask for more than their
share, each is refreshed less often, and jobs lose nothing.
"""

import asyncio
import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

from channels import DEFAULT_CHANNEL_LAYER
from channels.generic.websocket import AsyncWebsocketConsumer
from channels.layers import channel_layers
from django.http import QueryDict

from gridweb import wake
from gridweb.accounts.caller import Caller
from gridweb.dashboard.live import LivePage
from gridweb.dashboard.responses import Context, render
from gridweb.language.errors import Denied, Refusal
from gridweb.services.accounts import signed_in

GROUP = "pages"
GATHER_SECONDS, PACE_SECONDS = 0.08, 0.3
# Shares of one core. Pages get the larger while the rest of the server uses less than QUIET.
BUSY_SHARE, QUIET_SHARE, QUIET = 0.04, 0.3, 0.25
BURST_SECONDS = 0.1  # how much of their share they can save up
HEAD_START_SECONDS = 2
REFUSED, FAILED = 4403, 1011  # close codes; the browser retries after the second

log = logging.getLogger(__name__)


class View(NamedTuple):
    caller: Caller
    taken_at: float
    context: Context
    html: str


@dataclass(eq=False)
class Feed:
    """One URL as one session sees it."""

    page: LivePage
    url: str
    arguments: dict[str, Any]
    query: QueryDict
    session: str
    sockets: dict[AsyncWebsocketConsumer, str] = field(default_factory=dict)  # each with what it was last sent
    view: View | None = None
    refreshed_at: float = 0

    @property
    def topics(self) -> set[str]:
        return {wake.CREDENTIALS, *self.page.topics_for(self.arguments)}

    @property
    def place_in_line(self) -> float:
        """A page about one job is woken when it has changed. Most others are woken by any job, and mostly in vain."""
        return self.refreshed_at - HEAD_START_SECONDS * self.page.has_own_topic

    def look(self, stale_since: float, alike: list[View]) -> float:
        """`alike` are the other views of this URL, which may save work. Returns the processor time that it took."""
        began = time.thread_time()
        if (caller := signed_in(self.session)) is None:
            raise Denied("signed out")
        fresh = (view for view in alike if view.taken_at > stale_since and view.caller == caller)
        self.view = next(fresh, None) or self._new_view(caller, alike)
        return time.thread_time() - began

    def _new_view(self, caller: Caller, alike: list[View]) -> View:
        taken_at, context = time.monotonic(), self.page.look(caller, self.query, **self.arguments)
        html = next((view.html for view in alike if view.context == context), None)
        return View(caller, taken_at, context, html or render(self.page.live_template, context))


class Feeds:
    """Lives on the server's loop. With no page open it listens to nothing and runs nothing."""

    def __init__(self) -> None:
        self._by_url: dict[str, dict[str, Feed]] = {}
        self._by_topic: dict[str, set[Feed]] = {}
        self._listeners: dict[str, wake.Listener] = {}
        self._stale: dict[Feed, float] = {}  # each with the time of its last change
        self._woken: set[str] = set()
        self._lock = threading.Lock()
        self._thread = ThreadPoolExecutor(1, "pages")
        self._share, self._spent = BUSY_SHARE, 0.0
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
        self._stale.pop(feed, None)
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
        self._loop, self._layer = asyncio.get_running_loop(), channel_layers[DEFAULT_CHANNEL_LAYER]
        self._was_woken, self._has_work = asyncio.Event(), asyncio.Event()
        self._was_woken.set()
        works = self._listen, self._announce, self._age, self._pace, self._serve
        self._tasks = [asyncio.create_task(work()) for work in works]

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
            self._make_stale({feed for feed in feeds if time.monotonic() > feed.refreshed_at + feed.page.every})

    async def _pace(self) -> None:
        while True:
            others = time.process_time() - self._spent
            await asyncio.sleep(PACE_SECONDS)
            load = (time.process_time() - self._spent - others) / PACE_SECONDS
            self._share = QUIET_SHARE if load < QUIET else BUSY_SHARE

    def _make_stale(self, feeds: set[Feed]) -> None:
        self._stale |= dict.fromkeys(feeds, time.monotonic())
        self._has_work.set()

    async def _serve(self) -> None:
        saved, since = BURST_SECONDS, time.monotonic()
        while await self._has_work.wait():
            if not self._stale:
                self._has_work.clear()
                continue
            feed = min(self._stale, key=attrgetter("place_in_line"))
            now = feed.refreshed_at = time.monotonic()
            cost = await self._refresh(feed, self._stale.pop(feed))
            self._spent += cost
            saved, since = min(BURST_SECONDS, saved + (now - since) * self._share) - cost, now
            await asyncio.sleep(-saved / self._share)

    async def _refresh(self, feed: Feed, stale_since: float) -> float:
        """Returns the processor time that it took."""
        cost, close_code = 0.0, None
        alike = [other.view for other in self._by_url[feed.url].values() if other.view]
        try:
            cost = await self._loop.run_in_executor(self._thread, feed.look, stale_since, alike)
        except Refusal:
            close_code = REFUSED
        except Exception:
            log.exception("%s could not be refreshed", feed.url)
            close_code = FAILED
        began, html = time.thread_time(), feed.view.html if feed.view else ""
        for socket, sent in list(feed.sockets.items()):
            if socket in feed.sockets and (close_code or sent != html):
                feed.sockets[socket] = html
                with suppress(Exception):  # it is closing, which must not stop the other pages
                    await (socket.close(close_code) if close_code else socket.send(html))
        return cost + time.thread_time() - began


feeds = Feeds()
