"""Keeps this process in step with the other servers."""

import logging
import threading
import time

from django.conf import settings

from gridweb import wake
from gridweb.accounts.address import address
from gridweb.database.board import board
from gridweb.database.postgresql.presence import Peer, Presence
from gridweb.database.postgresql.pulse import pulse
from gridweb.dispatch.vigil import vigil
from gridweb.server.scaled.timers import broadcast_ticks
from gridweb.server.scaled.wakeups import Wakeups

LOOK_SECONDS = 0.25
LISTENERS_PER_SECOND = 200  # paces the looking where many agents wait
ADVERTISE_SECONDS, REMEMBERED_SECONDS = 2, 7 * 86400

_urls = board("servers", str, bool)

log = logging.getLogger(__name__)


class Fellowship:
    def __init__(self, serves: bool, may_schedule: bool) -> None:
        self._advertised_at = 0.0
        self._presence, self._wakeups = Presence(serves, may_schedule), Wakeups(pulse.name)
        self._peers: list[Peer] = []
        if settings.REDIS_URL:
            self._wakeups.start(settings.REDIS_URL)
        if may_schedule:
            broadcast_ticks(settings.REDIS_URL)
        threading.Thread(target=self._keep_up, name="fellowship", daemon=True).start()

    def _keep_up(self) -> None:
        while True:
            time.sleep(LOOK_SECONDS)
            try:
                self._look(self._presence.peers)
            except Exception:
                log.exception("cannot keep up with the other servers")

    def _look(self, peers: list[Peer]) -> None:
        has_changed = peers != self._peers
        address.is_serving = bool(peers)
        if has_changed or not any(peer.serves for peer in peers):
            vigil.interrupt()  # hosts may have had nobody to report to
        if peers and (has_changed or time.monotonic() - self._advertised_at > ADVERTISE_SECONDS):
            self._advertise()
        # One that has gone may have committed something that it never told of.
        if self._wakeups.may_have_missed([peer.name for peer in peers]) or has_changed:
            time.sleep(wake.everyone() / LISTENERS_PER_SECOND)
        self._peers = peers

    def _advertise(self) -> None:
        if address.agent_url.startswith("https://"):
            _urls.put(address.agent_url, True)
        _urls.drop_older(REMEMBERED_SECONDS)
        address.servers, self._advertised_at = sorted(_urls.notes()), time.monotonic()
