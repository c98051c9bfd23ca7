"""This host's cores, and which of them a job's -binding gets. Only `find_cores` does I/O."""

import os
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from gridweb_agent.shepherd.cgroups import read
from gridweb_agent.shepherd.messages import Pinning
from gridweb_agent.wire import Binding, Launch


class Core(NamedTuple):
    place: tuple[int, int]  # socket and core, counted from 0 with no gaps
    processors: tuple[int, ...]  # the kernel's numbers for its threads


def find_cores() -> list[Core]:
    """Those that this process may use, in order."""
    sockets: dict[bytes, dict[bytes, list[int]]] = {}
    for number in sorted(os.sched_getaffinity(0)):
        directory = f"/sys/devices/system/cpu/cpu{number}/topology"
        cores = sockets.setdefault(read(f"{directory}/physical_package_id"), {})
        cores.setdefault(read(f"{directory}/core_id") or b"%d" % number, []).append(number)
    return [
        Core((socket, core), tuple(threads))
        for socket, cores in enumerate(sockets.values())
        for core, threads in enumerate(cores.values())
    ]


def topology(cores: Sequence[Core], used: Collection[int] = ()) -> str:
    """Such as SCTTCTT. A core with a processor in use is in lower case, and so is a socket with no other."""
    text = ""
    for socket in _by_socket(cores):
        letters = ""
        for core in socket:
            own = "C" + "T" * len(core.processors) * (len(core.processors) > 1)
            letters += own.lower() if any(number in used for number in core.processors) else own
        text += ("s" if letters.islower() else "S") + letters
    return text


def pin(cores: Sequence[Core], used: Collection[int], launch: Launch) -> Pinning:
    """`used` holds the processors that other jobs are bound to."""

    def allowed(number: int) -> bool:
        return not launch.processors or any(low <= number <= high for low, high in launch.processors)

    everywhere = [number for core in cores for number in core.processors if allowed(number)]
    binding = launch.binding
    if not binding:
        return Pinning(everywhere)
    free = {core for core in cores if any(map(allowed, core.processors)) and set(core.processors).isdisjoint(used)}
    chosen = _choose(cores, free, binding, binding.count or launch.slots)
    if not chosen:
        why = f"its request did not fit the free cores, {len(free)} of {len(cores)}" if free else "no core was free"
        return Pinning(everywhere, outcome=f"unbound: {why}")
    bound = sorted(number for core in chosen for number in core.processors if allowed(number))
    places = ":".join(f"{socket},{core}" for (socket, core), _ in sorted(chosen))
    return Pinning(bound if binding.instance == "set" else everywhere, bound, places, topology(cores, bound))


def _choose(cores: Sequence[Core], free: set[Core], binding: Binding, count: int) -> Sequence[Core]:
    """All that were asked for, or none."""
    options: Iterable[Sequence[Core]]
    if binding.strategy == "explicit":
        places = set(binding.cores)
        count, options = len(places), [[core for core in cores if core.place in places]]
    elif binding.strategy == "linear" and not binding.cores:
        options = [_packed(cores, free)[:count]]
    else:
        firsts = (index for index, core in enumerate(cores) if not binding.cores or core.place == binding.cores[0])
        options = (cores[first :: binding.step or 1][:count] for first in firsts)
    return next((option for option in options if len(option) == count and free.issuperset(option)), ())


def _packed(cores: Sequence[Core], free: set[Core]) -> list[Core]:
    """The free cores: those of empty sockets first, and then by the room in their socket."""
    sockets = sorted(_by_socket(cores), key=lambda own: (not free.issuperset(own), -len(free.intersection(own))))
    return [core for socket in sockets for core in socket if core in free]


def _by_socket(cores: Sequence[Core]) -> list[list[Core]]:
    return [list(socket) for _, socket in groupby(cores, lambda core: core.place[0])]
