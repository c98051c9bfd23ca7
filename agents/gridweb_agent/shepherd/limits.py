"""A job's limits: those that the kernel holds for each process, and those measured over its whole tree."""

import math
import resource
from collections.abc import Mapping

from gridweb_agent.shepherd.spawn import Rlimits

RLIMITS = {
    "cpu": resource.RLIMIT_CPU,
    "fsize": resource.RLIMIT_FSIZE,
    "data": resource.RLIMIT_DATA,
    "stack": resource.RLIMIT_STACK,
    "core": resource.RLIMIT_CORE,
    "rss": resource.RLIMIT_RSS,
    "vmem": resource.RLIMIT_AS,
}
MEASURED = "cpu", "vmem", "rss"
LARGEST_RLIMIT = 2**63 - 1


def rlimits(limits: Mapping[str, float]) -> Rlimits:
    found = {}
    for name, kind in RLIMITS.items():
        hard = limits.get(f"h_{name}", math.inf)
        soft = min(limits.get(f"s_{name}", math.inf), hard)
        if soft < LARGEST_RLIMIT:
            found[kind] = math.ceil(soft), math.ceil(hard) if hard < LARGEST_RLIMIT else resource.RLIM_INFINITY
    return found


def any_measured(limits: Mapping[str, float]) -> bool:
    return any(name[2:] in MEASURED for name in limits)


def exceeded(limits: Mapping[str, float], usage: Mapping[str, float]) -> dict[str, str]:
    """For each limit that is passed, words such as "over h_vmem 100M, used 512M". Run time is "rt"."""
    return {
        name: overrun(name, limit, usage[name[2:]])
        for name, limit in limits.items()
        if name[2:] in usage and usage[name[2:]] > limit
    }


def overrun(name: str, limit: float, used: float) -> str:
    show = _seconds if name[2:] in ("rt", "cpu") else _size
    return f"over {name} {show(limit)}, used {show(used)}"


def _seconds(seconds: float) -> str:
    return f"{round(seconds, 1):.12g}s"


def _size(size: float) -> str:
    power = min(int(max(size, 1)).bit_length() - 1, 40) // 10
    return f"{round(size / 1024**power, 1):.12g}{('', 'K', 'M', 'G', 'T')[power]}"
