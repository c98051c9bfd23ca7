"""What recent cycles decided, and how long each phase took."""

import logging
import time
from itertools import count
from operator import attrgetter

import msgspec

from gridweb.cluster.resolved import Settings
from gridweb.database.board import board
from gridweb.jobs.rows import RunRow

KEPT_CYCLES, KEPT_DECISIONS = 100, 100

log = logging.getLogger(__name__)
log.setLevel(logging.INFO)  # MONITOR and PROFILE ask for these lines, whatever the loglevel


class Decision(msgspec.Struct):
    job: int
    task: int
    queue: str
    host: str
    why: str


class CycleRecord(msgspec.Struct):
    at: float
    milliseconds: dict[str, float]  # by phase
    categories: int
    started: int
    decisions: list[Decision]  # the first of them


class Stopwatch:
    def __init__(self) -> None:
        self.milliseconds: dict[str, float] = {}
        self._last = time.perf_counter()

    def lap(self, phase: str) -> None:
        now = time.perf_counter()
        self.milliseconds[phase], self._last = round((now - self._last) * 1000, 3), now


_recent = board("cycles", int, CycleRecord)
_numbers = count()


def recent() -> list[CycleRecord]:
    """The cycles that had jobs to consider, newest first."""
    return sorted(_recent.notes().values(), key=attrgetter("at"), reverse=True)


def note(settings: Settings, at: float, stopwatch: Stopwatch, categories: int, runs: list[RunRow]) -> None:
    decisions = [Decision(run.job_id, run.task, run.queue, run.host, run.why) for run in runs[:KEPT_DECISIONS]]
    _recent.put(next(_numbers) % KEPT_CYCLES, CycleRecord(at, stopwatch.milliseconds, categories, len(runs), decisions))
    if settings.profile:
        phases = ", ".join(f"{phase} {spent:.1f} ms" for phase, spent in stopwatch.milliseconds.items())
        log.info("PROFILE: %d categories, %d started; %s", categories, len(runs), phases)
    if settings.monitor:
        for run in runs:
            where = ",".join(f"{part.queue}@{part.host}={part.slots}" for part in run.grant.parts)
            log.info("MONITOR: %d.%d starts in %s: %s", run.job_id, run.task, where, run.why)
