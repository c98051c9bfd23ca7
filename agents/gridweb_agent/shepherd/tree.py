"""Finding the processes of a job.

A shepherd is the subreaper of its job, so they are all its descendants, but finding those takes a walk through
/proc. Where it can, a shepherd lives in a cgroup of its own instead, which lists them at no cost per job.
"""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

from gridweb_agent.shepherd.cgroups import Cgroup, read

PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
TICKS = os.sysconf("SC_CLK_TCK")


class Process(NamedTuple):
    pid: int
    parent: int
    cpu: float  # with that of the children that it has waited for
    vmem: int
    rss: int


def describe(pids: Iterable[int]) -> list[Process]:
    found = []
    for pid in pids:
        if fields := read(f"/proc/{pid}/stat").rpartition(b")")[2].split():
            cpu = sum(map(int, fields[11:15])) / TICKS
            found.append(Process(pid, int(fields[1]), cpu, int(fields[20]), int(fields[21]) * PAGE_BYTES))
    return found


def family(roots: Collection[int], processes: Iterable[Process]) -> set[int]:
    """The roots and their descendants."""
    children: dict[int, list[int]] = {}
    for process in processes:
        children.setdefault(process.parent, []).append(process.pid)
    found = list(roots)
    for pid in found:
        found += children.pop(pid, ())
    return set(found)


def signal_all(pids: Iterable[int], number: int) -> None:
    for pid in pids:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


class Tree:
    """The processes below this one."""

    def __init__(self, cgroup: Cgroup | None) -> None:
        self.cgroup = cgroup
        self._pid = os.getpid()
        self._strangers: set[tuple[int, int]] = set()

    def processes(self, sparing: Collection[int] = ()) -> list[Process]:
        found = self._in_cgroup() or self._descendants()
        spared = family(sparing, found)
        return [process for process in found if process.pid not in spared]

    def signal(self, number: int, sparing: Collection[int] = ()) -> bool:
        """Signal each process once, and those that it forked meanwhile. Says whether there was any."""
        done: set[int] = set()
        for _ in range(20):  # a process that survives the signal may fork for ever
            fresh = {process.pid for process in self.processes(sparing)} - done
            if not fresh:
                break
            signal_all(sorted(fresh), number)
            done |= fresh
        return bool(done)

    def renice(self, nice: int, sparing: Collection[int] = ()) -> None:
        """Each thread has a value of its own. Only root may lower one."""
        for process in self.processes(sparing):
            with suppress(OSError):
                for thread in os.listdir(f"/proc/{process.pid}/task"):
                    with suppress(OSError):
                        os.setpriority(os.PRIO_PROCESS, int(thread), nice)
        if self.cgroup:
            self.cgroup.renice(nice)

    def _in_cgroup(self) -> list[Process]:
        return describe(self.cgroup.pids() - {self._pid, 0}) if self.cgroup else []

    def _descendants(self) -> list[Process]:
        # A stranger never becomes a descendant, so it is read only once. The inode tells a reused pid apart.
        with os.scandir("/proc") as entries:
            present = {(int(entry.name), entry.inode()) for entry in entries if entry.name.isdigit()}
        known = present & self._strangers
        processes = describe(pid for pid, _ in present - known if pid != self._pid)
        strangers = family({0, *(pid for pid, _ in known)}, processes)
        self._strangers = {entry for entry in present if entry[0] in strangers}
        ours = family([self._pid], processes)
        return [process for process in processes if process.pid in ours]
