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
# A flood of submissions may lengthen them further. A flood of ends may not, since it leaves slots idle.
REST_FOR_EACH_SUBMISSION, LONGEST_REST_IN_FLOOD = 0.016, 0.1
REST_AFTER_FAILURE = 1

log = logging.getLogger(__name__)


def rest_after(cost: float, askers: int, submissions: int) -> float:
    """`cost` is the cycle's processor time if another is already asked for, and otherwise 0."""
    usual = max(REST_FACTOR * cost, (askers - 1) * REST_FOR_EACH_ASKER)
    return max(min(usual, LONGEST_REST), min((submissions - 1) * REST_FOR_EACH_SUBMISSION, LONGEST_REST_IN_FLOOD))


class Runner:
    def __init__(self) -> None:
        self.last_cycle = self.last_success = 0.0
        self._asked = threading.Event()
        self._askers = self._submissions = 0

    def start(self) -> None:
        wake.listen(wake.CYCLE, self._ask)
        wake.listen(wake.SUBMITTED, self._count_submission)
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

    def _count_submission(self) -> None:
        self._submissions += 1

    def _serve(self) -> None:
        while self._asked.wait():
            self._asked.clear()  # before the snapshot, so that nothing that happens from now on is missed
            began, askers, submissions = time.thread_time(), self._askers, self._submissions
            self._askers = self._submissions = 0
            try:
                lease.act(self.cycle)
            except Exception:
                log.exception("a scheduling cycle failed")
                self._asked.set()
                time.sleep(REST_AFTER_FAILURE)
            time.sleep(rest_after((time.thread_time() - began) * self._asked.is_set(), askers, submissions))


runner = Runner()
