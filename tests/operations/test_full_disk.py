"""SQLite fails at its `max_page_count` as it does on a full disk."""

import pytest

from gridweb.commands.call import Invocation
from gridweb.database import sql
from support.browsing import signed_in, words
from support.cluster import ALICE
from support.doors import api, token_of

pytestmark = pytest.mark.sqlite
SCRIPT, CAUSE = "true\n" * 100_000, "server's disk is full"


def test_each_door_names_a_full_disk(played):
    token, browser = token_of(ALICE), signed_in(ALICE)
    sql.execute("VACUUM")
    sql.execute("PRAGMA max_page_count = 1")  # which means as many as it has
    answer = api(token, "POST", "jobs", {"script": SCRIPT})
    assert (answer.status_code, answer.json()["error"]["code"]) == (507, "disk_full")
    assert CAUSE in answer.json()["error"]["message"]
    said = api(token, "POST", "commands/qsub", Invocation(["-b", "y", "echo", *["x" * 1000] * 100], cwd="/work"))
    assert CAUSE in said.text
    assert CAUSE in words(browser.post("/submit", {"script": SCRIPT}))
    assert sql.select("SELECT id FROM jobs_job") == []
