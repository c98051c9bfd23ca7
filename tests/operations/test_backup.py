"""With a real server, agent and jobs."""

import sqlite3
from contextlib import closing

import pytest

from support.processes import eventually

SCRIPT = "#!/bin/sh\necho $JOB_ID >>started; until [ -e go.$JOB_NAME ]; do sleep 0.2; done; exit $1"


def test_a_restore_reconciles_what_ran_meanwhile_and_reuses_no_id(unstarted, request):
    cluster = unstarted

    def submit(name, status, *options):
        return int(cluster.run("qsub", "-terse", "-cwd", "-N", name, *options, "job.sh", status).stdout)

    def started():
        return sorted(map(int, (cluster.work / "started").read_text().split()))

    def finish(name, job):
        (cluster.work / f"go.{name}").touch()
        return eventually(lambda: api.get(f"jobs/{job}").json()["end"], 60)["exit_status"]

    cluster.start("--no-agent")
    cluster.start_agent("node1")
    (cluster.work / "job.sh").write_text(SCRIPT), (cluster.work / "started").touch()
    api, file = cluster.api(), cluster.directory / "backup"
    running, held, untouched = (
        submit("running", 3),
        submit("held", 4, "-h"),
        submit("untouched", 5, "-a", "209901010000"),
    )
    eventually(lambda: started() == [running], 90)
    assert "Saved 3 jobs" in cluster.run("gridweb", "backup", file, "--data", cluster.data).stdout
    assert file.stat().st_mode & 0o777 == 0o600

    cluster.run("qrls", held)
    done, live = submit("done", 6), submit("live", 7)
    assert [finish("running", running), finish("held", held), finish("done", done)] == [3, 4, 6]
    eventually(lambda: live in started(), 90)
    cursor = api.get("events").json()["next"]
    assert (
        "already running"
        in cluster.run("gridweb", "restore", file, "--replace", "--data", cluster.data, check=False).stderr
    )
    cluster.stop()
    if cluster.env["DATABASE_URL"]:
        request.getfixturevalue("postgresql").create("live")
    else:
        assert "--replace" in cluster.run("gridweb", "restore", file, "--data", cluster.data, check=False).stderr
    cluster.run("gridweb", "restore", file, "--replace", "--data", cluster.data)
    cluster.start("--no-agent")

    eventually(lambda: "every host has told" in cluster.run("gridweb", "doctor", check=False).stdout, 60)
    assert [finish("running", running), finish("held", held), finish("done", done)] == [3, 4, 6]
    assert [api.get(f"jobs/{job}").json()["state"] for job in (untouched, live)] == ["held", "running"]
    cluster.run("qrls", "-h", "s", "-u", "*")
    new = submit("new", 8)
    assert new > 1_000_000
    assert [finish("live", live), finish("new", new)] == [7, 8]
    assert started() == [running, held, done, live, new]
    assert api.get("accounting/totals").json()[0]["runs"] == 5
    assert new in [event["job"]["id"] for event in api.get("events", params={"cursor": cursor}).json()["results"]]


@pytest.mark.sqlite
def test_what_is_no_whole_backup_is_refused_and_a_lost_directory_comes_back_with_its_keys(unstarted):
    cluster, file = unstarted, unstarted.directory / "backup"

    def refusal(*arguments):
        return cluster.run("gridweb", *arguments, "--data", cluster.data, check=False).stderr

    assert "there is no cluster" in refusal("backup", file)
    cluster.start("--tls", "--no-agent")
    cluster.run("gridweb", "backup", file, "--data", cluster.data)
    assert "exists already" in refusal("backup", file)
    cluster.stop()
    database = (cluster.data / "gridweb.sqlite3").read_bytes()
    whole, bad = file.read_bytes(), cluster.directory / "bad"
    for content, complaint in (
        (b"text" * 99, "not a database"),
        (database, "has not made it"),
        (whole[:-9000], "malformed"),
    ):
        bad.write_bytes(content)
        assert complaint in refusal("restore", bad, "--replace")
    bad.write_bytes(whole)
    with closing(sqlite3.connect(bad)) as later, later:
        later.execute("INSERT INTO django_migrations VALUES (NULL, 'jobs', '9999_later', '2099-01-01')")
    assert "later version" in refusal("restore", bad, "--replace")
    assert (cluster.data / "gridweb.sqlite3").read_bytes() == database

    old, cluster.data = cluster.data, cluster.directory / "new"
    assert (
        "The next job is 501." in cluster.run("gridweb", "restore", file, "--skip", 500, "--data", cluster.data).stdout
    )
    cluster.start("--tls", "--no-agent")
    for name in "ca.crt", "secret-key":
        assert (cluster.data / name).read_bytes() == (old / name).read_bytes()
