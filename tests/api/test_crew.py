"""Requests share one thread while they move, and get more when they do not."""

import asyncio
import threading

import pytest

from gridweb import slow_lane
from gridweb.server import crew
from gridweb.server.crew import Crew


def together(team, works):
    async def gather():
        async with asyncio.timeout(30):
            return await asyncio.gather(*map(team.run, works), return_exceptions=True)

    return asyncio.run(gather())


def test_quick_requests_queue_for_one_thread(monkeypatch):
    monkeypatch.setattr(crew, "PATIENCE_SECONDS", 20)
    assert len(set(together(Crew("test", 8), [threading.get_ident] * 200))) == 1


def test_requests_that_must_overlap_do_not_queue(monkeypatch):
    monkeypatch.setattr(crew, "PATIENCE_SECONDS", 60)
    barrier = threading.Barrier(4)
    assert sorted(together(Crew("test", 4, lambda: True), [lambda: barrier.wait(20)] * 4)) == [0, 1, 2, 3]


def test_requests_that_wait_get_every_thread_and_no_more():
    barrier = threading.Barrier(4)

    def meet():
        barrier.wait(20)
        return threading.get_ident()

    threads = together(Crew("test", 4), [meet] * 40)
    assert {type(thread) for thread in threads} == {int}
    assert len(set(threads)) == 4


def test_quick_requests_pass_one_that_is_stuck():
    passed = threading.Event()
    results = together(Crew("test", 2), [lambda: passed.wait(20), *[int] * 50, passed.set])
    assert results == [True, *[0] * 50, None]


def test_a_change_of_lane_reaches_its_request_and_the_thread_goes_on():
    team = Crew("test", 1)

    async def both():
        with pytest.raises(slow_lane.ChangeLane):
            await team.run(lambda: slow_lane.enter("files"))
        return await team.run(lambda: "next")

    assert asyncio.run(both()) == "next"


def test_a_request_that_was_given_up_before_its_turn_is_not_run():
    team, free, ran = Crew("test", 1), threading.Event(), []

    async def give_up():
        first, second = (asyncio.create_task(team.run(work)) for work in (free.wait, lambda: ran.append(1)))
        await asyncio.sleep(0)
        second.cancel()
        free.set()
        await first
        await team.run(int)

    asyncio.run(give_up())
    assert ran == []
