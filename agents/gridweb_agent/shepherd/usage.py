"""What a job has used, under qacct's names."""

import os
import resource
from functools import cache

from gridweb_agent.shepherd.cgroups import read
from gridweb_agent.shepherd.tree import Process

GIB = 2**30
RUSAGE_NAMES = (
    *("ru_utime", "ru_stime", "ru_maxrss", "ru_ixrss", "ru_idrss", "ru_isrss", "ru_minflt", "ru_majflt"),
    *("ru_nswap", "ru_inblock", "ru_oublock", "ru_msgsnd", "ru_msgrcv", "ru_nsignals", "ru_nvcsw", "ru_nivcsw"),
)


def _transferred(counters: bytes) -> int:
    """The bytes read and written by a process and by the children that it has waited for."""
    fields = counters.split(maxsplit=4)
    return int(fields[1]) + int(fields[3]) if fields else 0


@cache
def _own_counters() -> list[int]:
    """Kept open, since opening them costs a twentieth of a short job. A kernel may be built without them."""
    return [os.open(path, os.O_RDONLY) for path in ("/proc/self/io", "/proc/thread-self/io") if os.path.exists(path)]


def _transferred_by_reaped() -> int:
    with_children, alone = [_transferred(os.pread(file, 256, 0)) for file in _own_counters()] or (0, 0)
    return with_children - alone


def proportional_rss(processes: list[Process]) -> int:
    """Resident memory with each shared page counted once. It is slow to measure."""
    total = 0
    for process in processes:
        figures = read(f"/proc/{process.pid}/smaps_rollup").partition(b"\nPss:")[2].split()
        total += int(figures[0]) * 1024 if figures else process.rss
    return total


class Meter:
    def __init__(self) -> None:
        self._reaped: dict[str, float] = {}
        self._earlier_bytes = _transferred_by_reaped()
        self._live: dict[str, float] = {}

    def count_reaped(self, rusage: resource.struct_rusage) -> None:
        for name, value in zip(RUSAGE_NAMES, rusage, strict=True):
            if value:
                before = self._reaped.get(name, 0)
                self._reaped[name] = max(before, value) if name == "ru_maxrss" else before + value

    def sample(self, processes: list[Process]) -> dict[str, float]:
        before = self._live
        vmem = sum(process.vmem for process in processes)
        rss = sum(process.rss for process in processes)
        transferred = sum(_transferred(read(f"/proc/{process.pid}/io")) for process in processes)
        self._live = {
            "cpu": self._reaped_cpu() + sum(process.cpu for process in processes),
            "mem": before.get("mem", 0),
            "io": (self._reaped_bytes() + transferred) / GIB,
            "vmem": vmem,
            "maxvmem": max(vmem, before.get("maxvmem", 0)),
            "rss": rss,
            "maxrss": max(rss, before.get("maxrss", 0)),
        }
        # Grid Engine integrates memory over CPU time, not over the time that has passed.
        self._live["mem"] += vmem / GIB * max(0, self._live["cpu"] - before.get("cpu", 0))
        return self._live

    def total(self) -> dict[str, float]:
        live = self._live
        figures = {
            **self._reaped,
            "cpu": max(self._reaped_cpu(), live.get("cpu", 0)),
            "mem": live.get("mem", 0),
            "io": max(self._reaped_bytes() / GIB, live.get("io", 0)),
            "maxvmem": live.get("maxvmem", 0),
        }
        return {name: value for name, value in figures.items() if value}

    def _reaped_cpu(self) -> float:
        return self._reaped.get("ru_utime", 0) + self._reaped.get("ru_stime", 0)

    def _reaped_bytes(self) -> int:
        return max(0, _transferred_by_reaped() - self._earlier_bytes)
