"""What an agent and its shepherds say to each other, one JSON object a line.

Shepherds outlive an upgrade of the agent, so these types may only gain optional fields.
"""

import os

from gridweb_agent.inspection.sample import Layout, Sample
from gridweb_agent.wire import End, Feed, FileRequest, Hook, Launch, Output, RunKey, Start, Wanted, Wire, encode

ERRAND = b"!"  # asks the zygote for an errand; any other request is the name of a new shepherd


class Site(Wire):
    """What all the jobs of one agent have in common."""

    host: str
    arch: str
    sge_root: str
    shepherds: str  # the private directory of the shepherds' sockets and farewells
    socket: str  # where a job's q-commands connect
    open_files: int  # the limit that the agent was started with
    timezone: str | None = None

    def bin_directory(self) -> str:
        return os.path.join(self.sge_root, "bin", self.arch)

    def bash_env_path(self) -> str:
        return os.path.join(self.sge_root, "bash_env")

    def spool_directory(self, shepherd: str = "") -> str:
        return os.path.join(self.sge_root, "active_jobs", shepherd)

    def socket_path(self, shepherd: str) -> str:
        return os.path.join(self.shepherds, f"{shepherd}.sock")

    def farewell_path(self, shepherd: str) -> str:
        return os.path.join(self.shepherds, f"{shepherd}.last")


class Pinning(Wire):
    """What comes of the queue's `processors` and the job's -binding."""

    processors: list[int]  # those that it may run on
    bound: list[int] = []  # those that no other job is bound to meanwhile
    places: str = ""  # their cores, as PE_HOSTFILE has them
    outcome: str = ""  # for Start.binding


class TokenCommand(Wire):
    hook: Hook
    env: dict[str, str]


class Assign(Wire, tag=True):
    run: RunKey
    wanted: Wanted
    launch: Launch | None = None  # None for the same as in the last assignment
    pinning: Pinning | None = None
    tmpdir: str | None = None  # for a parallel task: the one that its job has on this host
    lease_ends: float | None = None  # on the boot clock


class Renew(Wire, tag=True):
    at: float
    lease_ends: float | None  # None withdraws the lease


class Want(Wire, tag=True):
    wanted: Wanted
    nice: int | None = None
    runs_again: bool = False


class Retire(Wire, tag=True):
    pass


class Instruction(Wire):
    do: Assign | Want | Renew | Retire | Feed


class Status(Wire):
    """A shepherd's current or last run. It is sent to each agent that connects, and whenever it changes."""

    pid: int
    run: RunKey | None = None
    wanted: Wanted = "run"
    tmpdir: str | None = None
    start: Start | None = None
    end: End | None = None
    usage: dict[str, float] = {}
    output: Output | None = None
    crash: str | None = None  # a traceback, for the agent's log


class Sweep(Wire):
    """Remove what a dead shepherd's job left behind."""

    shepherd: str
    owner: str
    tmpdir: str | None
    clear_token: TokenCommand | None = None


class Look(Wire):
    """Take a sample of a run, with the rights of `user`."""

    user: str
    shepherds: dict[int, int]  # each one's member of the run, by its pid
    layouts: dict[str, Layout]  # those that earlier readers have found


class Sight(Wire):
    sample: Sample | None = None
    layouts: dict[str, Layout] = {}
    error: str = ""


class Errand(Wire):
    read: FileRequest | None = None
    look: Look | None = None
    sweep: Sweep | None = None


class Lines:
    """Cuts a stream into whole lines."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def feed(self, data: bytes) -> list[bytes]:
        self._pieces.append(data)
        if b"\n" not in data:
            return []
        *lines, rest = b"".join(self._pieces).split(b"\n")
        self._pieces = [rest]
        return lines


def line(message: Wire) -> bytes:
    return encode(message) + b"\n"
