"""What one rank did between two samples, and if it was blocked throughout, on what."""

import re
from typing import NamedTuple

from gridweb.diagnosis.report import RankState
from gridweb_agent.inspection.calls import is_waiting, mpi_call
from gridweb_agent.inspection.sample import ANY, Message, Process, Queues, Thread

RECEIVING = frozenset({"MPI_Recv", "MPI_Probe", "MPI_Mprobe"})
SENDING = frozenset({"MPI_Send", "MPI_Ssend", "MPI_Rsend"})
EXCHANGING = frozenset({"MPI_Sendrecv", "MPI_Sendrecv_replace"})
AWAITING = frozenset({"MPI_Wait", "MPI_Waitall", "MPI_Waitany", "MPI_Waitsome"})
COLLECTIVE = re.compile(r"MPI_(Barrier|Bcast|(Allg|G)atherv?|Scatterv?|Alltoall[vw]?|Allreduce|Reduce\w*|Scan|Exscan)")
CREATING = re.compile(r"MPI_(Comm_(dup|split|create)\w*|Cart_(create|sub)|(Dist_g|G)raph_create\w*)")
POLLING = re.compile(r"MPI_(Test\w*|Im?probe|Request_get_status|Win_test)")
UNQUEUED = "waiting in MPI for something that is in no message queue"
FIRST_NONBLOCKING_TAG = -27  # and those below it
SYSTEM_LIBRARY = re.compile(r"\[vdso|lib(c|pthread)[.-]")
MPI_LIBRARY = re.compile(r"mca_|lib(event|open-(pal|rte)|pmix|mpi|uc[pst]|fabric|psm)")


class Operation(NamedTuple):
    message: Message
    is_send: bool


class Conduct(NamedTuple):
    state: RankState  # "waiting" if it is blocked
    queues: Queues | None = None
    call: str = ""
    operations: tuple[Operation, ...] = ()  # those that it may be blocked on
    needs_all: bool = False  # of them; otherwise the end of any one may let it go on
    way_out: str = ""  # what could let it go on, other than those
    problem: str = "not read in full in both samples"  # if its state is unknown


def is_mpis_own(thread: Thread) -> bool:
    """A thread that the library has started for itself."""
    libraries = {frame.library for frame in thread.stack if not SYSTEM_LIBRARY.match(frame.library)}
    return bool(libraries) and all(map(MPI_LIBRARY.match, libraries)) and not mpi_call(thread.stack)


def conduct_of(before: Process | None, now: Process) -> Conduct:
    assert now.rank
    queues, earlier = now.rank.queues, before.rank.queues if before and before.rank else None
    calls = {thread.id: call[0] for thread in now.threads if (call := mpi_call(thread.stack))}
    seen = Conduct("unknown", queues, next(iter(calls.values()), ""))
    if now.state in "Tt":
        return seen._replace(state="stopped")
    if not (before and queues and earlier) or queues.cut - {"unexpected"}:
        return seen
    if (queues.activity, queues.sends, queues.receives) != (earlier.activity, earlier.sends, earlier.receives):
        return seen._replace(state="moving")
    if queues.finishing and earlier.finishing:
        return seen._replace(state="finishing", call="MPI_Finalize")
    if not calls and not all(thread.stack for thread in now.threads):
        return seen
    waiting = _waiting_threads(before) & _waiting_threads(now)
    if not calls or calls.keys() - waiting or now.state == "D":
        return seen._replace(state="busy")
    return _blocked(seen, queues, list(calls.values()), _other_threads_may_act(before, now, waiting))


def _waiting_threads(process: Process) -> set[int]:
    return {thread.id for thread in process.threads if is_waiting(thread.stack)}


def _other_threads_may_act(before: Process, now: Process, waiting: set[int]) -> bool:
    dormant = {(thread.id, thread.dormant) for thread in before.threads if thread.dormant is not None}
    return now.thread_count > len(now.threads) or not all(
        thread.id in waiting or (thread.id, thread.dormant) in dormant or is_mpis_own(thread) for thread in now.threads
    )


def _blocked(seen: Conduct, queues: Queues, calls: list[str], other_threads: bool) -> Conduct:
    pending = [Operation(send, True) for send in queues.sends] + [Operation(each, False) for each in queues.receives]
    awaited = tuple(operation for operation in pending if operation.message.awaited)
    candidates = [_candidates(call, pending) for call in calls]
    if not all(candidates):
        return seen._replace(state="busy") if any(map(POLLING.fullmatch, calls)) else seen._replace(problem=UNQUEUED)
    seen = seen._replace(state="waiting")
    if queues.threaded and other_threads:
        seen = seen._replace(way_out="has another thread, which may yet send or receive")
    if calls == ["MPI_Waitall"] and awaited:
        return seen._replace(operations=awaited, needs_all=True)
    if queues.other_requests and AWAITING.intersection(calls):
        seen = seen._replace(way_out="may be waiting for a file or a window")
    return seen._replace(operations=tuple(dict.fromkeys(operation for some in candidates for operation in some)))


def _candidates(call: str, pending: list[Operation]) -> list[Operation]:
    """A request is marked as awaited only by some calls, and never if it is part of a non-blocking collective."""
    own = [operation for operation in pending if operation.message.tag >= ANY]
    own = [operation for operation in own if operation.message.awaited] or _newest(call, own)
    nonblocking = [operation for operation in pending if operation.message.tag <= FIRST_NONBLOCKING_TAG]
    collective = [operation for operation in pending if FIRST_NONBLOCKING_TAG < operation.message.tag < ANY]
    if call in RECEIVING | SENDING:
        return [operation for operation in own if operation.is_send == (call in SENDING)]
    if call in EXCHANGING:
        return own
    if call in AWAITING:
        return own + nonblocking
    if CREATING.fullmatch(call):
        return collective + nonblocking
    return collective if COLLECTIVE.fullmatch(call) else []


def _newest(call: str, operations: list[Operation]) -> list[Operation]:
    """A blocking receive is its communicator's newest, and so the last of it in the queue."""
    if call not in RECEIVING:
        return operations
    return list({operation.message.context: operation for operation in operations if not operation.is_send}.values())
