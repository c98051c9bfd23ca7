"""The lines that the mirror keeps follow the database, and many categories cost few reads."""

import random
import time

import pytest
from msgspec.structs import replace

from gridweb.dispatch import lines, mirror
from gridweb.dispatch.cycle import run_cycle
from gridweb.jobs import rows
from gridweb.language.spec import JobSpec
from gridweb.services import alteration, control, reasons, submission
from support.cluster import ALICE, ROOT, targets
from support.commands import command
from support.statements import statements


def submit_differing(count, unit="T"):
    specs = [JobSpec(command="true", resources={"mem_free": f"{n + 1}{unit}"}) for n in range(count)]
    return [job.id for job in submission.submit(ALICE, specs)]


def kept():
    with mirror.with_lines() as own:
        fronts = own.lines.fronts.items()
        return {category: [(job.id, job.tasks) for job in front.line.jobs] for category, front in fronts}


def stored():
    found = {}
    for job in rows.jobs_where("ready ORDER BY id"):
        found.setdefault(job.category_id, []).append((job.id, job.progress.startable))
    return found


@pytest.mark.parametrize("seed", range(6))
def test_they_agree_with_the_database_whatever_happens(played, monkeypatch, seed):
    monkeypatch.setattr(lines, "MOST_AT_ONCE", 2)
    chance, arrays = random.Random(seed), [played.submit(tasks="1-6")]
    ids = submit_differing(40)

    def resources():
        return {"mem_free": chance.choice(["1G", "2G", "3G", "1T", "2T"])}

    def submit():
        ids.append(played.submit(resources=resources(), after=chance.sample(ids[-3:], chance.randint(0, 1))))

    def submit_array():
        waits = {"after_tasks": chance.sample(arrays, 1), "max_running": chance.choice([0, 2])}
        arrays.append(played.submit(tasks="1-6", resources=resources(), **waits))

    def someone():
        return targets(chance.choice([*ids[:2], *ids[-6:], *arrays[-3:]]))

    def alter():
        alteration.alter(ROOT, someone(), lambda spec: replace(spec, resources=resources()))

    def end():
        for run in chance.sample(live := rows.runs_where(rows.LIVE), min(len(live), 2)):
            played.end(run.job_id, run.task)

    holds = [lambda on=on: control.set_holds(ROOT, someone(), on=on) for on in (True, False, False)]
    moves = [submit, submit_array, alter, end, end, played.settle, lambda: control.delete(ROOT, someone()), *holds]
    for _ in range(40):
        for move in chance.choices(moves, k=chance.randint(1, 3)):
            move()
        assert kept() == stored()


def test_a_task_that_waited_for_another_joins_its_line(played):
    submit_differing(20)
    first = played.submit(tasks="1-3")
    second = played.submit(tasks="1-3", after_tasks=[first], resources={"mem_free": "1G"})
    played.settle()
    run_cycle()
    played.end(first, 2)
    played.settle()
    assert [run.task for run in played.runs(second)] == [2]


def test_a_start_reads_no_other_line(played, monkeypatch):
    submit_differing(100)
    played.settle()
    read, startable = [], lines._startable
    monkeypatch.setattr(lines, "_startable", lambda *job: read.append(job) or startable(*job))
    job = played.submit()
    played.settle()
    run_cycle()
    assert len(played.runs(job)) == len(read) == 1


def test_jobs_that_all_differ_start_in_a_few_reads(played):
    def reads(count, unit):
        submit_differing(count, unit)
        with statements() as run:
            run_cycle()
        return sum(statement.lstrip().startswith("SELECT") for statement in run)

    run_cycle()
    assert reads(1, "G") == reads(7, "M")
    assert len(rows.runs_where(rows.LIVE)) == 8


def test_a_flood_of_new_lines_is_taken_in_with_pauses_and_before_any_start(played, monkeypatch):
    monkeypatch.setattr(lines, "MOST_AT_ONCE", 4)
    submit_differing(9, "M")
    urgent = played.submit(ROOT, priority=9)
    assert (run_cycle(), run_cycle(), rows.runs_where("TRUE")) == (False, False, [])
    played.settle()
    assert rows.runs_where("TRUE ORDER BY id")[0].job_id == urgent


def test_lines_that_were_left_alone_for_long_are_all_read_again(played, monkeypatch):
    submit_differing(3)
    kept()
    later = time.time() + lines.TRUSTED_SECONDS
    monkeypatch.setattr(time, "time", lambda: later)
    with statements() as run:
        kept()
    assert sum("RECURSIVE" in statement for statement in run) == 1


def test_the_reasons_of_jobs_that_all_differ_take_a_few_reads(played):
    def reads(count):
        ids = submit_differing(count)
        for job in ids:
            played.submit(after=[job])
        with statements() as run:
            said = command("qstat -j").out
        assert f"It waits for job {ids[-1]} to end.\n\t{ids[-1] + count}" in said
        assert said.count("It can never run") == count
        return len(run)

    reads(1)
    assert reads(2) == reads(30)


def test_a_cycle_gets_its_turn_while_many_reasons_are_worked_out(played, monkeypatch):
    submit_differing(7)
    held_while_resting = []
    monkeypatch.setattr(reasons, "MOST_AT_ONCE", 3)
    monkeypatch.setattr(time, "sleep", lambda seconds: held_while_resting.append(mirror.is_in_use()))
    assert list(reasons.ids_by_reason(rows.jobs_where("TRUE")).values()) == [[job] for job in range(1, 8)]
    assert held_while_resting == [False, False]


def test_a_flood_that_never_ends_lets_jobs_start(played, monkeypatch):
    monkeypatch.setattr(lines, "MOST_AT_ONCE", 2)
    job = played.submit()
    for unit in "T", "000G", "001G", "002G":
        submit_differing(3, unit)
        run_cycle()
    assert len(played.runs(job)) == 1
