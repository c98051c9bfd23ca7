import time

import pytest

from gridweb.cluster.kinds.people import ACCESS_LIST
from gridweb.cluster.kinds.sharing import QUOTA_SET
from gridweb.dispatch import advance
from gridweb.services import configuration
from gridweb.services.reasons import why_waiting
from support.browsing import signed_in
from support.cluster import ALICE, BOB, ROOT
from support.commands import command
from support.settings import qconf, with_values


@pytest.fixture(autouse=True)
def alice_may_reserve(played):
    configuration.update(ROOT, ACCESS_LIST, "arusers", {"entries": "alice"})


def in_an_hour():
    return time.strftime("%Y%m%d%H%M", time.gmtime(time.time() + 3600))


def live(played, *jobs):
    played.settle()
    return [len(played.job(job).progress.live) for job in jobs]


def test_a_reservation_keeps_its_slots_for_its_own_jobs_whatever_the_quotas(played):
    configuration.create(ROOT, QUOTA_SET, {"cap": {"enabled": True, "limit": ["users alice to slots=0"]}})
    assert command("qrsub -N demo -d 600 -pe mpi 6").out == "Your advance reservation 1 has been granted"
    inside, outside = played.submit(tasks="1-2", advance_reservation=1), played.submit(BOB, tasks="1-9")
    more = played.submit(tasks="1-9", advance_reservation=1)
    assert live(played, inside, outside, more) == [2, 2, 4]
    played.end(more)
    command(f"qdel {more}")
    assert live(played, outside) == [2]
    assert "kept for advance reservation 1" in why_waiting(played.job(outside)).summary
    assert "2/3/4" in command("qstat -f").out
    assert "demo" in signed_in(BOB).get("/sharing").text
    assert [command("qrdel 1", caller=caller).status for caller in (BOB, ALICE)] == [1, 0]
    played.settle()
    assert live(played, inside, outside) == [0, 8]


def test_only_jobs_that_end_before_a_maintenance_window_start(played):
    command(f"qrsub -a {in_an_hour()} -d 1:00:00 -pe mpi 8")
    jobs = [played.submit(resources=limit) for limit in ({}, {"h_rt": 7200}, {"h_rt": 600})]
    early = played.submit(advance_reservation=1)
    assert live(played, *jobs, early) == [0, 0, 1, 0]
    assert why_waiting(played.job(early)).standing == "deferred"
    assert command("qrstat").rows(0, 2) == ["1 w"]


def test_room_is_granted_once_and_not_where_jobs_may_still_run(played):
    played.submit(resources={"h_rt": 600})
    played.submit()
    played.settle()
    asked = (
        ("-d 60", 7),
        (f"-a {in_an_hour()} -d 60", 8),
        (f"-a {in_an_hour()} -d 60", 7),
        ("-d 9999", 1),
        ("-d 60", 6),
    )
    assert [command(f"qrsub {when} -pe mpi {slots}").status for when, slots in asked] == [1, 1, 0, 1, 0]


def test_its_end_takes_its_jobs_along(played, monkeypatch):
    command("qrsub -d 600")
    job = played.submit(tasks="1-2", advance_reservation=1)
    assert live(played, job) == [1]
    later = time.time() + 601
    monkeypatch.setattr(time, "time", lambda: later)
    advance.step()
    played.settle()
    assert played.job(job).state == "deleted"
    assert not command("qrstat -u *").out


@pytest.mark.parametrize(
    ("line", "caller", "words"),
    [
        ("qrsub -d 60", BOB, "arusers"),
        ("qrsub", ALICE, "end time or a duration"),
        ("qrsub -a 202001010000 -d 5", ALICE, "in the past"),
        ("qrsub -d INFINITY", ALICE, "duration"),
        ("qrsub -d 5 -N 7up", ALICE, "name"),
        ("qrsub -d 5 -m e", ALICE, "-m"),
        ("qsub -b y -ar 9 true", ALICE, "id 9 is invalid"),
        ("qsub -b y -ar 1 true", ALICE, "no access"),
        ("qsub -b y -ar 1 -l h_rt=601 true", BOB, "longer than"),
        ("qsub -b y -ar 1 -pe mpi 3 true", BOB, "no suitable queues"),
        ("qrstat -ar 9", BOB, "do not exist"),
        ("qrdel nothing", ALICE, "does not exist"),
    ],
)
def test_what_cannot_be_is_refused_by_name(line, caller, words):
    command("qrsub -d 600 -u bob -pe mpi 2")
    answer = command(line, caller=caller)
    assert answer.status and words in answer.err


