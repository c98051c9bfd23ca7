"""Starts a cycle whenever one is asked for: at once when idle, and paced under load so that requests coalesce."""

import logging
import threading
import time

from gridweb import wake
from gridweb.database.fence import lease
from gridweb.dispatch.cycle import run_cycle
from gridweb.dispatch.mirror import TURN_SECONDS

REST_FACTOR, LONGEST_REST = 3, 0.05
# Requests that come closer than this lengthen the rests, so that hosts get their orders in batches.
REST_FOR_EACH_ASKER = 0.008
REST_AFTER_FAILURE = 1

log = logging.getLogger(__name__)


class Runner:
    def __init__(self) -> None:
        self.last_cycle = self.last_success = 0.0
        self._asked = threading.Event()
        self._askers = 0

    def start(self) -> None:
        wake.listen(wake.CYCLE, self._ask)
        self._ask()
        threading.Thread(target=self._serve, name="cycles", daemon=True).start()

    def cycle(self) -> None:
        self.last_cycle = time.time()
        while not run_cycle():
            self.last_success = time.time()
            time.sleep(TURN_SECONDS)
        self.last_success = time.time()

    def _ask(self) -> None:
        self._askers += 1
        self._asked.set()

    def _serve(self) -> None:
        while self._asked.wait():
            self._asked.clear()  # before the snapshot, so that nothing that happens from now on is missed
            began, crowd, self._askers = time.thread_time(), max(self._askers - 1, 0), 0
            try:
                lease.act(self.cycle)
            except Exception:
                log.exception("a scheduling cycle failed")
                self._asked.set()
                time.sleep(REST_AFTER_FAILURE)
            rest = REST_FACTOR * (time.thread_time() - began) * self._asked.is_set()
            time.sleep(min(max(rest, crowd * REST_FOR_EACH_ASKER), LONGEST_REST))


runner = Runner()
