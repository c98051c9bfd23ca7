"""The MPI programs of tests/inspection/hang.c, and what an inspection of three ranks must find in each."""

import ctypes.util
import os
import platform
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

from support.processes import eventually

SOURCE = Path(__file__).parents[1] / "inspection/hang.c"
OPEN_MPI = "mpirun.openmpi", "--allow-run-as-root", "--bind-to", "none", "--mca", "mpi_yield_when_idle", "1"
WORLD = "MPI_COMM_WORLD"
YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")
needs_tracing = pytest.mark.skipif(
    platform.machine() != "x86_64"
    or not ctypes.util.find_library("dw")
    or (os.geteuid() > 0 and YAMA.exists() and int(YAMA.read_text()) > 0),
    reason="needs x86-64, libdw and leave to trace",
)


class Hang(NamedTuple):
    """The queues are rank 0's, as (peer, tag, bytes, communicator)."""

    calls: list[str]
    cycle: list[int]
    sends: tuple = ()
    receives: tuple = ()
    unexpected: tuple = ()
    mismatch: str = ""


def _ring(call, **queues):
    return Hang([call] * 3, [0, 1, 2], **{name: (each,) for name, each in queues.items()})


HANGS = {
    **dict.fromkeys(("recv", "threads", "join"), _ring("MPI_Recv", receives=(1, 100, 40, WORLD))),
    "ssend": _ring("MPI_Ssend", sends=(1, 200, 20, WORLD), unexpected=(2, 202, 20, WORLD)),
    "bigsend": _ring("MPI_Send", sends=(1, 300, 2**22, WORLD), unexpected=(2, 302, 2**22, WORLD)),
    "probe": _ring("MPI_Probe", receives=(1, 700, None, WORLD)),
    "irecv": Hang(["MPI_Wait"] * 3, [0, 1, 2], receives=((1, 400, 24, WORLD), (2, 401, 4, WORLD))),
    "waitall": Hang(
        ["MPI_Waitall"] * 3,
        [0, 2, 1],
        sends=((2, 411, 4, WORLD),),
        receives=((1, 410, 24, WORLD),),
        unexpected=((1, 411, 4, WORLD),),
        mismatch="rank 0 waits for tag 410 from rank 1, but rank 1 has sent it tag 411",
    ),
    "unexpected": Hang(
        ["MPI_Recv"] * 3,
        [0, 2, 1],
        receives=((2, 8, 16, WORLD),),
        unexpected=((2, 7, 16, WORLD),),
        mismatch="rank 0 waits for tag 8 from rank 2, but rank 2 has sent it tag 7",
    ),
    "subcomm": Hang(["MPI_Recv"] * 3, [0, 2], receives=((2, 500, 4, "reversed"),)),
    "barrier": Hang(
        ["MPI_Recv", "MPI_Barrier", "MPI_Barrier"],
        [0, 1],
        receives=((1, 600, 4, WORLD),),
        unexpected=((1, "collective", 0, WORLD), (2, "collective", 0, WORLD)),
    ),
    "finalize": Hang(["MPI_Recv", "MPI_Finalize", "MPI_Finalize"], [0, 1], receives=((1, 650, 4, WORLD),)),
}


def build(directory, flavour="openmpi"):
    if not shutil.which(compiler := f"mpicc.{flavour}"):
        pytest.skip(f"{compiler} is not on the PATH")
    subprocess.run([compiler, "-g", "-pthread", SOURCE, "-o", program := Path(directory, flavour)], check=True)
    return program


def await_ranks(output):
    eventually(lambda: output.exists() and output.read_text().count("ready") == 3, 180)


def start_locally(cluster, mode):
    """As job 1, on the host of `gridweb up`."""
    command = *OPEN_MPI, "--oversubscribe", "-np", "3", build(cluster.work), mode
    cluster.run("qsub", "-cwd", "-b", "y", "-j", "y", "-o", "out", *command)
    await_ranks(cluster.work / "out")


def calls(found):
    return [rank["call"] for rank in found["ranks"]]


def messages(rank, queue):
    return tuple((each["peer"], each["tag"], each["size"], each["communicator"]) for each in rank["queues"][queue])


def texts(found, kind):
    return [finding["text"] for finding in found["findings"] if finding["kind"] == kind]


def check_hang(inspect, mode):
    hang = HANGS[mode]

    def settled():
        """On a crowded machine a rank may get no turn in time, and the answer is then rightly a weaker one."""
        found = inspect()
        stuck = [rank for rank in found["ranks"] if rank["state"] in ("deadlocked", "finishing")]
        return len(stuck) == 3 and len(stuck[0]["queues"]["unexpected"]) >= len(hang.unexpected) and found

    found = eventually(settled, 180)
    assert found["verdict"] == "deadlock"
    assert calls(found) == hang.calls
    assert [finding["ranks"] for finding in found["findings"] if finding["kind"] == "cycle"] == [hang.cycle]
    for queue in "sends", "receives", "unexpected":
        assert messages(found["ranks"][0], queue) == getattr(hang, queue)
    assert texts(found, "tag_mismatch")[:1] == [f"Likely a tag mismatch: {hang.mismatch}."] * bool(hang.mismatch)
    return found
