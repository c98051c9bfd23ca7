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


def pytest_unconfigure():
    shutil.rmtree(DATA)


@pytest.fixture(scope="session")
def empty_database():
    call_command("migrate", run_syncdb=True, verbosity=0)
    connection.close()
    return shutil.copy(DATA / "gridweb.sqlite3", DATA / "empty.sqlite3")


@pytest.fixture
def db(empty_database):
    """Real commits on a real file, as in production."""
    for leftover in DATA.glob("gridweb.sqlite3*"):
        leftover.unlink()
    shutil.copy(empty_database, DATA / "gridweb.sqlite3")
    yield
    connection.close()
