"""Starts a cycle whenever one is asked for: at once when idle, and paced under load so that requests coalesce."""

import logging
import threading
import time

from gridweb import wake
from gridweb.database import dialect, sql
from gridweb.database.fence import lease
from gridweb.dispatch.cycle import run_cycle

REST_FACTOR, LONGEST_REST = 3, 0.05
REST_AFTER_FAILURE = 1
CACHE_KIB = 32_000  # so that a large commit does not spill pages and write them twice
TURN_SECONDS = 0.001  # for whoever waits to look at the scheduler, between the cycles of a long burst

log = logging.getLogger(__name__)


class Runner:
    def __init__(self) -> None:
        self.last_cycle = self.last_success = 0.0
        self._asked = threading.Event()

    def start(self) -> None:
        wake.listen(wake.CYCLE, self._asked.set)
        self._asked.set()
        threading.Thread(target=self._serve, name="cycles", daemon=True).start()

    def cycle(self) -> None:
        self.last_cycle = time.time()
        while not run_cycle():
            self.last_success = time.time()
            time.sleep(TURN_SECONDS)
        self.last_success = time.time()

    def _serve(self) -> None:
        if not dialect.POSTGRESQL:
            sql.select(f"PRAGMA cache_size = -{CACHE_KIB}")
        while self._asked.wait():
            self._asked.clear()  # before the snapshot, so that nothing that happens from now on is missed
            began = time.thread_time()
            try:
                lease.act(self.cycle)
            except Exception:
                log.exception("a scheduling cycle failed")
                self._asked.set()
                time.sleep(REST_AFTER_FAILURE)
            if self._asked.is_set():
                time.sleep(min(REST_FACTOR * (time.thread_time() - began), LONGEST_REST))


runner = Runner()
