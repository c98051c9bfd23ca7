"""Jobs in the fixed columns of qstat and qhost -j."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo

from gridweb.commands.entries import Entry, Look
from gridweb.commands.formats import Asked, asked, duration, one_line, short_time, slot_ranges
from gridweb.commands.job_text import of_kind
from gridweb.jobs.models import Dependency
from gridweb.jobs.predecessors import FIELDS
from gridweb.services.listing import Requested

NO_TASKS = " " * 7
PREDECESSORS = {
    Dependency.Kind.END: "Predecessor Jobs",
    Dependency.Kind.TASKS: "Predecessor Array Jobs",
    Dependency.Kind.SUCCESS: "Predecessor Jobs to succeed",
    Dependency.Kind.FAILURE: "Predecessor Jobs to fail",
}


@dataclass
class Columns:
    zone: tzinfo
    queue_width: int = 30  # 0 where the lines stand under their queue instance
    indent: str = ""
    roles: bool = False  # -g t
    extended: bool = False  # -ext
    urgency: bool = False  # -urg
    priority: bool = False  # -pri
    requests: bool = False  # -r
    binding: bool = True
    requested: Mapping[int, Requested] = field(default_factory=dict)  # for -ext and -r


def heading(columns: Columns) -> str:
    extended, urgency, priority = columns.extended, columns.urgency, columns.priority
    parts = (
        "job-ID  prior   ",
        "nurg    " * (priority or urgency),
        "npprior " * priority,
        "ntckts  " * (priority or extended),
        "urg      rrcontr  wtcontr  dlcontr  " * urgency,
        " ppri " * priority,
        "name       user         ",
        "project          department " * extended,
        "state ",
        "submit/start at     " * (urgency or not extended),
        " deadline           " * urgency,
        "cpu        mem     io      tckts ovrts otckt ftckt stckt share " * extended,
        f"{'queue':{columns.queue_width}} ",
        "master" if columns.roles else "slots",
        " ja-task-ID ",
    )
    return "".join(parts)


class Table:
    def __init__(self, columns: Columns) -> None:
        self.columns = columns
        self._times: dict[int, str] = {}

    def lines(self, entries: Sequence[Entry]) -> Iterator[str]:
        columns = self.columns
        indent, requested = columns.indent, columns.requested.get
        rendered: dict[tuple[Look, Requested | None], tuple[str, str, str]] = {}
        for job, look, tasks in entries:
            key = look, requested(job.id)
            before, after, details = rendered.get(key) or rendered.setdefault(key, self._render(*key))
            line = f"{indent}{str(job.id).rjust(7)}{before}{job.name[:10].ljust(10)}{after}{tasks or NO_TASKS}"
            if look.continues:
                line = (self._place(look) + (tasks or NO_TASKS)).rjust(len(line))
            elif details:
                line += f"\n{_detail('Full jobname:', job.name)}\n{details}"
            yield line

    def _render(self, look: Look, requested: Requested | None) -> tuple[str, str, str]:
        """What stands before a job's name, after it, and with -r below it."""
        columns = self.columns
        details = _request_lines(look, requested, columns.binding) if requested and columns.requests else ()
        return (
            self._before_name(look),
            self._after_name(look, requested.department if requested else ""),
            "\n".join(details),
        )

    def _before_name(self, look: Look) -> str:
        columns, rank = self.columns, look.priority
        text = f" {rank.value:.5f} "
        if columns.priority or columns.urgency:
            text += f"{rank.nurg:.5f} "
        if columns.priority:
            text += f"{rank.npprior:.5f} "
        if columns.priority or columns.extended:
            text += f"{rank.ntckts:.5f} "
        if columns.urgency:
            text += "".join(f"{part:8.0f} " for part in (rank.urg, rank.rrcontr, rank.wtcontr, rank.dlcontr))
        return f"{text}{look.demand.priority:5d} " if columns.priority else text

    def _after_name(self, look: Look, department: str) -> str:
        columns, text = self.columns, f" {look.demand.owner:<12.12} "
        if columns.extended:
            text += f"{look.demand.project or 'NA':<16.16} {department:<10.10} "
        text += f"{look.state:<5.5} "
        if columns.urgency or not columns.extended:
            second = int(look.since)
            if second not in self._times:
                self._times[second] = short_time(second, columns.zone)
            text += f"{self._times[second]} "
        if columns.urgency:
            deadline = look.demand.deadline
            text += f"{'' if deadline is None else short_time(deadline, columns.zone):20}"
        if columns.extended:
            rank = look.priority
            tickets = rank.tckts, look.demand.override_tickets, rank.otckt, rank.ftckt, rank.stckt
            text += f"{_usage(look):27}{''.join(f'{int(each):5d} ' for each in tickets)}{rank.share:.2f}  "
        return text + self._place(look)

    def _place(self, look: Look) -> str:
        width = self.columns.queue_width
        queue = f"{look.queue:<{width}.{width}} " if width else ""
        return f"{queue}{look.role:<6} " if self.columns.roles else f"{queue}{look.slots:5d} "


