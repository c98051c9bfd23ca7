"""This host's load values, under Grid Engine's names."""

import os
from collections import Counter

from gridweb_agent.shepherd.tree import read

ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64", "i386": "x86", "i586": "x86", "i686": "x86"}


def architecture() -> str:
    machine = os.uname().machine
    return f"lx-{ARCHITECTURES.get(machine, machine)}"


def processors() -> int:
    return len(os.sched_getaffinity(0))


def _topology() -> dict[str, float | str]:
    threads: Counter[tuple[bytes, bytes]] = Counter()
    for number in sorted(os.sched_getaffinity(0)):
        directory = f"/sys/devices/system/cpu/cpu{number}/topology"
        threads[read(f"{directory}/physical_package_id"), read(f"{directory}/core_id") or b"%d" % number] += 1
    sockets: dict[bytes, str] = {}
    for (package, _), count in threads.items():
        sockets[package] = sockets.get(package, "S") + "C" + ("T" * count if count > 1 else "")
    layout = "".join(sockets.values())
    return {
        "m_socket": len(sockets),
        "m_core": len(threads),
        "m_thread": threads.total(),
        "m_topology": layout,
        "m_topology_inuse": layout,
    }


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
        self._fixed: dict[str, float | str] = {"arch": architecture(), "num_proc": self._processors, **_topology()}
        self._ticks = self._idle_ticks = 0

    def values(self) -> dict[str, float | str]:
        short, medium, long = os.getloadavg()
        loads = {"load_avg": medium, "load_short": short, "load_medium": medium, "load_long": long}
        normalised = {f"np_{name}": value / self._processors for name, value in loads.items()}
        return {**self._fixed, **loads, **normalised, **_memory(), "cpu": self._busy_percent()}

    def _busy_percent(self) -> float:
        """Since the last call."""
        with open("/proc/stat", "rb") as file:
            counts = [int(count) for count in file.readline().split()[1:9]]
        ticks, idle_ticks = sum(counts), counts[3] + counts[4]
        passed, idle = ticks - self._ticks, idle_ticks - self._idle_ticks
        self._ticks, self._idle_ticks = ticks, idle_ticks
        return round(100 * (1 - idle / passed), 1) if passed > 0 else 0
