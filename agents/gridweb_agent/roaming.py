"""Stays with one of a cluster's servers for as long as that answers, and then moves on to the next."""

import asyncio
import logging
import ssl
from collections.abc import Mapping, Sequence

from gridweb_agent import http11
from gridweb_agent.background import in_background
from gridweb_agent.connection import REPLY_SECONDS, Endpoint
from gridweb_agent.errors import Unreachable
from gridweb_agent.wire import PING_PATH

log = logging.getLogger(__name__)
log.setLevel(logging.INFO)  # these few lines tell the story of an outage, whatever the loglevel

PING_SECONDS = 2.5  # between two, and for the answer


class Roaming:
    def __init__(self, urls: Sequence[str], tls: ssl.SSLContext | None) -> None:
        self.urls, self._tls = list(urls), tls
        self._endpoint = Endpoint(urls[0], tls)
        self._is_watching = False

    @property
    def url(self) -> str:
        return self._endpoint.url

    async def request(
        self, method: str, path: str, body: bytes, headers: Mapping[str, str], seconds: float = REPLY_SECONDS
    ) -> http11.Reply:
        endpoint = self._endpoint
        try:
            return await endpoint.request(method, path, body, headers, seconds)
        except Unreachable as error:
            self._leave(endpoint, str(error))
            raise

    def watch(self) -> None:
        """A paused server keeps its connections open, and a long poll rightly says nothing. So it is asked."""
        if not self._is_watching:
            self._is_watching = True
            in_background(self._keep_asking())

    async def _keep_asking(self) -> None:
        while True:
            await asyncio.sleep(PING_SECONDS)
            if len(self.urls) < 2:
                continue
            endpoint = self._endpoint
            try:
                async with asyncio.timeout(PING_SECONDS):
                    if (await endpoint.request("GET", PING_PATH, b"", {})).status >= 500:
                        self._leave(endpoint, "it has lost its database")
            except (Unreachable, TimeoutError) as error:
                self._leave(endpoint, str(error) or "it does not answer")

    def _leave(self, endpoint: Endpoint, reason: str) -> None:
        others = [url for url in self.urls if url != endpoint.url]
        if endpoint is self._endpoint and others:
            self._endpoint = Endpoint(min(others, key=lambda url: (url < endpoint.url, url)), self._tls)
            endpoint.close()
            log.info("moving from %s to %s: %s", endpoint.url, self.url, reason)
