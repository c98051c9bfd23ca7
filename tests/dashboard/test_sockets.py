import asyncio

from channels.testing import WebsocketCommunicator
from django.db import connections

from gridweb import wake
from gridweb.dashboard import live, routing
from gridweb.dashboard.feeds import REFUSED, Feed, Feeds, feeds
from gridweb.dashboard.sessions import COOKIE
from gridweb.services import accounts, control
from support.browsing import signed_in
from support.cluster import ALICE, BOB, targets

PATIENCE = 20


def session_of(caller):
    return signed_in(caller).cookies[COOKIE].value


def socket(path, session, origin="http://cluster:8000"):
    headers = {"host": "cluster:8000", "origin": origin, "cookie": f"{COOKIE}={session}"}
    encoded = [(name.encode(), value.encode()) for name, value in headers.items()]
    return WebsocketCommunicator(routing.application, live.SOCKET_PREFIX + path, encoded)


def run(visit):
    try:
        asyncio.run(visit())
    finally:  # the next test has another database file
        feeds._thread.submit(connections.close_all).result()


def test_a_socket_needs_our_origin_a_session_and_a_live_page(played):
    session = session_of(ALICE)

    async def visit():
        for refused in socket("/jobs", session, "http://cluster:9000"), socket("/jobs", ""), socket("/submit", session):
            assert (await refused.connect(PATIENCE))[0] is False
        unknown = socket("/jobs", "gw_unknown")
        await unknown.connect(PATIENCE)
        assert await unknown.receive_output(PATIENCE) == {"type": "websocket.close", "code": REFUSED}
        await unknown.disconnect()

    run(visit)


def test_each_user_is_sent_only_what_they_may_see_until_they_sign_out(played):
    job = played.submit(script="echo secret", hold=True)
    sessions = session_of(ALICE), session_of(BOB)

    async def visit():
        hers, his = sockets = [socket(f"/jobs/{job}", session) for session in sessions]
        for one in sockets:
            await one.connect(PATIENCE)
        assert "echo secret" in await hers.receive_from(PATIENCE)
        assert "echo secret" not in await his.receive_from(PATIENCE)
        await asyncio.to_thread(accounts.sign_out, sessions[0])
        await asyncio.to_thread(control.delete, ALICE, targets(job))
        while "deleted while it waited" not in await his.receive_from(PATIENCE):
            pass  # a refresh may come in between
        assert (await hers.receive_output(PATIENCE))["code"] == REFUSED
        for one in sockets:
            await one.disconnect()

    run(visit)


def test_a_storm_of_wake_ups_costs_alike_pages_one_rendering_and_closed_pages_nothing(played, monkeypatch):
    sessions, rendered = [session_of(ALICE) for _ in range(3)], []
    monkeypatch.setattr("gridweb.dashboard.feeds.render", lambda *what: rendered.append(what) or live.render(*what))

    async def visit():
        sockets = [socket("/jobs", session) for session in sessions * 3]
        for one in sockets:
            await one.connect(PATIENCE)
            await one.receive_from(PATIENCE)
        for _ in range(5000):
            wake.now(wake.JOBS)
        await asyncio.to_thread(played.submit, name="fresh", hold=True)
        for one in sockets:
            assert "fresh" in await one.receive_from(PATIENCE)
        for one in sockets:
            await one.disconnect()

    run(visit)
    assert len(rendered) == 2
    assert wake.JOBS not in wake._listeners


def test_the_page_of_a_job_that_changed_goes_before_those_that_waited_longer(played, monkeypatch):
    job, session, looked_at, look = played.submit(hold=True), session_of(ALICE), [], Feed.look
    monkeypatch.setattr("gridweb.dashboard.feeds.HEAD_START_SECONDS", 600)
    monkeypatch.setattr(Feeds, "_age", lambda _: asyncio.sleep(0))
    monkeypatch.setattr(Feed, "look", lambda feed, *rest: looked_at.append(feed.url) or look(feed, *rest))

    async def visit():
        sockets = [socket(path, session) for path in ("/jobs", "/jobs?owner=*", f"/jobs/{job}")]
        for one in sockets:
            await one.connect(PATIENCE)
            await one.receive_from(PATIENCE)
        await asyncio.to_thread(control.delete, ALICE, targets(job))
        for one in sockets:
            await one.receive_from(PATIENCE)
        for one in sockets:
            await one.disconnect()

    run(visit)
    assert looked_at[3:6] == [f"/jobs/{job}?", "/jobs?", "/jobs?owner=*"]
