"""What a page costs, counted in queries and in steps of SQLite's own machine, so that no clock is needed."""

import pytest
from django.db import connection

from gridweb.services import jobs, overview, usage
from support.browsing import signed_in
from support.cluster import ALICE, BOB
from support.commands import command
from support.history import copy_jobs
from support.statements import statements

pytestmark = pytest.mark.sqlite

QUERIES = {
    "/": 29,
    "/jobs": 13,
    "/jobs?owner=*": 13,
    "/jobs?state=running&state=failed": 7,
    "/jobs?owner=carol&state=waiting": 6,
    "/jobs?owner=*&search=nothing": 7,
    "/jobs?owner=*&project=nothing": 7,
    "/jobs?owner=*&name=nothing*": 7,
    "/jobs?sort=name": 13,
    "/jobs/1": 35,
    "/jobs/2": 26,
    "/history": 9,
    "/history?owner=carol&by=day": 10,
    "/submit": 6,
}


def steps_of(function, *arguments):
    steps = []
    connection.connection.set_progress_handler(lambda: steps.append(1), 1)
    function(*arguments)
    connection.connection.set_progress_handler(None, 0)
    return len(steps)


def cost(client, path):
    assert client.get(path).status_code == 200
    with statements() as queries:
        steps = steps_of(client.get, path)
    return len(queries), steps


def test_no_page_costs_more_as_jobs_pile_up(played, monkeypatch):
    for module, bound in (
        (jobs, "SEARCHED_JOBS"),
        (jobs, "SORTED_JOBS"),
        (usage, "SEARCHED_RUNS"),
        (overview, "MOST_COUNTED"),
    ):
        monkeypatch.setattr(module, bound, 100)
    played.submit(tasks="1-2")
    finished = [played.submit(), played.submit(), played.submit(BOB)]
    played.settle()
    for job, status in zip(finished, (0, 1, 0), strict=True):
        played.end(job, exit_status=status)
    originals = [*finished, played.submit(resources={"mem_free": "1T"}), played.submit(BOB)]
    alice = signed_in(ALICE)
    copy_jobs(originals, 150)
    few = {path: cost(alice, path) for path in QUERIES}
    copy_jobs(originals, 1500)
    many = {path: cost(alice, path) for path in QUERIES}
    assert {path: queries for path, (queries, _) in many.items()} == QUERIES
    assert [path for path in QUERIES if many[path][0] != few[path][0] or many[path][1] > 1.2 * few[path][1]] == []


def test_listing_a_users_jobs_reads_nobody_elses(played):
    own, other = played.submit(BOB), played.submit()
    few = steps_of(jobs.unfinished_jobs, ["bob"])
    copy_jobs([other], 500)
    assert steps_of(jobs.unfinished_jobs, ["bob"]) < 1.2 * few
    for users in ["bob"], ["bob", "bob", "carol"], ["b*"], ["bob", "\udc80"]:
        assert [job.id for job in jobs.unfinished_jobs(users).jobs] == [own]


@pytest.mark.parametrize("line", ["qstat -s r -u *", "qstat -s rs", "qhost -j", "qhold -u bob"])
def test_a_command_reads_no_waiting_job_that_it_is_not_about(played, line):
    played.submit()
    played.settle()
    waiting = played.submit(resources={"mem_free": "1T"})
    command(line)
    few = steps_of(command, line)
    copy_jobs([waiting], 500)
    command(line)  # the scheduler catches up with their events once
    assert steps_of(command, line) < 1.2 * few
