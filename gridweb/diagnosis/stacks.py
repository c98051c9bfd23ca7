"""Groups the processes whose threads are in the same places."""

from collections import Counter
from collections.abc import Iterable
from itertools import groupby, takewhile

from gridweb.diagnosis.conduct import is_mpis_own
from gridweb.diagnosis.report import StackGroup, ThreadStack
from gridweb.diagnosis.wording import ranks_named
from gridweb_agent.inspection.calls import mpi_call
from gridweb_agent.inspection.sample import Frame, Process, Thread

STARTERS = frozenset({"__libc_start_call_main", "__libc_start_main", "start_thread"})  # the same in every stack
Place = tuple[str, int]  # a host and a pid


def group_stacks(processes: Iterable[tuple[str, Process]]) -> tuple[list[StackGroup], dict[Place, int]]:
    """The groups, those of ranks first, and the number of each process's."""
    groups: dict[tuple[str | None, frozenset[ThreadStack]], list[tuple[str, Process]]] = {}
    for host, process in sorted(processes, key=lambda each: _order(each[1])):
        if stacks := _stacks(process):
            world = process.rank.world if process.rank else None
            groups.setdefault((world, frozenset(stacks)), []).append((host, process))
    found, numbers = [], dict[Place, int]()
    for number, members in enumerate(groups.values(), 1):
        host, first = members[0]
        ranks = [process.rank.number for _, process in members if process.rank]
        others = f" and {len(members) - 1} more" * (len(members) > 1)
        name = first.command.partition(" ")[0].rpartition("/")[2]
        title = ranks_named(ranks).capitalize() if ranks else f"{name}, {first.pid} on {host}{others}"
        found.append(StackGroup(number, title, ranks, _stacks(first)))
        numbers |= {(host, process.pid): number for host, process in members}
    return found, numbers


def _order(process: Process) -> tuple[bool, str, int]:
    return (False, process.rank.world, process.rank.number) if process.rank else (True, "", 0)


def _stacks(process: Process) -> list[ThreadStack]:
    shown = (thread for thread in process.threads if thread.id == process.pid or not is_mpis_own(thread))
    return [ThreadStack(count, frames) for frames, count in Counter(map(_frames, shown)).items() if frames]


def _frames(thread: Thread) -> tuple[Frame, ...]:
    """A waiting rank spins through the library, so no two would ever be in quite the same place."""
    stack = list(takewhile(lambda frame: frame.function not in STARTERS, thread.stack)) or thread.stack
    # A run of nameless frames in one file says no more than one of them.
    stack = [each for frame, run in groupby(stack) for each in (run if frame.function else [frame])]
    if call := mpi_call(stack):
        return Frame(call[0], stack[call[1]].library), *stack[call[1] + 1 :]
    return tuple(stack)
