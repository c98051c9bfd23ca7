"""Jobs that change alike are read and written together."""

import pytest

from gridweb.database import sql
from gridweb.dispatch.cycle import run_cycle
from gridweb.jobs import categories, crowds, rows, transitions
from gridweb.jobs.changes import changing
from gridweb.jobs.progress import Progress
from gridweb.language.ranges import TaskSet
from gridweb.language.spec import JobSpec
from gridweb.services import control, submission
from gridweb.services.targets import Target
from support.cluster import ALICE, BOB
from support.commands import command
from support.statements import statements

MANY = 2 * sql.UPDATE_ROWS + 3


@pytest.fixture
def crowd(played):
    submission.submit(ALICE, [JobSpec(script="true")] * MANY + [JobSpec(script="true", tasks="1-3")], None)


def states():
    return sql.select("SELECT state, ready, count(*) FROM jobs_job GROUP BY state, ready")


def test_they_are_read_as_they_are_one_by_one(crowd, played):
    played.submit(BOB, name="é'", mail_when="e", start_after=4e9 + 0.1)
    played.submit(name="other")
    played.settle()
    assert crowds.jobs("WHERE TRUE") == rows.jobs_where("TRUE ORDER BY id")
    assert crowds.jobs_among("WHERE owner IN ({})", ["bob", "carol"]) == rows.jobs_where("owner = 'bob'")


def test_all_of_them_are_held_and_deleted(crowd):
    control.set_holds(ALICE, [Target("*")])
    assert states() == [("held", False, MANY + 1)]
    control.delete(ALICE, [Target("*")])
    assert states() == [("deleted", False, MANY + 1)]
    assert [job.progress.deleted for job in rows.jobs_where("finished_at > 0 ORDER BY id")] == [1] * MANY + [3]


@pytest.mark.parametrize("stale", [1, MANY])
def test_one_that_was_read_before_a_change_undoes_them_all(crowd, stale):
    read = rows.jobs_where("TRUE ORDER BY id")
    control.set_holds(ALICE, [Target(str(stale))])
    with pytest.raises(sql.StaleWrite), changing() as ledger:
        for job in ledger.adopt(read):
            transitions.withdraw(ledger, job, job.progress.waiting)
    assert sorted(states()) == [("held", False, 1), ("waiting", True, MANY)]


def test_a_cycle_reads_all_new_categories_at_once(played, monkeypatch):
    submission.submit(ALICE, [JobSpec(script="true", resources={"mem_free": f"{n}T"}) for n in range(1, 50)])
    monkeypatch.setattr(categories, "_demands", {})
    with statements() as run:
        run_cycle()
        run_cycle()
    assert sum("FROM jobs_category" in statement for statement in run) == 1


def test_the_passing_states_of_a_scattered_array_are_not_all_kept():
    tasks = TaskSet(1, (1, 1000))
    texts = [Progress(tasks, live=tasks.of(range(first, 1000, 2))).text for first in range(1, 50)]
    first, *_ = map(Progress.parse, texts)
    assert Progress.parse(texts[-1]) is Progress.parse(texts[-1])
    assert Progress.parse(texts[0]) is not first


@pytest.mark.parametrize("line", ["qstat -r", "qstat -r -xml"])
def test_jobs_that_all_differ_are_submitted_and_listed_in_a_few_reads(played, line):
    def reads(sizes):
        with statements() as run:
            submission.submit(ALICE, [JobSpec(script="true", resources={"mem_free": f"{n}T"}) for n in sizes])
            assert command(line).out.count("mem_free") == sizes.stop - 1
        return sum(statement.startswith("SELECT") for statement in run)

    reads(range(1, 3))
    assert reads(range(3, 5)) >= reads(range(5, 60))
