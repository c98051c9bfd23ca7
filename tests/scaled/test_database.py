"""What the code relies on holds on both databases."""

import json
import random
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext, suppress

import pytest
from django.db import IntegrityError, InternalError, OperationalError, ProgrammingError, connection, transaction

from gridweb.database import dialect, fence, sql, turns
from gridweb.database.board import board
from gridweb.database.models import Counter
from gridweb.dispatch import cycle, mirror
from gridweb.dispatch.cycle import run_cycle
from gridweb.exports import appending
from gridweb.exports.models import Cursor
from gridweb.jobs import rows
from gridweb.language.errors import Conflict
from gridweb.language.spec import JobSpec
from gridweb.saved.models import JobTemplate
from gridweb.services import advance, submission
from gridweb_agent.wire import FileReply, RunKey, encode
from support.cluster import ALICE, ROOT
from support.processes import eventually
from support.statements import statements

AWKWARD = "\\", "\\u", "u", "d", '"', "\0", "\udc80", "\U0001f600", "ß", "ü", "0000", "%s", "'"


def on_another_thread(work):
    def then_leave():
        with closing(connection):
            return work()

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(then_leave).result()


def test_patterns_match_as_sqlites_do(db):
    chance = random.Random(1)
    names = ["".join(chance.choices("abc-]^[*\\.é\n", k=chance.randint(0, 3))) for _ in range(200)]
    statement = "SELECT value FROM {} WHERE value {} %s"
    with closing(sqlite3.connect(":memory:")) as reference:
        for _ in range(500):
            pattern = "".join(chance.choices([*"abc*?[[]]^\\.é", "a-c", "[c-a]", "[a-]"], k=chance.randint(1, 4)))
            expected = reference.execute(
                "SELECT value FROM json_each(?) WHERE value GLOB ?", [json.dumps(names), pattern]
            )
            own = statement.format(dialect.json_items("%s"), dialect.GLOB)
            assert sql.select(own, [json.dumps(names), dialect.glob(pattern)]) == expected.fetchall(), pattern


def test_json_is_read_whatever_its_strings_hold(db):
    chance = random.Random(2)
    pieces = dialect.json_text("doc", "kind"), dialect.json_number("doc", "cpu"), dialect.json_without("doc", ["env"])
    for _ in range(200):
        odd, other = ("".join(chance.choices(AWKWARD, k=6)) for _ in range(2))
        kept = {"z": {odd: 1, "a": other}, "kind": "terminal", "cpu": 1.5}
        statement = f"SELECT {','.join(pieces)} FROM (SELECT CAST(%s AS TEXT) doc) given"
        ((kind, cpu, rest),) = sql.select(statement, [encode({"env": odd, **kept}).decode()])
        assert (kind, cpu, encode(json.loads(rest))) == ("terminal", 1.5, encode(kept))


def test_text_has_no_length_limit_and_sorts_by_code_point(db):
    names = ["a", "B", "é", "_", "x" * 600]
    with transaction.atomic():
        JobTemplate.objects.bulk_create(JobTemplate(owner="alice", name=name, saved_at=0) for name in names)
    assert list(JobTemplate.objects.order_by("name").values_list("name", flat=True)) == sorted(names)


@pytest.mark.postgresql
def test_nul_and_surrogates_are_spelled_out(db):
    with transaction.atomic():
        JobTemplate.objects.create(owner="a\0", name="b\udc80", saved_at=0)
    assert sql.select("SELECT owner, name FROM saved_jobtemplate WHERE owner = %s", ["a\0"]) == [(r"a\x00", r"b\udc80")]
    assert sql.select_among("SELECT 1 FROM saved_jobtemplate WHERE owner IN ({})", ["a", "\0\udc80"]) == []


def test_ids_are_committed_in_order(db):
    def write(writer):
        with closing(connection):
            for number in range(30):
                with transaction.atomic():
                    JobTemplate.objects.create(owner=writer, name=number, saved_at=0)
                    threading.Event().wait(0.001 * writer)

    seen = [0]
    with ThreadPoolExecutor() as threads:
        writers = [threads.submit(write, writer) for writer in range(4)]
        while True:
            done = all(writer.done() for writer in writers)
            seen += [
                id for (id,) in sql.select("SELECT id FROM saved_jobtemplate WHERE id > %s ORDER BY id", seen[-1:])
            ]
            if done:
                break
    assert seen == list(range(121))


