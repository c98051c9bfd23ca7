"""One accounting record, as qacct -j prints it."""

import signal
from collections.abc import Iterator
from datetime import tzinfo
from functools import lru_cache

from gridweb.cluster.current import current
from gridweb.commands.formats import RULE, long_time, one_line, size, slot_ranges
from gridweb.jobs.categories import demand_of
from gridweb.jobs.results import FAILED_TEXTS, SIGNAL_NAMES, Result
from gridweb.language.values import UNITS, brief_memory
from gridweb.scheduler.types import Requests
from gridweb.services.accounting import Record, reservation_of

SIZES = "ru_maxrss", "ru_ixrss", "ru_ismrss", "ru_idrss", "ru_isrss"  # in KiB
COUNTS = "minflt", "majflt", "nswap", "inblock", "oublock", "msgsnd", "msgrcv", "nsignals", "nvcsw", "nivcsw"


def record_lines(record: Record, zone: tzinfo, with_reason: bool) -> Iterator[str]:
    run, used, result = record.run, record.run.usage, record.run.outcome
    assert result and run.ended_at is not None
    queue, started = current().queue_settings.get((run.queue, run.host)), run.started_at
    reservation, reserved_at = reservation_of(record)
    values = {
        "qname": _padded(run.queue),
        "hostname": _padded(run.host),
        "group": _padded(record.group),
        "owner": _padded(record.owner),
        "project": _padded(demand_of(run.category_id).project or "NONE"),
        "department": _padded(record.department),
        "jobname": _padded(record.name),
        "jobnumber": _padded(run.job_id),
        "taskid": _padded(run.task) if record.is_array else "undefined",
        "account": _padded(record.account),
        "priority": _padded(queue.priority if queue else 0),
        "qsub_time": long_time(record.submitted_at, zone),
        "start_time": long_time(started, zone) if started else "-/-",
        "end_time": long_time(run.ended_at, zone) if started else "-/-",
        "granted_pe": _padded(run.grant.pe or "NONE"),
        "slots": _padded(run.grant.slots),
        "failed": f"{result.failed:<3} " + (f": {FAILED_TEXTS.get(result.failed, 'other')}" if result.failed else " "),
        "exit_status": _exit_status(result),
        "ru_wallclock": f"{max(run.ended_at - started, 0) if started else 0:.0f}s",
        **{name: f"{used.get(name, 0):.3f}s" for name in ("ru_utime", "ru_stime")},
        **{name: f"{size(used.get(name, 0) * UNITS['K'])}B" for name in SIZES},
        **{f"ru_{name}": _padded(int(used.get(f"ru_{name}", 0))) for name in COUNTS},
        "cpu": f"{used.get('cpu', 0):.3f}s",
        "mem": f"{size(used.get('mem', 0) * UNITS['G'])}Bs",
        "io": f"{size(used.get('io', 0) * UNITS['G'])}B",
        "iow": f"{used.get('iow', 0):.3f}s",
        "maxvmem": f"{size(used.get('maxvmem', 0))}B",
        "arid": _padded(reservation) if reservation else "undefined",
        "ar_sub_time": long_time(reserved_at, zone) if reservation else "undefined",
        "category": category_text(run.category_id),
    }
    yield RULE
    yield from (f"{key:12} {value}" for key, value in values.items())
    if with_reason:
        yield f"{'reason':12} {one_line(result.reason)}"


def _padded(value: object) -> str:
    return f"{value!s:20}"


def _exit_status(result: Result) -> str:
    status = result.shell_status
    return _padded(status) + (f" ({signal.strsignal(status - 128)})" if status - 128 in SIGNAL_NAMES else "")


@lru_cache(maxsize=1024)
def category_text(category: int) -> str:
    """The run's requests, as options."""
    demand = demand_of(category)
    soft = _options({"-q": ",".join(demand.soft_queues), "-l": _requests(demand.soft)})
    options = {"-q": ",".join(demand.queues), "-masterq": ",".join(demand.master_queues), "-l": _requests(demand.hard)}
    options |= {"-soft": soft, "-pe": f"{demand.pe} {slot_ranges(demand.pe_slots)}" if demand.pe else ""}
    options["-ckpt"] = demand.checkpoint or ""
    return _options(options) or "NONE"


def _options(options: dict[str, str]) -> str:
    return " ".join(f"{flag} {text}" for flag, text in options.items() if text)


def _requests(requests: Requests) -> str:
    return ",".join(f"{name}={_value(name, value)}" for name, value in requests)


def _value(name: str, value: float | str) -> str:
    if isinstance(value, str):
        return value
    kind = attribute.type if (attribute := current().attributes.get(name)) else None
    return brief_memory(value) if kind == "MEMORY" else str(bool(value)).upper() if kind == "BOOL" else f"{value:.15g}"
