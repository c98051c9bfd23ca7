"""What the end of a run means: its accounting code, its reason, and what becomes of its task."""

import signal
from typing import Literal

import msgspec

from gridweb_agent.wire import End, Failure

Fate = Literal["succeeded", "failed", "deleted", "rescheduled", "retried", "error"]
Ending = Literal["", "delete", "reschedule"]

RESCHEDULE_STATUS, ERROR_STATUS = 99, 100
# Grid Engine's `failed` codes.
FAILED_TEXTS = {
    1: "assumedly before job",
    8: "in prolog",
    10: "in pestart",
    13: "in pestop",
    15: "in epilog",
    22: "execd doesn't know this job",
    24: "migrating",
    25: "rescheduling",
    26: "opening input/output file",
    27: "searching requested shell",
    28: "changing into working directory",
    30: "application error returned",
    37: "qmaster enforced h_rt, h_cpu, or h_vmem limit",
    100: "assumedly after job",
}
FAILURES: dict[Failure, tuple[int, Fate]] = {
    "owner": (1, "failed"),
    "host": (1, "retried"),
    "prolog": (8, "retried"),
    "pe_start": (10, "retried"),
    "pe_stop": (13, "failed"),
    "epilog": (15, "failed"),
    "migrated": (24, "rescheduled"),
    "lost": (22, "failed"),
    "cut_off": (25, "rescheduled"),
    "stdin": (26, "error"),
    "output": (26, "error"),
    "shell": (27, "error"),
    "workdir": (28, "error"),
    "limit": (37, "failed"),
    "killed": (100, "failed"),
}
QUEUE_FAULTS = frozenset({"host", "prolog", "pe_start", "pe_stop", "epilog"})
SIGNAL_NAMES = {number.value: number.name for number in signal.Signals}


class Result(msgspec.Struct, frozen=True, omit_defaults=True):
    fate: Fate
    reason: str  # one plain sentence
    failed: int = 0  # a key of FAILED_TEXTS
    exit_status: int | None = None
    signal: int | None = None
    core_dumped: bool = False
    never_ran: bool = False

    @property
    def final(self) -> bool:
        """Whether the task is done with, and does not wait again."""
        return self.fate in ("succeeded", "failed", "deleted")

    @property
    def shell_status(self) -> int:
        """As qacct gives it. A run with no exit status never looks like a success."""
        if self.signal:
            return 128 + self.signal
        return 1 if self.exit_status is None else self.exit_status


def signal_name(number: int) -> str:
    return SIGNAL_NAMES.get(number, f"signal {number}")


def printable(text: str) -> str:
    """A reason may quote a path that is not UTF-8."""
    return text.encode(errors="replace").decode()


def judge(end: End, ending: Ending, started: bool) -> Result:
    failed, fate = _verdict(end)
    reason = printable(end.reason) or _describe(end)
    if ending == "reschedule" and end.failure == "killed":
        failed, fate, reason = 25, "rescheduled", "killed to be rescheduled"
    elif ending == "delete" and (end.failure == "killed" or fate not in ("succeeded", "failed")):
        fate, reason = "deleted", "killed: the job was deleted" if started else "deleted before it started"
    if end.attached and (fate == "error" or (started and fate in ("rescheduled", "retried"))):
        fate = "failed"
    return Result(fate, reason, failed, end.exit_status, end.signal, end.core_dumped, not started)


def blames_queue(end: End) -> bool:
    """Whether the next job would fail there too."""
    return end.failure in QUEUE_FAULTS and end.hook_status not in (RESCHEDULE_STATUS, ERROR_STATUS)


def _verdict(end: End) -> tuple[int, Fate]:
    status = end.hook_status if end.failure else end.exit_status
    asks = end.failure or not end.attached  # to a qrsh, every status is a plain one
    if asks and status == RESCHEDULE_STATUS:
        return 25, "rescheduled"
    if asks and status == ERROR_STATUS:
        return 30, "error"
    if end.failure:
        return FAILURES[end.failure]
    return 100 if end.signal else 0, "succeeded" if status == 0 else "failed"


def _describe(end: End) -> str:
    if end.signal:
        return f"killed by {signal_name(end.signal)}" + ", core dumped" * end.core_dumped
    meaning = {RESCHEDULE_STATUS: ", which asks for another run", ERROR_STATUS: ", which asks for the error state"}
    return f"exited with status {end.exit_status}{'' if end.attached else meaning.get(end.exit_status or 0, '')}"
