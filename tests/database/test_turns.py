"""Writers that share a commit are each answered as if they had committed alone."""

import _sqlite3
import ctypes
import random
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from gridweb.database import base
from gridweb.database import turns as module
from gridweb.database.base import SQLiteGroup
from gridweb.database.fullness import disk_full
from support.processes import eventually

TABLES = """
    PRAGMA journal_mode=WAL;
    CREATE TABLE item (id INTEGER PRIMARY KEY, parent REFERENCES item DEFERRABLE INITIALLY DEFERRED, filler)
"""


class Database:
    def __init__(self, path):
        self.path, self.turns, self.commits = path, module.Turns(SQLiteGroup), 0
        with closing(self.connect()) as connection:
            connection.executescript(TABLES)

    def connect(self):
        connection = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
        connection.execute("PRAGMA foreign_keys = ON")
        connection.set_trace_callback(self.count)
        return connection

    def count(self, statement):
        self.commits += statement == "COMMIT"

    def stored(self):
        with closing(self.connect()) as connection:
            return {number for (number,) in connection.execute("SELECT id FROM item")}

    def write(self, number, keep=True, parent=None, filler="", meanwhile=lambda: None):
        with closing(self.connect()) as own:
            group = self.turns.begin(own)
            try:
                group.connection.execute("INSERT INTO item VALUES (?, ?, ?)", (number, parent, filler))
            except sqlite3.Error:
                self.turns.end(group, keep=False)
                raise
            meanwhile()
            self.turns.end(group, keep)
        assert (number in self.stored()) == keep

    def in_one_group(self, *followers):
        """Item 0 is written first. Gives each writer's exception, or None."""
        futures = []

        def queue_the_others():
            futures.extend(threads.submit(self.write, number + 1, **how) for number, how in enumerate(followers))
            while len(self.turns._queue) < len(followers):
                time.sleep(0.001)

        with ThreadPoolExecutor(1 + len(followers)) as threads:
            first = threads.submit(self.write, 0, meanwhile=queue_the_others).exception()
        return [first, *(future.exception() for future in futures)]


@pytest.fixture(params=["lent", "kept"])
def database(request, tmp_path, monkeypatch):
    monkeypatch.setattr(module, "GROUP_SECONDS", 60)
    database = Database(tmp_path / "database")
    database.turns._commit_seconds = 60  # a slow disk
    if request.param == "kept":
        database.turns.connection = database.connect()
    return database


def test_those_who_queue_share_one_commit_and_one_who_gives_up_spares_the_rest(database):
    assert database.in_one_group({}, {"keep": False}, {}) == [None] * 4
    assert (database.stored(), database.commits) == ({0, 1, 3}, 1)


def test_on_a_quick_disk_each_commits_alone(database):
    database.turns._commit_seconds = -60
    assert database.in_one_group({}, {}) == [None] * 3
    assert database.commits == 3


def test_a_commit_that_fails_is_told_to_all_who_shared_it(database):
    assert [type(error) for error in database.in_one_group({"parent": 99})] == [sqlite3.IntegrityError] * 2
    database.write(7)
    assert database.stored() == {7}


def test_a_full_disk_is_named_to_all_whose_work_it_undid(database):
    database.turns.connection = database.connect()
    database.turns.connection.execute("PRAGMA max_page_count = 1")
    assert all(map(disk_full, database.in_one_group({"filler": "x" * 100_000})))
    database.write(7)
    assert database.stored() == {7}


def test_a_crowd_stores_exactly_what_it_keeps(database):
    chance = random.Random(1)
    keeps = [chance.random() < 0.7 for _ in range(300)]
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(database.write, range(300), keeps))
    assert database.stored() == {number for number, keep in enumerate(keeps) if keep}


def test_a_large_commit_leaves_its_checkpoint_to_another_thread(database, monkeypatch):
    monkeypatch.setattr(base, "turns", database.turns)
    monkeypatch.setattr(base, "LARGE_COMMIT", 0)
    writer = database.turns.connection = database.connect()
    may_go = threading.Event()

    def pause(statement):
        if statement == "PRAGMA wal_checkpoint":
            may_go.wait(60)

    writer.set_trace_callback(pause)
    database.write(1, filler="x" * 5_000_000)
    assert database.path.stat().st_size < 100_000
    may_go.set()
    eventually(lambda: database.path.stat().st_size > 5_000_000)
    with database.turns.lock:
        assert writer.execute("PRAGMA wal_autocheckpoint").fetchall() == [(base.CHECKPOINT_PAGES,)]


def test_the_writers_cache_is_given_back_without_harm_to_an_open_transaction(tmp_path, monkeypatch):
    in_use = ctypes.CDLL(getattr(_sqlite3, "__file__", None)).sqlite3_memory_used
    with closing(Database(tmp_path / "database").connect()) as writer:
        monkeypatch.setattr(base.turns, "connection", writer)
        writer.execute("INSERT INTO item (filler) VALUES (zeroblob(1500000))")
        writer.execute("BEGIN")
        writer.execute("INSERT INTO item (filler) VALUES ('unsaved')")
        before = in_use()
        base.empty_writers_cache()
        assert before - in_use() > 10**6
        writer.commit()
        assert writer.execute("SELECT count(*) FROM item").fetchone() == (2,)
