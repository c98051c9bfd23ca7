"""qstat's table, and its listing by queue instance."""

from collections.abc import Iterable, Iterator
from itertools import chain

from gridweb.commands.formats import one_line, value_text
from gridweb.commands.job_table import Table, heading
from gridweb.commands.qstat.report import Report, Section

TASK_COLUMNS = "task-ID state cpu        mem     io      stat failed "
PENDING = " - PENDING JOBS" * 5
FINISHED = " --  FINISHED JOBS  -  FINISHED JOBS  -  FINISHED JOBS  -  FINISHED JOBS  --  "


def lines(report: Report) -> Iterable[str]:
    table = Table(report.columns)
    if report.sections is not None:
        return _full(report, report.sections, table)
    entries = report.running + report.pending + report.finished
    title = heading(report.columns) + TASK_COLUMNS * report.task_columns
    rule = "-" * (len(title) - 1 + 5 * report.columns.priority)
    return chain((title, rule), table.lines(entries)) if entries else ()


def _full(report: Report, sections: list[Section], table: Table) -> Iterator[str]:
    width, extended = report.name_width, report.columns.extended
    if sections:
        load_name = one_line(report.load_name)
        yield f"{'queuename':{width}.{width}} qtype resv/used/tot. {load_name:8.8} arch          states"
    for section in sections:
        queue = section.queue
        slots = f"{queue.reserved}/{queue.used}/{queue.slots}"
        load = "-NA-" if section.load_avg is None else f"{section.load_avg:.2f}"
        yield "-" * (width + (159 if extended else 51))
        arch = one_line(section.arch or "-NA-")
        yield f"{queue.name:{width}.{width}} {queue.type:5} {slots:14} {load:8} {arch:13.13} {queue.letters}"
        yield from (f"\t{one_line(reason)}" for _, reason in section.reasons)
        for attribute, source, value in section.resources:
            yield f"\t{source}:{attribute.name}={one_line(value_text(attribute, value))}"
        yield from table.lines(section.entries)
    for banner, entries in (PENDING, report.pending), (FINISHED, report.finished):
        if entries:
            rule = "#" * (186 if extended else 76)
            yield from chain(("", rule, banner, rule), table.lines(entries))
