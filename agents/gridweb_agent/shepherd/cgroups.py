"""cgroup v2: where shepherds make their cgroups, and what the cpu and memory controllers hold a job to."""

import os
import time
from contextlib import suppress

from gridweb_agent.wire import NICE_STEP

PREFIX = "gridweb-"
AGENT_LEAF = "agent"  # systemd's DelegateSubgroup
ROOTS_OWN = "gridweb"
NEW_SECONDS = 10  # for which a cgroup may be empty because it is yet to be entered
CONTROLLERS = "cpu", "memory"
WEIGHT_OF_A_SLOT, LARGEST_WEIGHT = 100, 10_000  # the first is the kernel's default


def read(path: str) -> bytes:
    """A kernel file's content; empty if it has gone or is not ours to read."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""


def _write(cgroup: str, name: str, value: object) -> bool:
    """False if the kernel has no such file here, or refuses."""
    try:
        with open(os.open(os.path.join(cgroup, name), os.O_WRONLY | os.O_TRUNC), "wb", buffering=0) as file:
            file.write(str(value).encode())
    except OSError:
        return False
    return True


def enter(cgroup: str) -> bool:
    return _write(cgroup, "cgroup.procs", 0)


def find_parent() -> str | None:
    """The directory in which shepherds may make cgroups, if there is one."""
    mounts = (os.fsdecode(row).split() for row in read("/proc/self/mounts").splitlines())
    mount = next((fields[1] for fields in mounts if fields[2] == "cgroup2"), None)
    rows = os.fsdecode(read("/proc/self/cgroup")).splitlines()
    path = next((row.removeprefix("0::") for row in rows if row.startswith("0::")), None)
    if not (mount and path and os.access(mount + path, os.W_OK)):
        return None
    # The kernel hands controllers down only from a cgroup that holds no process, or from the root.
    own = mount + path
    if os.path.basename(own) == AGENT_LEAF and _hand_down(os.path.dirname(own)):
        return os.path.dirname(own)
    if path != "/" and _handed_down(mount):
        with suppress(OSError):
            os.makedirs(top := os.path.join(mount, ROOTS_OWN), exist_ok=True)
            if _hand_down(top):
                return top
    if not os.path.exists(os.path.join(own, "cgroup.type")):  # only the root has none
        _hand_down(own)
    return own


def _handed_down(cgroup: str) -> set[str]:
    return set(read(f"{cgroup}/cgroup.subtree_control").decode().split()).intersection(CONTROLLERS)


def _hand_down(cgroup: str) -> bool:
    return sum(_write(cgroup, "cgroup.subtree_control", f"+{name}") for name in CONTROLLERS) > 0


def remove_empty(parent: str) -> None:
    """Those of shepherds that have gone. The kernel refuses to remove one that is in use."""
    for name in os.listdir(parent):
        with suppress(OSError):
            path = os.path.join(parent, name)
            if name.startswith(PREFIX) and os.stat(path).st_mtime < time.time() - NEW_SECONDS:
                os.rmdir(path)


class Cgroup:
    """A shepherd lives in its own, and its jobs with it, which costs them nothing.

    A job with a memory limit gets a new one beside that, so that the kernel neither counts nor kills the shepherd.
    """

    def __init__(self, directory: str) -> None:
        self._directory = directory
        self._slots, self._weight = 1, WEIGHT_OF_A_SLOT
        self.limited: str | None = None

    @classmethod
    def join(cls, parent: str | None, shepherd: str) -> "Cgroup | None":
        if parent:
            with suppress(OSError):
                os.mkdir(directory := os.path.join(parent, PREFIX + shepherd))
                if enter(directory):
                    return cls(directory)
        return None

    def leave(self) -> None:
        # A parent that hands controllers down takes no process. `remove_empty` then finds this one.
        if enter(os.path.dirname(self._directory)):
            with suppress(OSError):
                os.rmdir(self._directory)

    def pids(self) -> set[int]:
        listed = (read(f"{cgroup}/cgroup.procs").split() for cgroup in (self._directory, self.limited) if cgroup)
        return {int(pid) for pids in listed for pid in pids}

    def begin(self, slots: int, most_memory: float | None) -> None:
        self._slots = slots
        self.renice(0)
        if most_memory is not None and "memory" in _handed_down(os.path.dirname(self._directory)):
            with suppress(OSError):  # the shepherd's watch still holds the limit
                os.mkdir(limited := f"{self._directory}-{os.urandom(4).hex()}")
                self.limited = limited
                values = {"memory.max": int(most_memory), "memory.swap.max": 0, "memory.oom.group": 1}
                for name, value in (values | {"cpu.weight": self._weight}).items():
                    _write(limited, name, value)

    def renice(self, nice: int) -> None:
        """Between cgroups only their weights count, and not their processes' nice values."""
        weight = max(min(round(WEIGHT_OF_A_SLOT * self._slots / NICE_STEP**nice), LARGEST_WEIGHT), 1)
        if weight != self._weight:
            self._weight = weight
            for cgroup in filter(None, (self._directory, self.limited)):
                _write(cgroup, "cpu.weight", weight)

    def ran_out_of_memory(self) -> bool:
        """Whether the kernel has killed for the job's own limit, and not for the host's want of memory."""
        rows = read(f"{self.limited}/memory.events").splitlines() if self.limited else ()
        return sum(name in (b"oom", b"oom_kill") and int(count) > 0 for name, count in map(bytes.split, rows)) == 2

    def end(self) -> None:
        if self.limited:
            with suppress(OSError):
                os.rmdir(self.limited)
            self.limited = None