def usage_of(look: Look) -> dict[str, float]:
    """Only the master's line has it."""
    return look.run.usage if look.run and look.queue == f"{look.run.queue}@{look.run.host}" else {}


def _usage(look: Look) -> str:
    if not (used := usage_of(look)):
        return "NA         NA      NA" if look.run else ""
    return f"{duration(used.get('cpu', 0), always_days=True)} {used.get('mem', 0):.5f} {used.get('io', 0):.5f} "


def contribution(request: Asked, slots: int) -> float:
    """To the job's urgency."""
    if not (request.attribute and request.attribute.urgency):
        return 0.0
    return request.attribute.urgency * (request.number * slots or 1)


def _detail(label: str, text: str) -> str:
    return f"       {label:17} {one_line(text)}"


def _request_lines(look: Look, requested: Requested, binding: bool) -> Iterator[str]:
    spec, run = requested.spec, look.run
    rows = []
    if run:
        rows.append(("Master Queue:", f"{run.queue}@{run.host}"))
    if look.demand.pe:
        rows.append(("Requested PE:", f"{look.demand.pe} {slot_ranges(look.demand.pe_slots)}"))
    if run and run.grant.pe:
        rows.append(("Granted PE:", f"{run.grant.pe} {run.grant.slots}"))
    if spec.checkpoint:
        rows.append(("Checkpoint Env.:", spec.checkpoint))
    needed = asked(spec.resources, requested.attributes)
    hard = [f"{each.name}={each.text} ({contribution(each, look.slots):f})" for each in needed]
    soft = [f"{each.name}={each.text}" for each in asked(spec.soft_resources, requested.attributes)]
    for label, requests in ("Hard Resources:", hard), ("Soft Resources:", soft):
        rows += ((label * (index == 0), text) for index, text in enumerate(requests or [""]))
    lists: dict[str, Sequence[object]] = {
        "Hard requested queues:": spec.queues,
        "Soft requested queues:": spec.soft_queues,
        "Master task hard requested queues:": spec.master_queues,
    }
    for kind, label in PREDECESSORS.items():
        lists[f"{label} (request):"], lists[f"{label}:"] = (
            getattr(spec, FIELDS[kind]),
            of_kind(requested.predecessors, kind),
        )
    rows += ((label, ", ".join(map(str, values))) for label, values in lists.items() if values)
    if binding:
        rows.append(("Binding:", spec.binding or "NONE"))
    return (_detail(*row) for row in rows)


def entry_as_data(entry: Entry, columns: Columns) -> dict[str, object]:
    """The same columns, for -json."""
    job, look, tasks = entry
    data: dict[str, object] = {
        "id": job.id,
        "tasks": tasks or None,
        "name": job.name,
        "owner": job.owner,
        "project": look.demand.project,
        "state": look.state,
        "priority": look.priority.value,
        "submitted_at": job.submitted_at,
        "started_at": look.since if look.run else None,
        "queue": look.queue or None,
        "slots": look.slots,
    }
    if columns.roles:
        data["role"] = look.role or None
    if columns.priority or columns.urgency or columns.extended:
        data["priority_parts"] = look.priority._asdict()
    if columns.extended:
        data |= {"department": columns.requested[job.id].department, "usage": usage_of(look)}
    if columns.requests:
        data["requests"] = columns.requested[job.id].spec
    return data
