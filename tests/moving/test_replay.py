import os
import random
from itertools import accumulate

import pytest

from gridweb.cluster.current import current
from gridweb.database import sql
from gridweb.language import workloads
from gridweb.language.errors import Invalid
from gridweb.moving.line_files import LineFile
from gridweb.replay import comparison, traces
from gridweb.replay.engine import Replay
from gridweb.replay.figures import figures_of
from gridweb.replay.hosts import Hosts, last_reports
from gridweb.replay.traces import DAY, FIRST_MONDAY, Job
from gridweb.scheduler.types import Demand
from gridweb.services import control
from support.accounting import START, line
from support.cluster import ALICE, targets
from support.settings import qconf, with_values


def job(submitted, seconds, owner="ann", slots=1, limit=None, **fields):
    fields |= {"pe": "mpi", "pe_slots": ((slots, slots),)} if slots > 1 else {}
    demand = Demand(owner, hard=(("h_rt", float(limit)),) if limit else (), **fields)
    return Job(FIRST_MONDAY + submitted, seconds, demand, (seconds * slots, 0, 0), None)


def replayed(jobs):
    replay, done = Replay(current(), Hosts(current(), last_reports()), jobs), []
    replay.play(done.append)
    assert sum(done) == len(jobs)
    return replay


def times(*jobs):
    """Each job's start and end."""
    runs = {id(run.job): run for run in replayed(jobs).finished}
    return [(runs[id(each)].started - FIRST_MONDAY, runs[id(each)].ends - FIRST_MONDAY) for each in jobs]


def read(tmp_path, text, pe=None):
    (tmp_path / "trace").write_text(text)
    return traces.in_order(traces.of_file(LineFile(tmp_path / "trace"), current(), pe), None)


def test_the_figures_of_two_full_rounds(played):
    figures = figures_of(replayed([job(0, 100, owner) for owner in ["ann"] * 8 + ["bo"] * 8]))
    assert (figures.ran, figures.span, figures.use, figures.slowdown) == (16, 200, 1, 1.5)
    assert (figures.waits.mean, figures.waits.longest, figures.fairness) == (50, 100, pytest.approx(0.9))
    assert [user.mean_wait for user in figures.users.values()] == [0, 100]


def test_backfill_takes_only_the_job_that_delays_no_reservation(played):
    first, wide = job(0, 100, slots=6, limit=100), job(1, 50, slots=8, limit=50, reserve=True)
    assert times(first, wide, job(2, 200, limit=200), job(3, 20, limit=20)) == [
        (0, 100),
        (100, 150),
        (150, 350),
        (3, 23),
    ]


def test_shares_of_three_to_one_hold_while_both_wait(played):
    for name in "ann", "bo":
        qconf("-Auser", "f", f=f"name {name}\noticket 0\nfshare 0\ndelete_time 0\ndefault_project NONE")
    qconf("-astnode", "/=1,/ann=3,/bo=1")
    qconf("-Msconf", "f", f=with_values(qconf("-ssconf"), weight_tickets_share=10000))
    chance = random.Random(3)
    users = figures_of(replayed([job(0, chance.randint(60, 900), owner) for owner in ("ann", "bo") * 400])).users
    assert users["ann"].contested_share == pytest.approx(0.75, rel=0.05)


def test_calendars_subordinates_and_limits_apply(played):
    queue = qconf("-sq", "all.q")
    qconf("-Aq", "f", f=with_values(queue, qname="top.q", hostlist="node1", slots=1, subordinate_list="all.q=1"))
    assert times(job(0, 100, queues=("all.q@node1",)), job(10, 30, queues=("top.q",))) == [(0, 130), (10, 40)]
    qconf("-Acal", "f", f="calendar_name closed\nyear NONE\nweek mon-wed=off")
    qconf("-mattr", "queue", "calendar", "closed", "top.q")
    qconf("-mattr", "queue", "h_rt", "60", "top.q")
    ((start, end),) = times(late := job(DAY, 100, queues=("top.q",)))
    assert 2 * DAY < start < 4 * DAY and end == start + 60  # whatever the time zone
    assert figures_of(replayed([late])).cut_short == 1


def test_a_job_that_never_runs_has_its_reason(played):
    qconf("-Acal", "f", f="calendar_name never\nyear NONE\nweek off")
    qconf("-mattr", "queue", "calendar", "never", "all.q@node2")
    jobs = [job(0, 1, slots=9), job(0, 1), Job(FIRST_MONDAY, 1, Demand("bo", hard=(("odd", "3"),)), (0, 0, 0), 7)]
    said = "\n".join(comparison.lines(comparison.compare(jobs, {"present": current()}, {})))
    assert "Jobs that never ran 2" in " ".join(said.split()) and "odd" in said and "9 slots" in said


