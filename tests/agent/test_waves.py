"""When the next wave of starts may go, and how large it is."""

import asyncio
import math
import os

import pytest

from gridweb_agent import load, waves
from gridweb_agent.journal import Record
from gridweb_agent.roster import Run
from gridweb_agent.waves import FIRST_WAVE, Waves
from gridweb_agent.wire import End, RunKey, Start


@pytest.fixture
def follow(monkeypatch):
    """Whether it waited for the end of a running job, and by what factor the waves then grew."""
    monkeypatch.setattr(waves, "WAVE_SECONDS", None)
    monkeypatch.setattr(waves, "BATCH_SECONDS", math.inf)

    async def play(is_slow):
        heard, run = asyncio.Event(), Run(Record(RunKey(1, 1, 1), start=Start(0, "", "")))
        batch = Waves(heard, lambda: is_slow)
        following = asyncio.create_task(batch.follow([run]))
        await asyncio.sleep(0)
        waited, run.record.end = not following.done(), End(1)
        heard.set()
        await following
        return waited, batch.size / FIRST_WAVE

    def outcome(runnable, is_slow=False):
        text = b"0.1 0.1 0.1 %d/900 77\n" % runnable if runnable else b""
        monkeypatch.setattr(load, "read", lambda _: text)
        return asyncio.run(play(is_slow))

    return outcome


def test_waves_stay_small_while_they_keep_the_processors_busy(follow):
    assert follow(os.cpu_count() + 1) == (True, 1)


@pytest.mark.parametrize("runnable", [os.cpu_count(), None])
def test_they_grow_at_once_if_a_processor_is_idle_or_the_kernel_does_not_tell(follow, runnable):
    assert follow(runnable) == (False, 2)


def test_they_grow_on_a_slow_disk(follow):
    assert follow(os.cpu_count() + 1, is_slow=True) == (True, 2)


def test_they_grow_once_the_batch_has_had_its_time(follow, monkeypatch):
    monkeypatch.setattr(waves, "BATCH_SECONDS", 0)
    assert follow(os.cpu_count() + 1) == (True, 2)
