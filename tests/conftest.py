"""Sets Django up on a scratch data directory, and gives each test that asks for `db` a fresh database."""

import os
import shutil
import tempfile
from pathlib import Path

import django
import pytest

DATA = Path(tempfile.mkdtemp(prefix="gridweb-tests-"))
os.environ.update(GRIDWEB_DATA=str(DATA), DJANGO_SETTINGS_MODULE="gridweb.settings")
django.setup()

from django.core.management import call_command  # noqa: E402
from django.db import connection  # noqa: E402

from gridweb.dispatch import forecasts  # noqa: E402
from gridweb.dispatch.invariants import violations  # noqa: E402
from support.cluster import PlayedCluster  # noqa: E402
from support.processes import LiveCluster  # noqa: E402


def pytest_unconfigure():
    shutil.rmtree(DATA)


@pytest.fixture(scope="session")
def empty_database():
    call_command("migrate", verbosity=0, skip_checks=True)
    connection.close()
    return shutil.copy(DATA / "gridweb.sqlite3", DATA / "empty.sqlite3")


@pytest.fixture
def db(empty_database, monkeypatch):
    """Real commits on a real file, as in production."""
    monkeypatch.setattr(forecasts, "PATIENCE", 60)  # so that no forecast outlives its database
    monkeypatch.setattr(forecasts, "CPU_SHARE", 1000)
    for leftover in DATA.glob("gridweb.sqlite3*"):
        leftover.unlink()
    shutil.copy(empty_database, DATA / "gridweb.sqlite3")
    yield
    found = violations()
    connection.close()
    assert found == []


@pytest.fixture
def played(db):
    return PlayedCluster()


@pytest.fixture
def unstarted():
    with tempfile.TemporaryDirectory(prefix="gridweb-") as directory:  # pytest's own paths are too long for a socket
        live = LiveCluster(directory)
        yield live
        live.close()


@pytest.fixture
def cluster(unstarted):
    """`gridweb up`, with its local agent."""
    unstarted.start()
    return unstarted


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail if a test was skipped")


def pytest_sessionfinish(session):
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and session.config.getoption("--no-skips"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