@pytest.fixture
def sharing_a_commit(db, monkeypatch):
    """Runs each piece of work in a transaction, behind one that counts "first". Gives each one's exception, or None."""
    monkeypatch.setattr(turns, "GROUP_SECONDS", 60)
    monkeypatch.setattr(connection.turns, "_commit_seconds", 60)  # a slow disk

    def write(work):
        with closing(connection):
            work()

    def share(*works):
        futures = []

        @transaction.atomic
        def first():
            sql.advance("first")
            for work in works:
                futures.append(threads.submit(write, work))
                eventually(lambda: len(connection.turns._queue) == len(futures))

        with ThreadPoolExecutor(1 + len(works)) as threads:
            failure = threads.submit(write, first).exception()
        return [failure, *(future.exception() for future in futures)]

    return share


def test_writers_share_a_commit_before_which_nobody_sees_their_work(sharing_a_commit):
    @transaction.atomic
    def keep():
        assert "first" in sql.counters() and on_another_thread(sql.counters) == {}
        sql.advance("kept")
        transaction.on_commit(lambda: on_another_thread(sql.counters)["kept"])

    @transaction.atomic
    def fail():
        sql.advance("failed")
        sql.execute("SELECT nonsense")

    failures = sharing_a_commit(keep, *[fail] * 4, keep)
    assert [failure is None for failure in failures] == [True, True, *[False] * 4, True]
    assert sql.counters() == {"first": 1, "kept": 2}


@pytest.mark.postgresql
def test_a_connection_that_is_lost_fails_all_who_shared_it(sharing_a_commit, postgresql):
    @transaction.atomic
    def cut_off():
        ((pid,),) = sql.select("SELECT pg_backend_pid()")
        postgresql.run(f"SELECT pg_terminate_backend({pid}, 60000)")

    assert [isinstance(failure, OperationalError) for failure in sharing_a_commit(cut_off)] == [True, True]
    with transaction.atomic():
        assert sql.counters() == {}


@pytest.mark.postgresql
def test_a_replaced_scheduler_is_fenced_off_from_a_shared_commit(sharing_a_commit):
    lease = fence.Lease()
    lease.gain(sql.advance(fence.EPOCH, 2)[0])
    stale = transaction.atomic(lambda: sql.advance("stale"))
    assert sharing_a_commit(lambda: lease.act(stale)) == [None, None]
    assert sql.counters() == {fence.EPOCH: 2, "first": 1}


def test_what_is_inserted_is_seen_by_whatever_follows(db):
    def add(name):
        sql.insert("database_counter", ("name", "value"), [(name, 1)])

    with transaction.atomic():
        add("read"), add("after it")
        assert len(sql.counters()) == 2
        add("counted")
        assert Counter.objects.count() == 3
        add("updated")
        sql.update("database_counter", ["value"], ["name"], [(2, "updated")])
        add("before a savepoint")
        with suppress(KeyError), transaction.atomic():
            add("undone")
            raise KeyError
        add("last")
    with suppress(KeyError), transaction.atomic():
        add("undone too")
        raise KeyError
    with pytest.raises((IntegrityError, sqlite3.IntegrityError)), transaction.atomic():
        add("last")
    with transaction.atomic():
        assert sql.counters().keys() == {"read", "after it", "counted", "updated", "before a savepoint", "last"}


@pytest.mark.postgresql
def test_a_submissions_rows_are_written_in_one_round_trip(played):
    with statements() as run:
        submission.submit(ALICE, [JobSpec(script="true")], "key")
    (written,) = (statement for statement in run if "INSERT INTO jobs_" in statement)
    assert written.count("INSERT") == 5


def test_a_snapshot_sees_one_moment_and_blocks_no_writer(db):
    with sql.snapshot():
        before = sql.counters()
        on_another_thread(transaction.atomic(lambda: sql.advance("new")))
        assert sql.counters() == before
    assert sql.counters() == {"new": 1}


