"""`make inspection`: each rank on a host of its own in the lab, under root's agents. Too slow for `make test`."""

import json
import os
import subprocess
from functools import partial
from pathlib import Path

import pytest

from support import mpi
from support.processes import eventually

CHECKOUT = Path(__file__).parents[2]
NAME = f"inspection-{os.getpid()}"
HOME = Path("/tmp/gridlab/labs", NAME, "home/user1")
HELPERS = (CHECKOUT / "tests/conformance/helpers.sh").read_text()
OPEN_MPI = *mpi.OPEN_MPI, "--mca", "btl", "self,tcp", "./openmpi"


def lab(verb, *arguments, check=True):
    done = subprocess.run(
        ["tests/lab/lab", verb, NAME, *arguments], cwd=CHECKOUT, capture_output=True, text=True, timeout=900
    )
    assert done.returncode == 0 or not check, done.stderr
    return done


def as_root(script):
    return lab("run", "bash", "-ec", f"{HELPERS}\n{script}").stdout


def inspect(job):
    return json.loads(lab("run", "-u", "user1", "gridweb", "inspect", "--json", job).stdout)


@pytest.fixture(scope="module", autouse=True)
def hosts():
    if os.geteuid():
        pytest.skip("the lab needs root")
    try:
        lab("up", "gridweb")
        as_root("add_pe spread 1 control_slaves=TRUE job_is_first_task=FALSE; hosts_in_order")
        for flavour in "openmpi", "mpich":
            mpi.build(HOME, flavour)
        yield
    finally:
        lab("down")


@pytest.fixture
def start():
    def submit(*command):
        options = "-terse", "-V", "-b", "y", "-j", "y", "-o", "out.$JOB_ID", "-pe", "spread", "3"
        job = lab("run", "-u", "user1", "qsub", *options, *command).stdout.strip()
        mpi.await_ranks(HOME / f"out.{job}")
        return job

    yield submit
    as_root("clear_jobs; rm -f /home/user1/stop")


def finish(job):
    """What a healthy job has printed by its end."""
    (HOME / "stop").touch()
    eventually(lambda: not lab("run", "qstat", "-u", "*").stdout, 180)
    assert as_root(f"acct {job} exit_status | sort -u").split() == ["exit_status", "0"]
    return sorted((HOME / f"out.{job}").read_text().splitlines())


@pytest.mark.parametrize("mode", mpi.HANGS)
def test_a_deadlock_is_named(start, mode):
    found = mpi.check_hang(partial(inspect, start(*OPEN_MPI, mode)), mode)
    assert [rank["host"] for rank in found["ranks"]] == ["node1", "node2", "node3"]
    if mode == "subcomm":
        assert mpi.messages(found["ranks"][2], "receives") == (("any", "any", 4, "reversed"),)


def test_fifty_inspections_of_a_healthy_job_raise_no_alarm_and_change_nothing(start):
    job = start(*OPEN_MPI, "healthy")
    inspections = [inspect(job) for _ in range(50)]
    assert {finding["kind"] for found in inspections for finding in found["findings"]} <= {"wait", "unreadable"}
    assert "moving" in {found["verdict"] for found in inspections} <= {"moving", "waiting", "unknown"}
    assert finish(job) == ["0 wrong", *["done"] * 3, *["ready"] * 3]


@pytest.mark.parametrize(
    ("mode", "wait"),
    [
        ("straggler", "Ranks 1-2 wait for rank 0, which is outside MPI."),
        ("helped", "Rank 0 waits for rank 1, which waits too but has another thread, which may yet send or receive."),
    ],
)
def test_waiting_for_work_that_goes_on_is_no_deadlock(start, mode, wait):
    job = start(*OPEN_MPI, mode)

    def waits():
        found = inspect(job)
        assert found["verdict"] != "deadlock"
        return mpi.texts(found, "wait")

    eventually(lambda: wait in waits(), 180)
    assert finish(job) == [*["done"] * 3, *["ready"] * 3]


def test_nothing_is_assumed_of_a_host_that_does_not_answer(start):
    job = start(*OPEN_MPI, "recv")
    as_root("kill -STOP $(cat /srv/agent-node3.pid)")
    try:
        found = inspect(job)
    finally:
        as_root("kill -CONT $(cat /srv/agent-node3.pid)")
    assert found["verdict"] == "unknown"
    assert "node3: the host does not answer." in mpi.texts(found, "unreadable")


def test_a_suspended_job_stays_stopped(start):
    job = start(*OPEN_MPI, "healthy")
    as_root(f"qmod -sj {job}")

    def states():
        found = inspect(job)
        assert found["verdict"] != "deadlock"
        return [rank["state"] for rank in found["ranks"]]

    eventually(lambda: states() == ["stopped"] * 3, 180)
    assert states() == ["stopped"] * 3
    as_root(f"qmod -usj {job}")
    assert "0 wrong" in finish(job)


def test_mpich_has_stacks_and_says_why_it_has_no_queues(start):
    job = start("mpirun.mpich", "./mpich", "recv")
    found = eventually(lambda: (each := inspect(job)) and mpi.calls(each) == ["MPI_Recv"] * 3 and each, 180)
    assert found["verdict"] == "unknown"
    assert [rank["queues"] for rank in found["ranks"]] == [None] * 3
    assert "Ranks 0-2: the message queues cannot be read" in mpi.texts(found, "unreadable")[0]
    assert found["stacks"][0]["ranks"] == [0, 1, 2]
    assert "receive_first" in [frame.get("function") for frame in found["stacks"][0]["stacks"][0]["frames"]]
