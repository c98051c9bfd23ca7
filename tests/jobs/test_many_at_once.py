"""Jobs that change alike are read and written together."""

from unittest import mock

import pytest
from django.db import connection
from msgspec.structs import replace

from gridweb.database import sql
from gridweb.dispatch.cycle import run_cycle
from gridweb.jobs import categories, crowds, rows, transitions
from gridweb.jobs.changes import changing
from gridweb.jobs.progress import Progress
from gridweb.language.errors import Denied
from gridweb.language.ranges import TaskSet
from gridweb.language.spec import JobSpec
from gridweb.services import alteration, control, submission
from gridweb.services.targets import Target
from support.cluster import ALICE, BOB, ROOT, targets
from support.commands import command
from support.statements import sqlite, statements

MANY = sql.MAX_VALUES + 3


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


def calls(action, *arguments):
    """The statements that it hands to the database. One may come with many rows."""
    backend = sql.backend()
    with (
        mock.patch.object(backend, "fetch", wraps=backend.fetch) as fetch,
        mock.patch.object(backend, "write", wraps=backend.write) as write,
    ):
        action(*arguments)
    return [call.args[0] for call in fetch.call_args_list] + [call.args[1] for call in write.call_args_list]


def differing(count):
    specs = [JobSpec(script="true", resources={"mem_free": f"{n + 1}T"}) for n in range(count)]
    return [job.id for job in submission.submit(ALICE, specs)]


def lowered(spec):
    return replace(spec, priority=-1)


@pytest.mark.parametrize("line", ["qdel -u alice", "qdel {}", "qhold {}", "qalter -p -1 *", "qalter -N other {}"])
def test_a_command_takes_as_many_statements_for_many_jobs_as_for_some(played, line):
    def statements_for(count):
        made = calls(command, line.format(" ".join(map(str, differing(count)))))
        control.delete(ALICE, [Target("*")])
        return len(made)

    assert statements_for(2 * sql.INSERT_ROWS) >= statements_for(6 * sql.INSERT_ROWS)


def test_those_that_are_alike_take_one_step_and_each_gets_its_event(crowd):
    with mock.patch.object(transitions, "_after", wraps=transitions._after) as step, statements() as run:
        outcomes = control.delete(ALICE, [Target("*")])
    everyone = list(range(1, MANY + 2))
    assert (step.call_count, [outcome.job.id for outcome in outcomes]) == (2, everyone)
    assert sum("INSERT INTO jobs_event" in statement for statement in run) == 1
    events = sql.select("SELECT job_id, run_id, actor, detail FROM jobs_event WHERE kind = 'deleted' ORDER BY id")
    assert events == [(job, None, str(ALICE), "") for job in everyone]


def test_events_keep_their_order_where_only_some_are_alike(played):
    holds = [True, *[False] * 20, True, True, *[False] * 9, True]
    submission.submit(ALICE, [JobSpec(script="true", hold=hold) for hold in holds])
    expected = [(job, "submitted with a hold" if hold else "submitted") for job, hold in enumerate(holds, 1)]
    assert sql.select("SELECT job_id, detail FROM jobs_event ORDER BY id") == expected


@pytest.mark.sqlite
def test_new_jobs_are_stored_without_a_look_at_the_unsent_mail(played):
    def steps_to_submit():
        steps = []
        sqlite().set_progress_handler(lambda: steps.append(1), 100)
        submission.submit(ALICE, [JobSpec(script="true")] * 50)
        sqlite().set_progress_handler(None, 0)
        return len(steps)

    usual = steps_to_submit()
    submission.submit(BOB, [JobSpec(script="true", mail_when="a")] * 500)
    control.delete(BOB, [Target("*")])
    assert steps_to_submit() < 1.5 * usual


def test_an_update_names_no_column_that_stays_the_same(played):
    job = played.submit()
    (update,) = (made for made in calls(command, f"qalter -p -1 {job}") if made.startswith("UPDATE jobs_job"))
    assert 'SET "tasks"=%s,"category_id"=%s WHERE' in update


def test_a_chain_that_falls_with_its_first_job_is_not_read_link_by_link(played):
    def statements_for(count):
        first = played.submit(hold=True)
        links = [JobSpec(script="true", after_success=[first + link]) for link in range(count)]
        *_, last = submission.submit(ALICE, links)
        after_all = played.submit(after=[last.id])
        made = calls(control.delete, ALICE, targets(first))
        assert (played.job(last.id).state, played.job(after_all).state) == ("deleted", "waiting")
        return len(made)

    assert statements_for(10) >= statements_for(250) - 1  # for events in whole batches


def test_jobs_are_edited_before_the_writers_turn_and_equal_ones_once(played):
    differing(3), differing(3)
    in_turn = []
    alteration.alter(ALICE, [Target("*")], lambda spec: in_turn.append(connection.in_atomic_block) or lowered(spec))
    assert in_turn == [False] * 3
    assert {job.demand.priority for job in rows.jobs_where("TRUE")} == {-1}


def test_an_alteration_keeps_what_happened_while_it_was_worked_out(played):
    renamed, deleted = differing(2)
    edit = alteration.Alteration(ALICE, [Target("*")], lowered)
    command(f"qalter -N other {renamed}"), command(f"qdel {deleted}")
    late = played.submit()
    assert [outcome.job.id for outcome in edit.commit()] == [renamed, late]
    assert [rows.spec_of(job).priority for job in (renamed, deleted, late)] == [-1, 0, -1]
    assert rows.spec_of(renamed).name == played.job(renamed).name == "other"


def test_an_alteration_is_judged_by_the_roles_at_its_commit(played):
    job = played.submit()
    assert command("qconf -ao alice", caller=ROOT).status == 0
    edit = alteration.Alteration(ALICE, targets(job), lambda spec: replace(spec, priority=5))
    assert command("qconf -do alice", caller=ROOT).status == 0
    with pytest.raises(Denied):
        edit.commit()


def test_jobs_too_large_to_keep_are_altered_all_the_same(played, monkeypatch):
    monkeypatch.setattr(alteration, "KEPT_CHARACTERS", 1)
    monkeypatch.setattr(alteration, "BATCH", 2)
    jobs = differing(5)
    alteration.alter(ALICE, targets(*jobs), lowered)
    assert [rows.spec_of(job).priority for job in jobs] == [-1] * 5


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
