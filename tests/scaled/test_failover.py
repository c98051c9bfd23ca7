"""Real servers are killed and paused, and so are the services under them. Every job runs exactly once."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
import redis as redis_client

from gridweb.database.postgresql.pulse import TURN
from support.processes import eventually, pause

pytestmark = pytest.mark.postgresql

TURNS = f"SELECT granted FROM pg_locks WHERE locktype = 'advisory' AND objid = {TURN}"
# Holds up only new runs. A lock on their table would also hold up a host's report, and all writers behind that.
GATE = """
    CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END';
    CREATE TRIGGER gate BEFORE INSERT ON jobs_run FOR EACH ROW EXECUTE FUNCTION gate()
"""


@pytest.fixture
def pair(scaled):
    """Two servers that start at the same moment on an empty database, and a job that runs throughout."""
    with ThreadPoolExecutor() as threads:
        list(threads.map(scaled.start, [scaled.add(), scaled.add()]))
    scaled.start_agent()
    lasting = scaled.submit(script="until [ -e end ]; do sleep 0.1; done; exit 7")
    eventually(scaled.starts)
    yield scaled
    (scaled.work / "end").touch()
    eventually(lambda: not scaled.run("qstat").stdout, 60)
    assert "exit_status  7" in scaled.run("qacct", "-j", lasting).stdout
    assert sorted(map(int, scaled.starts())) == list(range(1, len(scaled.starts()) + 1))


def runs_a_job(cluster, *options):
    job = cluster.submit(*options)
    eventually(lambda: job in cluster.starts(), 60)


def runs_a_timer(cluster):
    runs_a_job(cluster, "-a", time.strftime("%Y%m%d%H%M.%S", time.localtime(time.time() + 2)))


def test_each_server_in_turn_is_killed(pair):
    eventually(lambda: sorted(pair.run("gridweb", "servers").stdout.split()[7::4]) == ["active", "standby"])
    for _ in pair.servers:
        victim = pair.active()
        victim.stop(signal.SIGKILL)
        runs_a_job(pair)
        runs_a_timer(pair)
        assert victim not in (pair.active(), pair.agents_server())
        pair.start(victim)


def test_a_server_that_is_paused_within_a_transaction_is_replaced_and_does_no_harm(pair):
    if (victim := pair.active()) is not pair.agents_server():
        (other := pair.agents_server()).stop()
        eventually(lambda: pair.agents_server() is victim)
        pair.start(other)
    job = pair.submit("-h")
    with psycopg.connect(pair.database_url, autocommit=True) as database:
        database.execute(GATE)
        with database.transaction():  # the cycle that starts the job gets this far
            database.execute("SELECT pg_advisory_xact_lock(1)")
            pair.run("qrls", job)
            eventually(lambda: database.execute("SELECT FROM pg_locks WHERE NOT granted AND objid = 1").rowcount)
            pause(victim.server)
        assert (True,) in database.execute(TURNS).fetchall()
    eventually(lambda: job in pair.starts(), 60)
    runs_a_job(pair)
    victim.server.send_signal(signal.SIGCONT)
    eventually(lambda: pair.roles().get(victim.server.pid) == "standby")
    assert eventually(lambda: pair.run("qacct", "-j", job, check=False).stdout).count("jobnumber") == 1
    pair.active().stop()
    runs_a_job(pair)
    assert pair.active() is victim


def test_jobs_timers_and_streams_go_on_without_redis(pair, redis):
    redis.stop()
    runs_a_timer(pair)
    for server in pair.servers:
        script = "echo $JOB_ID >>starts; tr a-z A-Z"
        assert server.run("qrsh", "-now", "n", "-wd", pair.work, script, stdin="hello").stdout == "HELLO"
    redis.start()
    eventually(lambda: all("Redis is back" in (each.data / "server.log").read_text() for each in pair.servers))
    with redis_client.Redis.from_url(redis.url).pubsub(ignore_subscribe_messages=True) as ticks:
        ticks.psubscribe("*gridweb.ticks*")
        eventually(ticks.get_message, 90)
    runs_a_timer(pair)


def test_postgresql_crashes_and_comes_back(pair, postgresql):
    postgresql.stop()
    try:
        with pair.api(pair.servers[1]) as api:
            assert api.get("jobs").status_code == 503
    finally:
        postgresql.start()
    runs_a_job(pair)
    runs_a_timer(pair)
    eventually(lambda: sorted(pair.roles().values()) == ["active", "standby"])
