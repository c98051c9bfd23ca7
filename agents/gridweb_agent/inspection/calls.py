"""What a stack says about MPI."""

import re
from collections.abc import Sequence

from gridweb_agent.inspection.sample import Frame

CALL = re.compile(r"P?(MPI_[A-Z][a-z0-9_]+)")
# Open MPI waits in these, and nowhere else. The first leaves no frame when it ends by yielding.
WAITING = frozenset({"opal_progress", "ompi_sync_wait_mt", "sched_yield", "__sched_yield"})


def mpi_call(stack: Sequence[Frame]) -> tuple[str, int] | None:
    """The function of MPI that the program has called, and the index of its frame."""
    for index in reversed(range(len(stack))):
        if match := CALL.fullmatch(stack[index].function):
            return match[1], index
    return None


def is_waiting(stack: Sequence[Frame]) -> bool:
    """In a call of MPI, which neither works on data nor has called the program back."""
    if not (call := mpi_call(stack)):
        return False
    inner, entry, outer = stack[: call[1]], stack[call[1]], stack[call[1] + 1 :]
    callers = {frame.library for frame in (*outer[:1], *outer[-1:])} - {entry.library, "libc.so.6"}
    return any(frame.function in WAITING for frame in inner) and not any(frame.library in callers for frame in inner)
