"""A thread's registers and the top of its stack, taken so that the thread can tell nothing of it.

PTRACE_ATTACH, which debuggers and eu-stack use, sends a SIGSTOP that outlives a tracer that is killed. PTRACE_SEIZE
sends no signal, and the kernel lets the thread go when its tracer ends, however that happens. So each capture has a
tracer thread of its own, whose end is the only way in which anything is ever released.
"""

import ctypes
import errno
import os
import signal
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from gridweb_agent.inspection.memory import Memory
from gridweb_agent.shepherd.cgroups import read

PTRACE_POKEUSER, PTRACE_GETREGS, PTRACE_SEIZE, PTRACE_INTERRUPT = 6, 12, 0x4206, 0x4207
INTERRUPTED = signal.SIGTRAP | 128 << 8  # PTRACE_EVENT_STOP
WALL = 0x40000000
ERESTARTNOHAND = 514
STOP_SECONDS = 1
STACK_BYTES = 2**15

# The rest is x86-64's.
REGISTER_WORDS, RAX, ORIG_RAX = 27, 10, 15  # of user_regs_struct
DWARF_ORDER = 10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16
SP, PC = 7, 16  # DWARF's numbers
NO_CALL, CLOSE, FUTEX = -1, 3, 202
FUTEX_WAITS, FUTEX_PRIVATE = (0, 9), 128
# The calls that the kernel resumes where they were. Others, such as epoll_wait, would fail or come up short.
# poll, select, pause, nanosleep, wait4, sigsuspend, restart_syscall, clock_nanosleep, waitid, pselect, ppoll
RESUMED = frozenset({NO_CALL, 7, 23, 34, 35, 61, 130, 219, 230, 247, 270, 271})

_ptrace = ctypes.CDLL(None).ptrace
_ptrace.argtypes, _ptrace.restype = [ctypes.c_long] * 4, ctypes.c_long


class Capture(NamedTuple):
    registers: dict[int, int]  # by DWARF's numbers
    stack: bytes  # from the stack pointer on
    dormant: int | None = None


def capture(memory: Memory, pid: int, thread: int, siblings: Collection[int]) -> Capture | None:
    """A thread that sleeps in a call that a stop would disturb is not stopped. Only two registers are then known."""
    task = f"/proc/{pid}/task/{thread}"
    call = [int(word, 0) for word in read(f"{task}/syscall").split() if word != b"running"]
    if (not call or call[0] in RESUMED) and (stopped := _stopped(memory, thread)):
        return stopped
    if not call:
        return None
    dormant = _times_scheduled(task) if _waits_for_a_sibling(call, siblings) else None
    return Capture({SP: call[-2], PC: call[-1]}, memory.up_to(call[-2], STACK_BYTES), dormant)


def _waits_for_a_sibling(call: list[int], siblings: Collection[int]) -> bool:
    if call[0] != FUTEX:
        return False
    operation, value, timeout = call[2:5]
    return operation & 0x7F in FUTEX_WAITS and not timeout and bool(operation & FUTEX_PRIVATE or value in siblings)


def _times_scheduled(task: str) -> int:
    return sum(int(row.split()[1]) for row in read(f"{task}/status").splitlines() if b"voluntary_ctxt_switches:" in row)


def _stopped(memory: Memory, thread: int) -> Capture | None:
    found: list[Capture] = []

    def trace() -> None:
        with suppress(ChildProcessError):
            if registers := _seize(thread):
                found.append(Capture(registers, memory.up_to(registers[SP], STACK_BYTES)))

    tracer = threading.Thread(target=trace)
    tracer.start()
    tracer.join()
    return found[0] if found else None


def _seize(thread: int) -> dict[int, int] | None:
    if _ptrace(PTRACE_SEIZE, thread, 0, 0) or _ptrace(PTRACE_INTERRUPT, thread, 0, 0):
        return None
    deadline, pause = time.monotonic() + STOP_SECONDS, 1e-5
    # WNOWAIT leaves a signal that has stopped the thread, or its exit status, to be delivered once it is let go.
    while not (stop := os.waitid(os.P_PID, thread, os.WSTOPPED | os.WEXITED | os.WNOHANG | os.WNOWAIT | WALL)):
        if time.monotonic() > deadline:
            return None
        time.sleep(pause := min(2 * pause, 0.001))
    words = (ctypes.c_long * REGISTER_WORDS)()
    if _ptrace(PTRACE_GETREGS, thread, 0, ctypes.addressof(words)):
        return None
    if stop.si_status == INTERRUPTED and words[RAX] == -errno.EINTR and words[ORIG_RAX] not in (NO_CALL, CLOSE):
        _ptrace(PTRACE_POKEUSER, thread, 8 * RAX, -ERESTARTNOHAND)  # it had just entered such a call: make it again
    return {number: words[place] % 2**64 for number, place in enumerate(DWARF_ORDER)}
