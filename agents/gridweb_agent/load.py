"""This host's load values, under Grid Engine's names."""

import os
from collections.abc import Collection

from gridweb_agent.cores import find_cores, topology
from gridweb_agent.shepherd.cgroups import read

ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64", "i386": "x86", "i586": "x86", "i686": "x86"}


def has_idle_processor() -> bool:
    """Right now, not counting the caller. The kernel counts for the whole machine; if it does not tell, there is."""
    fields = read("/proc/loadavg").split()
    return not fields or int(fields[3].partition(b"/")[0]) <= (os.cpu_count() or 1)


def architecture() -> str:
    machine = os.uname().machine
    return f"lx-{ARCHITECTURES.get(machine, machine)}"


def processors() -> int:
    return len(os.sched_getaffinity(0))


def _memory() -> dict[str, float]:
    rows = (row.split() for row in read("/proc/meminfo").splitlines())
    size = {row[0]: int(row[1]) * 1024 for row in rows}
    memory, swap = (size[b"MemTotal:"], size[b"MemAvailable:"]), (size[b"SwapTotal:"], size[b"SwapFree:"])
    kinds = {"mem": memory, "swap": swap, "virtual": (memory[0] + swap[0], memory[1] + swap[1])}
    values: dict[str, float] = {}
    for kind, (total, free) in kinds.items():
        values |= {f"{kind}_total": total, f"{kind}_free": free, f"{kind}_used": total - free}
    return values


class Gauge:
    def __init__(self) -> None:
        self._processors = processors()
        self.cores = find_cores()
        self._fixed: dict[str, float | str] = {
            "arch": architecture(),
            "num_proc": self._processors,
            "m_socket": self.cores[-1].place[0] + 1,
            "m_core": len(self.cores),
            "m_thread": self._processors,
            "m_topology": topology(self.cores),
        }
        self._ticks = self._idle_ticks = 0

    def values(self, bound: Collection[int]) -> dict[str, float | str]:
        short, medium, long = os.getloadavg()
        loads = {"load_avg": medium, "load_short": short, "load_medium": medium, "load_long": long}
        normalised = {f"np_{name}": value / self._processors for name, value in loads.items()}
        in_use: dict[str, float | str] = {"m_topology_inuse": topology(self.cores, bound)}
        return {**self._fixed, **in_use, **loads, **normalised, **_memory(), "cpu": self._busy_percent()}

    def _busy_percent(self) -> float:
        """Since the last call."""
        with open("/proc/stat", "rb") as file:
            counts = [int(count) for count in file.readline().split()[1:9]]
        ticks, idle_ticks = sum(counts), counts[3] + counts[4]
        passed, idle = ticks - self._ticks, idle_ticks - self._idle_ticks
        self._ticks, self._idle_ticks = ticks, idle_ticks
        return round(100 * (1 - idle / passed), 1) if passed > 0 else 0
