"""Carries wake-ups between the server processes over Redis.

Each process speaks twice a second even with nothing to say, and numbers its messages. So the others can tell when
they may have missed something, whatever the cause.
"""

import logging
import threading
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import count

import msgspec
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from gridweb import wake

CHANNEL = "gridweb.wake"
HELLO_SECONDS, SILENT_SECONDS = 0.5, 2

log = logging.getLogger(__name__)
log.setLevel(logging.INFO)  # these few lines tell the story of an outage, whatever the loglevel


class Message(msgspec.Struct, array_like=True):
    sender: str
    number: int
    topics: list[str]


class Wakeups:
    def __init__(self, name: str) -> None:
        self._name = name
        self._lock, self._has_news = threading.Lock(), threading.Event()
        self._unsent: set[str] = set()
        self._heard: dict[str, tuple[int, float]] = {}  # each sender's last number, and when it came
        self._has_gap = False

    def start(self, url: str) -> None:
        patience = {"socket_timeout": SILENT_SECONDS, "socket_connect_timeout": SILENT_SECONDS}
        self._redis = redis.Redis.from_url(url, retry=Retry(NoBackoff(), 0), **patience)
        wake.forward_to(self._forward)
        for work in self._speak, self._listen:
            threading.Thread(target=work, name="wake-ups", daemon=True).start()

    def may_have_missed(self, peers: Collection[str]) -> bool:
        """Since this was last asked."""
        had_gap, self._has_gap = self._has_gap, False
        for gone in self._heard.copy().keys() - set(peers):
            self._heard.pop(gone)
        return had_gap or any(self._is_silent(peer) for peer in peers if peer != self._name)

    def _is_silent(self, peer: str) -> bool:
        heard = self._heard.get(peer)
        return not heard or time.monotonic() - heard[1] > SILENT_SECONDS

    def _forward(self, topics: Iterable[str]) -> None:
        with self._lock:
            self._unsent.update(topics)
        self._has_news.set()

    def _speak(self) -> None:
        for number in count():
            self._has_news.wait(HELLO_SECONDS)
            self._has_news.clear()
            with self._lock:
                topics, self._unsent = self._unsent, set()
            try:
                self._redis.publish(CHANNEL, msgspec.msgpack.encode(Message(self._name, number, list(topics))))
            except redis.RedisError:
                time.sleep(HELLO_SECONDS)

    def _listen(self) -> None:
        was_reached = True
        while True:
            try:
                with self._redis.pubsub() as subscription:
                    subscription.subscribe(CHANNEL)
                    while received := subscription.get_message(timeout=SILENT_SECONDS):  # it hears itself, at least
                        if received["type"] == "message":
                            self._hear(received["data"])
                        elif not was_reached:
                            was_reached = True
                            log.info("Redis is back")
            except redis.RedisError as error:
                if was_reached:
                    log.warning("cannot reach Redis, so jobs start up to a second later: %s", error)
                was_reached = False
                time.sleep(HELLO_SECONDS)

    def _hear(self, data: bytes) -> None:
        with suppress(msgspec.DecodeError):  # it is not a Gridweb's
            message = msgspec.msgpack.decode(data, type=Message)
            if message.sender == self._name:
                return
            last, _ = self._heard.get(message.sender, (None, 0))
            self._heard[message.sender] = message.number, time.monotonic()
            self._has_gap |= last != message.number - 1
            try:
                if message.topics:
                    wake.here(*message.topics)
            except Exception:
                log.exception("a wake-up failed")
                self._has_gap = True
