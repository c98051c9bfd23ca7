"""What the server puts in place of asyncio's executor and of Twisted's timers."""

import asyncio
import threading
import time
from functools import partial
from unittest import mock

import pytest
from twisted.internet.testing import StringTransport

from gridweb.server import idling
from gridweb.server.web import BoundedFactory
from gridweb.server.workers import Workers
from gridweb.slow_lane import ChangeLane


def test_workers_start_as_they_are_needed_and_no_more_than_allowed():
    workers, together = Workers("counted", 3), threading.Barrier(3, timeout=30)

    def meet():
        together.wait()
        return threading.get_ident()

    async def threads():
        one_by_one = [await workers.run(threading.get_ident) for _ in range(5)]
        return one_by_one, await asyncio.gather(*(workers.run(meet) for _ in range(9)))

    assert [len(set(used)) for used in asyncio.run(threads())] == [1, 3]


@pytest.mark.parametrize("error", [ValueError("no"), ChangeLane("files")])
def test_a_worker_hands_back_what_is_raised_and_goes_on(error):
    workers = Workers("failing", 1)

    async def afterwards():
        with pytest.raises(type(error)):
            await workers.run(mock.Mock(side_effect=error))
        return await workers.run(partial(abs, -2))

    assert asyncio.run(afterwards()) == 2


def test_work_that_is_cancelled_while_it_waits_is_not_done(caplog):
    workers, free, done = Workers("cancelled", 1), threading.Event(), []

    async def cancel():
        for future in workers.run(free.wait), workers.run(partial(done.append, "cancelled")):
            future.cancel()
        free.set()
        await workers.run(partial(done.append, "next"))

    asyncio.run(cancel())
    assert (done, caplog.text) == (["next"], "")


def test_a_connection_ends_after_a_silent_minute_unless_it_awaits_an_answer(monkeypatch):
    factory = BoundedFactory(mock.Mock(proxy_forwarded_address_header=None))
    lines = silent, slow, waiting = [StringTransport() for _ in range(3)]
    channels = {line: factory.buildProtocol(None) for line in lines}
    for line, channel in channels.items():
        channel.makeConnection(line)

    def ended_after(seconds):
        monkeypatch.setattr(idling, "time", mock.Mock(monotonic=lambda: time.monotonic() + seconds))
        idling.sweep()
        return [line for line in lines if line.disconnecting]

    channels[waiting].dataReceived(b"GET / HTTP/1.1\r\n\r\n")
    assert ended_after(40) == []
    channels[slow].dataReceived(b"GET / HTTP/1.1\r\n")
    assert ended_after(70) == [silent]
    assert ended_after(3600) == [silent, slow]
