"""The server as this host knows it: joining it, proving who we are, and trying again until it answers."""

import asyncio
import hashlib
import logging
import os
import ssl
import zlib
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from itertools import cycle
from typing import TypeVar

from gridweb_agent import http11
from gridweb_agent.connection import REPLY_SECONDS, UNIX, Endpoint
from gridweb_agent.durable import write_durably
from gridweb_agent.errors import Fatal, Unreachable, WrongProtocol
from gridweb_agent.roaming import Roaming
from gridweb_agent.wire import (
    AUTHORITY_PATH,
    JOIN_PATH,
    PROTOCOL,
    PROTOCOL_HEADER,
    WRONG_PROTOCOL,
    JoinReply,
    JoinRequest,
    JoinToken,
    Wire,
    decode,
    encode,
)

log = logging.getLogger(__name__)

FIRST_PAUSE = 0.02
LONGEST_PAUSE = 0.5
SPEAKING = {PROTOCOL_HEADER: str(PROTOCOL)}
Result = TypeVar("Result")


class Membership(Wire):
    url: str
    fingerprint: str
    authority: str  # PEM; empty to trust the system's authorities
    host: str
    credential: str
    servers: list[str] = []  # as they were last told of

    @property
    def urls(self) -> list[str]:
        return self.servers or self.url.split(",")

    def is_for(self, token: JoinToken) -> bool:
        known = {*self.url.split(","), *self.servers}
        return token.fingerprint == self.fingerprint and not known.isdisjoint(token.url.split(","))


async def persistently(attempt: Callable[[], Awaitable[Result]]) -> Result:
    pause, complaint = FIRST_PAUSE, ""
    while True:
        try:
            return await attempt()
        except Unreachable as error:
            if pause == LONGEST_PAUSE and str(error) != complaint:  # a short break is no news
                complaint = str(error)
                log.warning("%s; trying again", complaint)
        await asyncio.sleep(pause)
        pause = min(2 * pause, LONGEST_PAUSE)


class Server:
    """`local_socket`, if given, is used whatever address the token or the membership holds."""

    def __init__(self, path: str, token: JoinToken | None, applicant: JoinRequest, local_socket: str | None) -> None:
        self._path, self._token, self._applicant, self._local_socket = path, token, applicant, local_socket
        self._joining = asyncio.Lock()
        self._ways_in = cycle(token.url.split(",") if token else ())

    @property
    def host(self) -> str:
        return self._membership.host

    @property
    def instance(self) -> str:
        return self._applicant.instance

    @property
    def url(self) -> str:
        return self._endpoint.url

    async def enrol(self) -> None:
        stored, token = self._stored(), self._token
        moved = stored and token and not stored.is_for(token)
        if stored and (self._local_socket or not moved):
            self._use(stored)
        elif token:
            await persistently(lambda: self._join(token))
        else:
            raise Fatal("this host has not joined a cluster: give --join the token that `gridweb join-token` prints")

    async def request(
        self, path: str, body: bytes, headers: Mapping[str, str], method: str = "POST", seconds: float = REPLY_SECONDS
    ) -> http11.Reply:
        membership = self._membership
        headers = {**headers, "Authorization": f"Bearer {membership.credential}"}
        reply = await self._endpoint.request(method, path, body, headers, seconds)
        if reply.status == 401:
            async with self._joining:
                if self._token:
                    await self._join(self._token)
            if self._membership is not membership:
                return await self.request(path, body, headers, method, seconds)
        return reply

    async def post(self, path: str, message: Wire) -> bytes:
        reply = await self.request(path, encode(message), SPEAKING)
        if reply.status == 401:
            raise Fatal(f"the server no longer accepts this host ({reply.complaint()}): give --join a new token")
        if reply.status == 409:
            raise Fatal(reply.complaint())
        if reply.status == WRONG_PROTOCOL:
            raise WrongProtocol(reply.complaint())
        if reply.status >= 300:
            raise Unreachable(f"the server at {self.url} refused {path}: {reply.complaint()}")
        return reply.body

    def learn(self, servers: list[str]) -> None:
        """Of the cluster's servers. An agent on a local socket stays there."""
        if servers and servers != self._membership.servers and not self.url.startswith(UNIX):
            self._membership.servers = self._endpoint.urls = servers
            with suppress(OSError):  # a full disk must not stop the reports
                write_durably(self._path, encode(self._membership))

    def _stored(self) -> Membership | None:
        if not os.path.exists(self._path):
            return None
        with open(self._path, "rb") as file:
            return decode(file.read(), Membership)

    def _use(self, membership: Membership) -> None:
        self._membership = membership
        urls = membership.urls
        first = zlib.crc32(membership.host.encode()) % len(urls)  # which spreads the hosts
        self._endpoint = self._endpoint_for(urls[first:] + urls[:first], membership.authority)
        self._endpoint.watch()

    def _endpoint_for(self, urls: list[str], authority: str) -> Roaming:
        urls = [UNIX + self._local_socket] if self._local_socket else urls
        return Roaming(urls, None if urls[0].startswith(UNIX) else ssl.create_default_context(cadata=authority or None))

    async def _join(self, token: JoinToken) -> None:
        url = next(self._ways_in)
        pinned = token.fingerprint and not (self._local_socket or url.startswith(UNIX))
        authority = await _fetch_authority(url, token.fingerprint) if pinned else ""
        self._applicant.secret = token.secret
        endpoint = self._endpoint_for([url], authority)
        reply = await endpoint.request("POST", JOIN_PATH, encode(self._applicant), {**SPEAKING, "Connection": "close"})
        joined = decode(_granted(reply), JoinReply)
        membership = Membership(token.url, token.fingerprint, authority, joined.host, joined.credential)
        write_durably(self._path, encode(membership))
        self._use(membership)
        self._token = None  # a credential that is refused from now on was revoked
        log.info("joined %s as %s", self.url, joined.host)


async def _fetch_authority(url: str, fingerprint: str) -> str:
    """Nothing is known of the peer yet, so it is told nothing, and only the fingerprint makes its answer count."""
    unverified = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    unverified.check_hostname, unverified.verify_mode = False, ssl.CERT_NONE
    reply = await Endpoint(url, unverified).request("GET", AUTHORITY_PATH, b"", {"Connection": "close"})
    try:
        certificate = ssl.PEM_cert_to_DER_cert(_granted(reply).decode().strip())
    except ValueError:
        certificate = b""
    if hashlib.sha256(certificate).hexdigest() != fingerprint.lower():
        raise Fatal(f"the server at {url} is not the one that made the join token: its fingerprint differs")
    return ssl.DER_cert_to_PEM_cert(certificate)


def _granted(reply: http11.Reply) -> bytes:
    if reply.status >= 500 or reply.status == 429:
        raise Unreachable(f"cannot join yet: {reply.complaint()}")
    if reply.status >= 300:
        raise Fatal(f"cannot join: {reply.complaint()}")
    return reply.body
