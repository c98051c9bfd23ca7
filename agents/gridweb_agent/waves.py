"""Paces a batch of starts, so that short jobs share a few warm shepherds instead of each getting a new one."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from gridweb_agent.load import has_idle_processor, processors
from gridweb_agent.roster import Run

FIRST_WAVE = 2 * processors()
WAVE_SECONDS = 0.05
BATCH_SECONDS = 0.25  # after which it hurries, since no further order is heard until all have started


class Waves:
    """Of one batch. `heard` is set whenever a run has news."""

    def __init__(self, heard: asyncio.Event, is_disk_slow: Callable[[], bool]) -> None:
        self.size = FIRST_WAVE
        self._heard, self._is_disk_slow = heard, is_disk_slow
        self._hurry_at = time.monotonic() + BATCH_SECONDS

    async def follow(self, runs: list[Run]) -> None:
        """Wait until this wave has ended, or is running and leaves a processor idle."""
        with suppress(TimeoutError):
            async with asyncio.timeout(WAVE_SECONDS):
                while runs := [run for run in runs if not run.record.end]:
                    if all(run.record.start for run in runs) and has_idle_processor():
                        break
                    self._heard.clear()
                    await self._heard.wait()
        # Small waves gain nothing if the jobs last, and lose if the disk is slow.
        if runs or self._is_disk_slow() or time.monotonic() >= self._hurry_at:
            self.size *= 2