@pytest.mark.postgresql
def test_a_connection_that_was_ended_is_made_again(db, postgresql):
    for ask in sql.counters, JobTemplate.objects.count, transaction.atomic(sql.counters):
        ((pid,),) = sql.select("SELECT pg_backend_pid()")
        postgresql.run(f"SELECT pg_terminate_backend({pid}, 60000)")
        assert not ask()


@pytest.mark.postgresql
def test_a_transaction_that_swallowed_an_error_is_not_taken_for_committed(db):
    with pytest.raises(InternalError), transaction.atomic():
        sql.advance("job")
        with suppress(ProgrammingError):
            sql.select("SELECT nonsense")
    assert sql.counters() == {}


@pytest.mark.postgresql
def test_a_scheduler_that_was_replaced_while_it_planned_commits_nothing(played, monkeypatch):
    job, lease, commit = played.submit(), fence.Lease(), cycle._commit
    lease.gain(sql.advance(fence.EPOCH)[0])

    def after_a_takeover(*plan):
        sql.advance(fence.EPOCH)
        return commit(*plan)

    with monkeypatch.context() as patch:
        patch.setattr(cycle, "_commit", after_a_takeover)
        lease.act(run_cycle)
    assert played.runs(job) == []
    lease.gain(sql.counters()[fence.EPOCH])
    lease.act(run_cycle)
    assert len(played.runs(job)) == 1


@pytest.mark.postgresql
def test_a_scheduler_that_was_replaced_cuts_nothing_off_its_successors_export(played, tmp_path):
    lease, file = fence.Lease(), tmp_path / "accounting"
    lease.gain(sql.advance(fence.EPOCH)[0])
    sql.advance(fence.EPOCH)
    file.write_bytes(b"being written\n")
    cursor = Cursor("accounting", unfinished=encode(appending.Mark(str(file), file.stat().st_ino, 0)).decode())
    lease.act(lambda: appending.append(cursor, file, b"", b"", 1))
    assert file.read_bytes() == b"being written\n"


def test_a_mirror_follows_another_servers_scheduler(played, monkeypatch):
    chance = random.Random(3)
    with mirror.up_to_date() as follower:
        pass
    monkeypatch.setattr(mirror, "_mirror", None)
    for _ in range(40):
        played.submit(tasks=f"1-{chance.randint(1, 4)}")
        played.settle()
        for run in rows.runs_where(rows.LIVE):
            if chance.random() < 0.3:
                played.end(run.job_id, run.task)
        if chance.random() < 0.5:
            assert follower.is_current(sql.counters())
            follower.catch_up(sql.counters())
            with mirror.up_to_date() as leader:
                assert follower.live == leader.live
                assert follower.scheduler.instance_status(0) == leader.scheduler.instance_status(0)


def test_room_that_another_server_has_just_reserved_is_not_reserved_again(played, monkeypatch):
    wanted = advance.AdvanceRequest(duration=600, resources={"slots": "4"}, queues=["all.q@node1"])
    with mirror.up_to_date() as behind:
        pass
    monkeypatch.setattr(mirror, "_mirror", None)
    advance.reserve(ROOT, wanted)
    monkeypatch.setattr(advance, "up_to_date", lambda: nullcontext(behind))
    with pytest.raises(Conflict):
        advance.reserve(ROOT, wanted)


def test_notes_are_ranked_boxed_and_aged(db):
    notes, key = board("test", RunKey, FileReply), RunKey(1, 1, 1)
    old, new = FileReply("old"), FileReply("new", bytes(range(256)), error="\udc80\0")
    assert [notes.put(key, value, rank=rank) for value, rank in ((old, 1), (new, 2), (old, 2))] == [True, True, False]
    notes.put(key, old, "node1")
    assert on_another_thread(lambda: notes.get(key)) == new
    assert (notes.take("node1"), notes.take("node1"), notes.notes()) == ({key: old}, {}, {key: new})
    assert (notes.drop_older(600), notes.drop_older(-1), notes.get(key)) == ([], [key], None)