def test_qrstat_shows_all_about_one():
    command("qrsub -N demo -d 600 -u bob,@arusers -pe smp 2 -q all.q@node2")
    shown = command("qrstat -ar 1", caller=BOB).values(" ")
    assert (shown["duration"], shown["granted_slots_list"]) == ("00:10:00", "all.q@node2=2")
    assert "<name>demo</name>" in command("qrstat -xml").out
    assert command("qrdel de*").out == "alice has deleted advance_reservation 1"


def test_a_maintenance_window_takes_whole_hosts_whatever_runs_there(played):
    endless = played.submit(resources={"h": "node1"})
    played.settle()
    granted = command("qrsub -a 203701010900 -d 3600 -hosts node1", caller=ROOT)
    assert granted.out == "Your advance reservation 1 has been granted"
    assert granted.err == f"These jobs may still run when it begins, and are not ended: {endless}."
    jobs = [played.submit(resources={"h": "node1"} | more) for more in ({}, {"h_rt": "60"})]
    played.settle()
    assert [played.job(job).state for job in jobs] == ["waiting", "running"]
    for options, refusal in {
        "-hosts @allhosts": "advance reservation 1 has room on node1",
        "-hosts node9": '"node9" names no execution host',
        "-hosts node2 -l h_rt=5": "takes whole hosts",
    }.items():
        assert refusal in command(f"qrsub -a 203701010930 -d 3600 {options}", caller=ROOT).err
    command("qconf -au alice arusers", caller=ROOT)
    assert "manager" in command("qrsub -d 60 -hosts node2").err


def test_a_maintenance_window_also_takes_the_slots_that_its_hosts_get_later(played):
    qconf("-mattr", "queue", "slots", "0", "all.q@node2")
    command("qrsub -a 203701010900 -d 3600 -hosts @allhosts", caller=ROOT)
    qconf("-Aq", "f", f=with_values(qconf("-sq", "all.q"), qname="new.q", slots=2))
    qconf("-mattr", "queue", "slots", "6", "all.q@node1")
    assert live(played, played.submit(tasks="1-20"), played.submit(tasks="1-20", resources={"h_rt": "60"})) == [0, 10]


def test_a_maintenance_window_names_the_jobs_beside_a_large_array(played, monkeypatch):
    monkeypatch.setattr("gridweb.services.advance.MOST_IN_THE_WAY", 2)
    assert live(played, played.submit(tasks="1-3"), played.submit()) == [3, 1]
    assert command("qrsub -a 203701010900 -d 3600 -hosts @allhosts", caller=ROOT).err.endswith(": 1, 2.")


@pytest.mark.parametrize("room", ["-hosts node2", "-q all.q@node2"])
def test_a_reservation_outlives_its_host_and_takes_nothing_from_others(played, room):
    command(f"qrsub -d 3600 -u alice {room}", caller=ROOT)
    inside = played.submit(advance_reservation=1)
    qconf("-dattr", "hostgroup", "hostlist", "node2", "@allhosts")
    qconf("-purge", "queue", "slots", "all.q@node2")
    qconf("-de", "node2")
    assert live(played, inside, played.submit(tasks="1-9")) == [0, 4]
    client = signed_in(ALICE)
    assert [client.get(page).status_code for page in ("/timeline", "/sharing", f"/jobs/{inside}")] == [200] * 3
    assert not command("qstat -f").status and not command("qrdel 1", caller=ROOT).status


def test_accounting_names_the_reservation_after_it_has_gone(played):
    command("qrsub -d 600 -u alice", caller=ROOT)
    asked_at = command("qrstat -ar 1").values(" ")["submission_time"]
    jobs = played.submit(advance_reservation=1), played.submit(), played.submit()
    played.settle()
    for job in jobs:
        played.end(job)
    command("qrdel 1", caller=ROOT)
    inside, outside = (command(f"qacct -j {job}").values(" ") for job in jobs[:2])
    assert (inside["arid"], outside["arid"], outside["ar_sub_time"]) == ("1", "undefined", "undefined")
    assert asked_at[-8:] in inside["ar_sub_time"]
    table = command("qacct -ar").out.splitlines()
    assert (table[0][:19], len(table[1]), table[3][:6]) == ("AR        WALLCLOCK", 118, "    1 ")
    assert [command(f"qacct -ar {id}").rows(0) for id in ("", 1, 7)] == [["0", "1"], ["1"], []]
    assert command("qacct -ar 1 -j").out.count("jobnumber") == 1


def test_a_job_cannot_be_altered_to_outlast_its_reservation(played):
    command("qrsub -d 600")
    job = played.submit(advance_reservation=1, hold=True)
    assert "longer than" in command(f"qalter -l h_rt=601 {job}").out
    assert command(f"qalter -l h_rt=300 {job}").status == 0
