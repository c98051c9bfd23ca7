from types import SimpleNamespace

import pytest

from gridweb_agent import journal
from gridweb_agent.journal import Journal, Record, read_records
from gridweb_agent.roster import Roster
from gridweb_agent.shepherd.messages import Status
from gridweb_agent.wire import End, Launch, Order, RunKey, Start

KEY = RunKey(1, 1, 1)
LAUNCH = Launch("ann", "job", "all.q", command="true")


def roster(*records):
    return Roster(records, note=lambda record: None)


def offer(book, serial, wanted="run", launch=LAUNCH):
    return book.take([(Order(KEY, serial, wanted), launch)], now=0)


def test_a_stale_resend_is_ignored_until_the_next_poll_begins():
    book = roster()
    [(run, _)] = offer(book, 1).begin
    book.end(run, End(1, exit_status=0))
    book.acknowledged(book.reports(with_usage=False))
    assert not offer(book, 2).begin
    assert not book.has_news()
    book.poll_begins()
    offer(book, 3, launch=None)
    assert book.reports(with_usage=False)[0].end.failure == "lost"


def test_an_end_that_comes_while_the_start_is_being_reported_is_kept():
    book = roster()
    [(run, _)] = offer(book, 1).begin
    start = Start(1, "out", "err")
    book.hear(run, Status(9, KEY, start=start))
    in_flight = book.reports(with_usage=False)
    book.hear(run, Status(9, KEY, start=start, end=End(2, exit_status=5)))
    book.acknowledged(in_flight)
    assert book.reports(with_usage=False)[0].end.exit_status == 5


def test_an_older_order_does_not_undo_a_newer_one():
    book = roster()
    [(run, _)] = offer(book, 5, "suspend").begin
    offer(book, 4, "run")
    assert (run.serial, run.wanted) == (5, "suspend")


@pytest.mark.parametrize("arrived", [True, False])
def test_a_run_in_doubt_starts_only_if_it_never_reached_its_shepherd(arrived):
    book = roster(Record(KEY, "shepherd", "ann"))
    assert not offer(book, 1).begin
    assert not book.has_news()
    assert bool(book.settle(book.runs[KEY], arrived, now=0).begin) != arrived


def test_the_journal_keeps_the_last_word_on_each_run_and_stays_small(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "ROOM_BYTES", 1000)
    path, kept = str(tmp_path / "journal"), Record(KEY, "shepherd", "ann")
    writer = Journal(path, lambda: [kept])
    writer.save(sync=True)
    for job in range(2, 100):
        for record in Record(RunKey(job, 1, 1), "other", "bob"), Record(RunKey(job, 1, 1), forgotten=True):
            writer.note(record)
            writer.save(sync=False)
    kept.end = End(1, exit_status=3)
    writer.note(kept)
    writer.save(sync=True)
    assert read_records(path) == [kept]
    assert (tmp_path / "journal").stat().st_size < 2000


def test_the_disk_is_slow_only_while_every_sync_is(tmp_path, monkeypatch):
    writer, verdicts = Journal(str(tmp_path / "journal"), list), []
    writer.save(sync=True)
    for seconds in 0.1, 0.1, 0.1, 0.1, 0.001, 0.1:
        monkeypatch.setattr(journal, "time", SimpleNamespace(monotonic=iter([0, seconds]).__next__))
        writer.note(Record(KEY))
        writer.save(sync=True)
        verdicts.append(writer.is_slow())
    assert verdicts == [False, False, False, True, False, False]


def test_a_line_that_a_crash_cut_short_is_dropped(tmp_path):
    path = tmp_path / "journal"
    path.write_bytes(b'{"run":[1,1,1]}\n{"run":[2,1,\0\0\0')
    assert read_records(str(path)) == [Record(KEY)]
