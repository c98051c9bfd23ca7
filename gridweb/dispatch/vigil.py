"""Watches for silent hosts, from within the process that they report to.

Only that process knows whether it could have heard them. Silence counts from the end of its own last absence: a
restart, a pause, a jump of its clock, or a database that took no reports.
"""

import logging
import threading
import time
from collections.abc import Callable

from django.db import connection

from gridweb.cluster.current import current

TICK_SECONDS = 0.5
LEAST_TOLERANCE, MOST_TOLERANCE = 2, 15  # seconds

log = logging.getLogger(__name__)


class Vigil:
    def __init__(self) -> None:
        self._since = 0.0
        self._last_tick: float | None = None
        self._tolerance: float = LEAST_TOLERANCE

    def start(self, look: Callable[[], None]) -> None:
        self._since = self._last_tick = time.time()
        threading.Thread(target=self._keep, args=(look,), name="vigil", daemon=True).start()

    def listening_since(self) -> float:
        now = time.time()
        if self._last_tick is not None and abs(now - self._last_tick) > self._tolerance:
            self._since = now
        return self._since

    def interrupt(self) -> None:
        if self._last_tick is not None:
            self._since = time.time()

    def tick(self) -> None:
        now = time.time()  # before the check, or a pause just after that would go unseen
        self.listening_since()
        self._last_tick = now

    def _keep(self, look: Callable[[], None]) -> None:
        while True:
            time.sleep(TICK_SECONDS)
            try:
                # Stalls that are short beside max_unheard must not keep a dead host from ever being noticed.
                self._tolerance = min(max(current().settings.max_unheard / 10, LEAST_TOLERANCE), MOST_TOLERANCE)
                self.tick()
                look()
            except Exception:
                log.exception("cannot look for silent hosts")
                self.interrupt()
                connection.close()


vigil = Vigil()
