"""qstat -xml"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache

from gridweb.commands.entries import Entry, Look
from gridweb.commands.formats import asked, slot_ranges, value_text
from gridweb.commands.job_table import Columns, contribution, usage_of
from gridweb.commands.job_text import of_kind
from gridweb.commands.markup import Node, document, escape, render
from gridweb.commands.qstat.report import Report, Section
from gridweb.jobs.models import Dependency
from gridweb.jobs.predecessors import FIELDS
from gridweb.services.listing import Requested

REASON_TAGS = {"a": "load-alarm-reason", "A": "suspend-alarm-reason", "E": "message"}
TICKETS = "tickets", "JB_override_tickets", "JB_jobshare", "otickets", "ftickets", "stickets"
PREDECESSORS = {
    Dependency.Kind.END: "predecessor_jobs",
    Dependency.Kind.TASKS: "ad_predecessor_jobs",
    Dependency.Kind.SUCCESS: "ok_predecessor_jobs",
    Dependency.Kind.FAILURE: "fail_predecessor_jobs",
}


def lines(report: Report) -> Iterator[str]:
    return document("job_info", _body(report))


def _body(report: Report) -> Iterator[str]:
    yield "  <queue_info>"
    yield from _jobs(report.running, report.columns, 2)
    for section in report.sections or ():
        yield from ("    <Queue-List>", *render(_queue(section), 3))
        yield from _jobs(section.entries, report.columns, 3)
        yield "    </Queue-List>"
    yield from ("  </queue_info>", "  <job_info>")
    yield from _jobs(report.pending + report.finished, report.columns, 2)
    yield "  </job_info>"


def _queue(section: Section) -> Iterator[Node]:
    queue = section.queue
    yield from (("name", queue.name), ("qtype", queue.type))
    yield from (("slots_used", queue.used), ("slots_resv", queue.reserved), ("slots_total", queue.slots))
    if section.load_avg is not None:
        yield "load_avg", f"{section.load_avg:.5f}"
    if section.arch:
        yield "arch", section.arch
    if queue.letters:
        yield "state", queue.letters
    yield from ((REASON_TAGS[letter], reason) for letter, reason in section.reasons)
    for attribute, source, value in section.resources:
        yield f'resource name="{escape(attribute.name)}" type="{source}"', value_text(attribute, value)


def _jobs(entries: Sequence[Entry], columns: Columns, depth: int) -> Iterator[str]:
    """One string for each job."""
    outer, inner = "  " * depth, "  " * (depth + 1)

    def text(nodes: Iterable[Node]) -> str:
        return "".join(f"{line}\n" for line in render(nodes, depth + 1))

    @cache
    def pieces(look: Look, requested: Requested | None) -> tuple[str, str, str]:
        after = _after_name(look, requested.department if requested else "", columns)
        details = _requests(look, requested, columns.binding) if requested and columns.requests else ()
        return text(_before_name(look, columns)), text(after), text(details)

    for job, look, tasks in entries:
        name, (before, after, details) = escape(job.name), pieces(look, columns.requested.get(job.id))
        if tasks:
            after += f"{inner}<tasks>{tasks}</tasks>\n"
        if columns.requests:
            after += f"{inner}<full_job_name>{name}</full_job_name>\n{details}"
        yield (
            f'{outer}<job_list state="{look.stage}">\n{inner}<JB_job_number>{job.id}</JB_job_number>\n'
            f"{before}{inner}<JB_name>{name}</JB_name>\n{after}{outer}</job_list>"
        )


def _before_name(look: Look, columns: Columns) -> Iterator[Node]:
    rank = look.priority
    yield "JAT_prio", f"{rank.value:.5f}"
    if columns.extended:
        yield "JAT_ntix", f"{rank.ntckts:.5f}"
    if columns.priority:
        yield "JB_nppri", f"{rank.npprior:.5f}"
    if columns.urgency:
        yield from (("JB_nurg", f"{rank.nurg:.5f}"), ("JB_rrcontr", f"{rank.rrcontr:.0f}"))
        yield from (("JB_wtcontr", f"{rank.wtcontr:.0f}"), ("JB_dlcontr", f"{rank.dlcontr:.0f}"))
    if columns.priority:
        yield "JB_priority", look.demand.priority


def _after_name(look: Look, department: str, columns: Columns) -> Iterator[Node]:
    yield "JB_owner", look.demand.owner
    if columns.extended:
        yield from (("JB_project", look.demand.project or ""), ("JB_department", department))
    yield "state", look.state
    since = datetime.fromtimestamp(look.since, columns.zone)
    yield "JAT_start_time" if look.run else "JB_submission_time", f"{since:%Y-%m-%dT%H:%M:%S}"
    if columns.urgency and look.demand.deadline is not None:
        yield "JB_deadline", f"{datetime.fromtimestamp(look.demand.deadline, columns.zone):%Y-%m-%dT%H:%M:%S}"
    if columns.extended:
        if used := usage_of(look):
            yield from ((f"{name}_usage", f"{used.get(name, 0):.5f}") for name in ("cpu", "mem", "io"))
        rank, demand = look.priority, look.demand
        tickets = rank.tckts, demand.override_tickets, demand.job_share, rank.otckt, rank.ftckt, rank.stckt
        yield from zip(TICKETS, map(int, tickets), strict=True)
        yield "JAT_share", f"{rank.share:.5f}"
    if columns.queue_width:
        yield "queue_name", look.queue
    if look.role:
        yield "master", look.role
    yield "slots", look.slots


def _requests(look: Look, requested: Requested, binding: bool) -> Iterator[Node]:
    spec = requested.spec
    if look.demand.pe:
        yield f'requested_pe name="{escape(look.demand.pe)}"', slot_ranges(look.demand.pe_slots)
    if look.run and look.run.grant.pe:
        yield f'granted_pe name="{escape(look.run.grant.pe)}"', look.run.grant.slots
    for each in asked(spec.resources, requested.attributes):
        yield (
            f'hard_request name="{escape(each.name)}" resource_contribution="{contribution(each, look.slots):f}"',
            each.text,
        )
    for each in asked(spec.soft_resources, requested.attributes):
        yield f'soft_request name="{escape(each.name)}"', each.text
    for tag, queues in ("hard", spec.queues), ("soft", spec.soft_queues), ("master_hard", spec.master_queues):
        yield from ((f"{tag}_req_queue", queue) for queue in queues)
    for kind, tag in PREDECESSORS.items():
        yield from ((f"{tag}_req", other) for other in getattr(spec, FIELDS[kind]))
        yield from ((tag, other) for other in of_kind(requested.predecessors, kind))
    if binding:
        yield "binding", requested.spec.binding or "NONE"
