"""HTTP to the server with the standard library's client, which the q-commands do not load on a cluster host."""

import http.client
import os
import socket
import ssl
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from urllib.parse import SplitResult, urlsplit

from gridweb_client.connection import AWAY, Failure, connect_locally

LOOPBACK = "localhost", "127.0.0.1", "::1"
CONNECT_SECONDS = 3  # with the handshake, where there is another server to try


class Answer:
    """No NamedTuple, since a remote q-command would have to import `typing` for it."""

    def __init__(self, response: http.client.HTTPResponse) -> None:
        self.status, self.headers, self.body = response.status, response.headers, response.read()


class NotSent(OSError):
    """The server has seen nothing of the request."""


class Transport:
    """Each request has a connection of its own, so threads and forked children may share one transport."""

    def __init__(self, url: str | None = None, token: str | None = None, ca: str | None = None) -> None:
        """What is not given comes from GRIDWEB_URL, GRIDWEB_TOKEN and GRIDWEB_CA. No URL means the local socket."""
        given = os.environ.get("GRIDWEB_URL", "") if url is None else url
        self._urls = [each.strip().rstrip("/") for each in given.split(",") if each.strip()] or [""]
        self._ca = ca or os.environ.get("GRIDWEB_CA")
        self._headers: dict[str, str] = {}
        if not self.url:
            if token:
                raise Failure("a token needs a URL; on the local socket the kernel says who calls")
            return
        for parts in map(urlsplit, self._urls):
            if not (parts.scheme == "https" or (parts.scheme == "http" and parts.hostname in LOOPBACK)):
                raise Failure("GRIDWEB_URL must start with https://, or with http:// for this machine")
        if not (token := (token or os.environ.get("GRIDWEB_TOKEN", "")).strip()):
            raise Failure("GRIDWEB_URL needs GRIDWEB_TOKEN too; `gridweb token` makes one")
        self._headers["Authorization"] = f"Bearer {token}"

    @property
    def url(self) -> str:
        return self._urls[0]

    def send(self, method: str, path: str, body: bytes, headers: Mapping[str, str], seconds: float) -> Answer:
        """Of several servers, one that cannot be reached is passed over. One that fails goes to the back."""
        urls = self._urls
        for place, url in enumerate(urls, 1):
            self._urls = urls[place:] + urls[:place]
            try:
                answer = self._send(url, method, path, body, headers, seconds)
            except NotSent:
                if place == len(urls):
                    raise
            else:
                break
        if answer.status not in AWAY:
            self._urls = urls[place - 1 :] + urls[: place - 1]
        return answer

    def _send(
        self, url: str, method: str, path: str, body: bytes, headers: Mapping[str, str], seconds: float
    ) -> Answer:
        try:
            connection = self._connect(urlsplit(url), seconds)
        except ssl.SSLCertVerificationError as error:
            raise Failure(f"{url} is not trusted ({error.verify_message}); set GRIDWEB_CA to its ca.crt") from None
        except http.client.InvalidURL as error:
            raise Failure(f"{url} is not a URL: {error}") from None
        except OSError as error:
            raise NotSent(error.strerror or str(error)) from None
        try:
            with suppress(ConnectionError, ssl.SSLEOFError):  # a body that is too large is refused before its end
                connection.request(method, urlsplit(url).path + path, body, {**headers, **self._headers})
            return Answer(connection.getresponse())
        except http.client.HTTPException as error:
            raise OSError(repr(error)) from None
        finally:
            connection.close()

    def _connect(self, parts: SplitResult, seconds: float) -> http.client.HTTPConnection:
        patience = min(seconds, CONNECT_SECONDS) if len(self._urls) > 1 else seconds
        connection = http.client.HTTPConnection(parts.netloc or "localhost", timeout=patience)
        if not self.url:
            connection.sock = socket.socket(fileno=connect_locally().detach())
            connection.sock.settimeout(seconds)
            return connection
        if parts.scheme == "https":
            connection = http.client.HTTPSConnection(parts.netloc, timeout=patience, context=self._tls)
        connection.connect()
        connection.sock.settimeout(seconds)
        return connection

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        try:
            return ssl.create_default_context(cafile=self._ca)
        except OSError as error:
            raise Failure(f"cannot read the certificate {self._ca}: {error.strerror}") from None
