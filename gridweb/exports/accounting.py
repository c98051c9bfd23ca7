"""Finished runs as the lines of Grid Engine's accounting file, and as JSON lines."""

from collections.abc import Iterator
from itertools import chain

from gridweb.cluster.current import current
from gridweb.cluster.resolved import Configuration
from gridweb.commands.qacct.record import COUNTS, SIZES, category_text
from gridweb.database import sql
from gridweb.jobs.categories import demand_of
from gridweb.services import accounting
from gridweb.services.accounting import Record
from gridweb.summaries.sources import MEASURED
from gridweb.summaries.tally import ENDED_AFTER
from gridweb_agent.wire import encode

HEADING = "# Version: 8.1.9\n# \n# Written by Gridweb. To rotate it, move it away.\n# \n"  # some readers skip 4 lines
WITHIN_FIELD = str.maketrans({":": ";", "\n": " ", "\r": " "})
RESOURCE_USAGE = *SIZES, *(f"ru_{name}" for name in COUNTS)
WITH_FRACTION = "ru_maxrss", "ru_inblock"
RESOURCE_FORMAT = ":".join("{:f}" if name in WITH_FRACTION else "{:.0f}" for name in RESOURCE_USAGE)


def finished(after: int, last: int) -> dict[int, list[Record]]:
    """The records of the runs that ended in these events, by id and in that order."""
    ids = [run for (run,) in sql.select(f"{ENDED_AFTER} %s AND id <= %s ORDER BY id", [after, last])]
    found = {record.run.id: record for record in accounting.records_by_id(ids)}
    return {run: accounting.itemised(found[run]) for run in ids}


def _records(after: int, last: int) -> Iterator[Record]:
    return chain.from_iterable(finished(after, last).values())


def classic_lines(after: int, last: int) -> Iterator[str]:
    configuration = current()
    return (classic_line(configuration, record) for record in _records(after, last))


def json_lines(after: int, last: int) -> Iterator[str]:
    return (
        encode(accounting.describe_record(record), may_be_infinite=False).decode() for record in _records(after, last)
    )


def classic_line(configuration: Configuration, record: Record) -> str:
    run, used, result = record.run, record.run.usage, record.run.outcome
    assert result and run.ended_at is not None
    queue, grant = configuration.queue_settings.get((run.queue, run.host)), run.grant
    # A run that never started has neither time, as in Grid Engine.
    started, ended = (run.started_at, run.ended_at) if run.started_at else (0, 0)
    reservation, reserved_at = accounting.reservation_of(record)
    utime, stime, cpu, mem, io, iow = (used.get(name, 0) for name in MEASURED)
    return (
        f"{joined(run.queue, run.host, record.group, record.owner, record.name, run.job_id, record.account)}"
        f":{queue.priority if queue else 0}:{int(record.submitted_at)}:{int(started)}:{int(ended)}"
        f":{result.failed}:{result.shell_status}:{max(ended - started, 0):.0f}:{utime:f}:{stime:f}"
        f":{RESOURCE_FORMAT.format(*[used.get(name, 0) for name in RESOURCE_USAGE])}"
        f":{joined(demand_of(run.category_id).project or 'NONE', record.department, grant.pe or 'NONE')}"
        f":{grant.slots}:{run.task if record.is_array else 0}:{cpu:f}:{mem:f}:{io:f}"
        f":{joined(category_text(run.category_id))}:{iow:f}:{record.pe_task or 'NONE'}:{used.get('maxvmem', 0):f}"
        f":{reservation}:{int(reserved_at)}"
    )


def joined(*fields: object) -> str:
    texts = list(map(str, fields))
    line = ":".join(texts)
    if line.count(":") < len(texts) and line.isprintable():  # nearly always, and translating is slow
        return line
    return ":".join(text.translate(WITHIN_FIELD) for text in texts)
