"""Sets Django up on a scratch data directory, and gives each test that asks for `db` a fresh database.

That is SQLite, or with GRIDWEB_TEST_DATABASE=postgresql a PostgreSQL that each process of the run starts for itself.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import django
import pytest

from support.services import PostgreSQL, Redis

DATABASE = os.environ.get("GRIDWEB_TEST_DATABASE", "sqlite")
POSTGRESQL = PostgreSQL() if DATABASE == "postgresql" else None
DATA = Path(tempfile.mkdtemp(prefix="gridweb-tests-"))
os.environ.update(GRIDWEB_DATA=str(DATA), DJANGO_SETTINGS_MODULE="gridweb.settings")
os.environ.update(DATABASE_URL=POSTGRESQL.url("played") if POSTGRESQL else "", REDIS_URL="")
django.setup()

from django.core.management import call_command  # noqa: E402
from django.db import connection  # noqa: E402

from gridweb.dispatch import forecasts  # noqa: E402
from gridweb.dispatch.invariants import violations  # noqa: E402
from gridweb.jobs import categories  # noqa: E402
from support.cluster import PlayedCluster  # noqa: E402
from support.processes import LiveCluster  # noqa: E402


def pytest_unconfigure():
    shutil.rmtree(DATA)
    if POSTGRESQL:
        POSTGRESQL.close()


def pytest_collection_modifyitems(items):
    """A test may be marked for one database. Those that use none run with SQLite's."""

    def belongs(item):
        marks = {mark.name for mark in item.iter_markers()} & {"sqlite", "postgresql"}
        return DATABASE in marks if marks else not POSTGRESQL or {"db", "unstarted"} & set(item.fixturenames)

    items[:] = filter(belongs, items)


@pytest.fixture(scope="session")
def postgresql():
    """It has the tables in the databases `empty`, a template, and `played`."""
    POSTGRESQL.start()
    environment = os.environ | {"DATABASE_URL": POSTGRESQL.create("empty")}
    subprocess.run([sys.executable, "-m", "django", "migrate", "--skip-checks", "-v0"], env=environment, check=True)
    POSTGRESQL.create("played", "empty")
    return POSTGRESQL


@pytest.fixture
def redis():
    with closing(Redis()) as server:
        server.start()
        yield server


@pytest.fixture(scope="session")
def empty_database():
    call_command("migrate", verbosity=0, skip_checks=True)
    connection.close()
    return shutil.copy(DATA / "gridweb.sqlite3", DATA / "empty.sqlite3")


@pytest.fixture
def db(request, monkeypatch):
    """Real commits on a real database, as in production."""
    monkeypatch.setattr(forecasts, "PATIENCE", 60)  # so that no forecast outlives its database
    monkeypatch.setattr(forecasts, "CPU_SHARE", 1000)
    monkeypatch.setattr(categories, "_demands", {})  # or what earlier tests have read would change a count of queries
    if POSTGRESQL:
        request.getfixturevalue("postgresql").empty("played")
    else:
        empty = request.getfixturevalue("empty_database")
        for leftover in DATA.glob("gridweb.sqlite3*"):
            leftover.unlink()
        shutil.copy(empty, DATA / "gridweb.sqlite3")
    yield
    found = violations()
    connection.close()
    assert found == []


@pytest.fixture
def played(db):
    return PlayedCluster()


@pytest.fixture
def unstarted(request):
    with tempfile.TemporaryDirectory(prefix="gridweb-") as directory:  # pytest's own paths are too long for a socket
        live = LiveCluster(directory)
        if POSTGRESQL:
            live.env["DATABASE_URL"] = request.getfixturevalue("postgresql").create("live", "empty")
            live.env["REDIS_URL"] = request.getfixturevalue("redis").url
        yield live
        live.close()


@pytest.fixture
def cluster(unstarted):
    """`gridweb up`, with its local agent."""
    unstarted.start()
    unstarted.await_host()
    return unstarted


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail if a test was skipped")


def pytest_sessionfinish(session):
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and session.config.getoption("--no-skips"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
