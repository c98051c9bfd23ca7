"""Importing accounting files. The `db` fixture checks every stored invariant afterwards."""

import gzip
import random

import pytest

from gridweb.cluster.current import current
from gridweb.database import sql
from gridweb.exports.accounting import classic_lines
from gridweb.language.accounting import parse_record
from gridweb.language.errors import Denied, Invalid
from gridweb.moving import history
from gridweb.moving.importing import Import
from gridweb.services.accounting import RecordFilter, totals
from gridweb.summaries.days import DAYS
from gridweb.summaries.tasks import add_up
from support.accounting import START, line
from support.cluster import ALICE, ROOT
from support.commands import command


@pytest.fixture
def imported(played, tmp_path):
    def carry_out(*lines, files=None):
        (tmp_path / "accounting").write_text("# Version: 8.1.9\n" + "".join(lines))
        planned = Import(ROOT, files, [tmp_path / "accounting"], 0)
        planned.carry_out()
        return planned

    return carry_out


def test_a_record_is_shown_and_exported_as_it_came(played, imported):
    given = {"project": "wing", "granted_pe": "mpi", "slots": 4, "failed": 19, "exit_status": 137, "task_number": 3}
    text = line(41, waited=5, category="-U staff -l h_rt=1:00:00,odd=3 -pe mpi 4", ru_maxrss=2048, mem=1.5, **given)
    assert imported(text).next_job == 42 == played.submit()
    shown = command("qacct -j 41").values(" ")
    assert [shown[key] for key in ("hostname", "taskid", "project", "slots")] == ["node1", "3", "wing", "4"]
    assert (shown["category"], shown["ru_wallclock"]) == ("-l h_rt=3600,odd=3 -pe mpi 4", "100s")
    (exported,) = map(parse_record, classic_lines(0, 100))
    exported.hostname, exported.category = "node1.example.org", parse_record(text).category
    assert exported == parse_record(text)


def test_any_history_in_any_pieces_is_imported_once(played, imported, monkeypatch):
    monkeypatch.setattr(history, "BATCH", 7)
    chance, lines = random.Random(7), []
    played.submit(hold=True)
    for _ in range(150):
        job = chance.randint(1, 12)
        fields = {"owner": chance.choice(["ann", "ann", "bo"]), "task_number": job % 2 * chance.randint(1, 4)}
        fields |= chance.choice([{}, {}, {"exit_status": 1}, {"failed": 25}, {"pe_taskid": "1.node2"}])
        fields |= chance.choice([{}, {}, {"start_time": 0, "end_time": 0, "ru_wallclock": 0, "cpu": 0, "failed": 26}])
        lines.append(line(job, chance.randint(0, 3), seconds=chance.randint(0, 2), **fields))
    for before, length in (0, 40), (40, 41), (41, 150), (150, 150):
        tally = imported(*lines[:length]).tally
        assert (tally.known, tally.new) == (before, length - before)
    add_up()
    records = list(map(parse_record, lines))
    for total in totals(RecordFilter(), ["owner"]):
        own = [record for record in records if record.owner == total.of["owner"]]
        assert (total.runs, total.wallclock) == (len(own), sum(record.ru_wallclock for record in own))


def test_a_taken_id_is_left_to_its_job(played, imported):
    own = played.submit()
    played.settle()
    played.end(own)
    done = imported(line(own), line(5), *(f"{each}\n" for each in classic_lines(0, 100)))
    assert ([each.number for each in done.tally.renumbered], done.tally.known, done.next_job) == ([own], 1, 7)
    assert (played.job(own).owner, played.job(6).owner) == ("alice", "ann")


def test_a_parallel_job_succeeds_whatever_the_order_of_its_records(played, imported):
    imported(line(1, pe_taskid="1.node2", exit_status=1), line(1), line(1, pe_taskid="2.node2", exit_status=1))
    assert played.job(1).state == "succeeded"
    assert [command(f"qacct -j 1 {flag}").out.count("jobnumber") for flag in ("", "-m")] == [3, 1]
    assert sql.select(f"SELECT sum(slot_time) FROM {DAYS.rows}") == [(100,)]


def test_bad_lines_are_named_and_a_file_of_nothing_else_is_refused(imported):
    done = imported(line(1), line(2, cpu="nan"), line(3)[:40])
    assert done.tally.new == 1
    assert "line 3: its cpu cannot be 'nan'" in done.notes[0] and "line 4" in done.notes[1]
    with pytest.raises(Invalid, match="line 2: it is no accounting record"):
        imported("hello\n")


def test_other_spellings_of_a_file_are_the_same_records(imported, tmp_path):
    imported(line(1, waited=1))
    in_milliseconds = {name: (START + later) * 1000 for name, later in (("start_time", 1), ("end_time", 101))}
    text = "\ufeff\r\n" + line(1, **in_milliseconds).replace("\n", ":NONE:8:x\r\n")
    (tmp_path / "old.gz").write_bytes(gzip.compress(text.encode()))
    planned = Import(ROOT, None, [tmp_path / "old.gz"], 0)
    assert (planned.tally.known, planned.changes_anything) == (1, False)


def test_it_is_all_or_nothing_and_for_managers(imported, monkeypatch):
    def fail_at_last(batch, write=history.Batch.write):
        write(batch)
        raise KeyboardInterrupt

    monkeypatch.setattr(history.Batch, "write", fail_at_last)
    before = sql.counters(), current().stamp
    with pytest.raises(KeyboardInterrupt):
        imported(line(1), files={"operators": "ann"})
    assert (sql.counters(), current().stamp, sql.select("SELECT id FROM jobs_job")) == (*before, [])
    with pytest.raises(Denied):
        Import(ALICE, None, [], 0)
