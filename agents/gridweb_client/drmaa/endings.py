"""How a task ended, in DRMAA's terms."""

import signal
from typing import NamedTuple

from gridweb_client.shapes import JobSummary, RunInfo

# A status is one of these, with the exit status or the signal's number in its low byte.
EXITED, SIGNALLED, CORE_DUMPED, ABORTED, NUMBER = 0x100, 0x200, 0x400, 0x800, 0xFF
SIGNALS = {number.name: number.value for number in signal.Signals}
# Programs expect each of these, and a host reports only what is not 0.
MEASURES = (
    *("cpu", "mem", "io", "iow", "vmem", "maxvmem", "ru_utime", "ru_stime", "ru_maxrss", "ru_ixrss", "ru_ismrss"),
    *("ru_idrss", "ru_isrss", "ru_minflt", "ru_majflt", "ru_nswap", "ru_inblock", "ru_oublock", "ru_msgsnd"),
    *("ru_msgrcv", "ru_nsignals", "ru_nvcsw", "ru_nivcsw"),
)
ACCOUNTED = "cpu", "mem", "io", "iow", "maxvmem"  # also given as acct_cpu and so on


class Ending(NamedTuple):
    status: int
    usage: dict[str, float]


def status_of(run: RunInfo | None) -> int:
    """Of a finished task, by its last run."""
    if not (run and (end := run["end"])) or end["never_ran"] or end["fate"] not in ("succeeded", "failed", "deleted"):
        return ABORTED
    if name := end["signal"]:
        return SIGNALLED | CORE_DUMPED * end["core_dumped"] | (SIGNALS.get(name) or int(name.split()[-1]))
    # A job that was lost, or whose epilog failed, must not pass for a success.
    if end["exit_status"] is None or (end["exit_status"] == 0 and end["fate"] == "failed"):
        return 0
    return EXITED | end["exit_status"]


def ending_of(job: JobSummary, run: RunInfo | None) -> Ending:
    status, usage = status_of(run), dict.fromkeys(MEASURES, 0.0) | (run["usage"] if run else {})
    ended = (run and run["ended_at"]) or 0
    started = (run and run["started_at"]) or ended
    killer = status & NUMBER if status & SIGNALLED else 0
    usage |= {f"acct_{name}": usage[name] for name in ACCOUNTED}
    usage |= {"submission_time": job["submitted_at"], "start_time": started, "end_time": ended}
    usage |= {"ru_wallclock": ended - started, "signal": killer}
    return Ending(status, usage | {"exit_status": shell_status(status)})


def shell_status(status: int) -> int:
    """As qacct gives it. For a program that asks for nothing else, only a success is 0."""
    return status & NUMBER if status & EXITED else 128 + (status & NUMBER) if status & SIGNALLED else 1


def signal_name(status: int) -> str:
    names = {number: name for name, number in SIGNALS.items()}
    return names.get(status & NUMBER, f"signal {status & NUMBER}") if status & SIGNALLED else ""