def test_no_slot_is_used_twice_and_no_job_is_lost_or_early(played):
    chance = random.Random(11)
    arrivals = accumulate(chance.randint(0, 40) for _ in range(400))
    jobs = [job(at, chance.randint(0, 200), slots=chance.choice([1, 1, 2, 5, 8]), limit=200) for at in arrivals]
    runs = replayed(jobs).finished
    steps = sorted(step for run in runs for step in ((run.started, run.slots), (run.ends, -run.slots)))
    assert max(accumulate(slots for _, slots in steps)) == 8
    assert len(runs) == len(jobs) and all(run.started >= run.job.submitted for run in runs)


def test_the_history_counts_from_a_release_and_is_only_read(played):
    held = played.submit(hold=True, resources={"h_rt": 60})
    control.set_holds(ALICE, targets(held), on=False)
    played.settle()
    played.end(held, exit_status=0, usage={"cpu": 7})
    played.submit()
    played.settle()
    before = sql.counters()
    (only,) = traces.of_history()
    assert (only.demand, only.usage[0]) == (played.job(held).demand, 7)
    assert only.submitted > played.job(held).submitted_at
    assert (len(replayed([only]).finished), sql.counters()) == (1, before)


def test_an_accounting_file_gives_one_job_for_each_run_that_started(played, tmp_path):
    wide = {"granted_pe": "mpi", "slots": 3, "category": "-u ann -q all.q -l h_rt=600 -pe m* 2-4"}
    text = line(1, pe_taskid="1.node2", **wide) + line(1, waited=9, **wide) + line(2, start_time=0)
    first, second, again = read(tmp_path, text + line(3, 5, failed=25) + line(3, 5, waited=120))
    assert first == Job(
        START,
        100,
        Demand("ann", ("staff",), hard=(("h_rt", 600),), queues=("all.q",), pe="m*", pe_slots=((3, 3),)),
        (200, 0, 0),
        9,
    )
    assert (second.waited, again.waited) == (0, 20)


def test_a_standard_trace_falls_back_on_what_was_requested(played, tmp_path):
    rest = "-1 -1 -1 -1 -1"
    text = f"; UnixStartTime: 1000\n1 5 2 60 -1 -1 -1 4 90 -1 1 7 3 {rest}\n2 6 -1 -1 1 -1 -1 1 9 -1 5 7 3 {rest}\n"
    demand = Demand("user7", ("group3",), hard=(("h_rt", 90),), pe="mpi", pe_slots=((4, 4),))
    assert read(tmp_path, text, "mpi") == [Job(1005, 60, demand, (240, 0, 0), 2)]


@pytest.mark.parametrize("clean", ["# Version: 8.1.9\n" + line(1), "; Note: a trace\n1 5 2 60 1" + " -1" * 13 + "\n"])
def test_colour_codes_and_a_damaged_first_line_do_not_change_what_a_file_is(played, tmp_path, clean):
    (only,) = read(tmp_path, clean)
    coloured = "".join(f"\x1b[01;31m\x1b[K{each[:3]}\x1b[m{each[3:]}\x1b[0m\n" for each in clean.splitlines())
    assert read(tmp_path, coloured) == read(tmp_path, f"0:NONE:0\n{clean}") == [only]


def test_what_cannot_be_replayed_is_refused_for_what_it_is(played, tmp_path):
    with pytest.raises(Invalid, match="neither an accounting file nor a trace"):
        read(tmp_path, "qname all.q\nhostname node1\n")
    with pytest.raises(Invalid, match="--pe is for"):
        read(tmp_path, line(1), "mpi")
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(Invalid, match="no regular file"):
        LineFile(tmp_path / "pipe")


def test_a_damaged_line_of_a_trace_is_read_or_refused():
    chance = random.Random(5)
    for _ in range(500):
        words = [chance.choice(["1", "-1", "0", "2.5"] * 20 + ["1e99", "nan", "x", "", "1,5"]) for _ in range(18)]
        try:
            entry = workloads.parse_entry(" ".join(words))
        except Invalid:
            continue
        assert entry is None or (entry.seconds >= 0 and entry.processors >= 1 and entry.submitted >= 0)
