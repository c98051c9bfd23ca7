"""The jobs to replay: from this cluster's history, an accounting file or a Standard Workload Format trace."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from operator import attrgetter

import msgspec
from msgspec.structs import replace

from gridweb.cluster.resolved import Configuration
from gridweb.database import sql
from gridweb.jobs import rows
from gridweb.jobs.categories import demand_of
from gridweb.language import accounting, workloads
from gridweb.language.configuration.half_lives import USAGES
from gridweb.language.errors import Invalid
from gridweb.moving.demands import Demands
from gridweb.moving.line_files import LineFile
from gridweb.moving.progress import progress
from gridweb.scheduler.types import Demand

PAGE = 5000
DAY = 86400
FIRST_MONDAY = 4 * DAY  # for a trace that does not say when it began
ONLY_FOR_TRACES = "--pe is for a Standard Workload Format trace; other histories name their jobs' parallel environments"


class Job(msgspec.Struct, gc=False):
    """One run of one task."""

    submitted: float
    seconds: float
    demand: Demand
    usage: tuple[float, ...]  # in the order of USAGES
    waited: float | None  # as it was recorded


def in_order(jobs: Iterable[Job], days: float | None) -> list[Job]:
    """Perhaps only those of the last days."""
    ordered = sorted(jobs, key=attrgetter("submitted"))
    return [job for job in ordered if job.submitted >= ordered[-1].submitted - days * DAY] if days else ordered


def of_file(file: LineFile, configuration: Configuration, pe: str | None) -> Iterable[Job]:
    """The first line that looks like either format decides, since earlier ones may be damaged."""
    lines = file.first_lines()
    for line in lines:
        if workloads.is_entry(line):
            return _of_trace(file, pe or "*")
        if accounting.is_accounting(line):
            if pe:
                raise Invalid(ONLY_FOR_TRACES)
            return _of_accounting(file, configuration)
    if lines:
        raise Invalid(f"{file.path} is neither an accounting file nor a trace in the Standard Workload Format")
    return ()


def of_history() -> Iterator[Job]:
    """Read in pages, since one long snapshot would keep the server's write-ahead log from being emptied."""
    released = defaultdict(list)
    for job_id, at in sql.select("SELECT job_id, at FROM jobs_event WHERE kind = 'released' ORDER BY at"):
        released[job_id].append(at)
    ends: dict[tuple[int, int], float] = {}  # of runs that their task outlived
    ((last,),) = sql.select("SELECT coalesce(max(id), 0) FROM jobs_run")
    with progress("Reading the history", last) as advance:
        for start in range(0, last, PAGE):
            runs = rows.runs_where("id > %s AND id <= %s ORDER BY id", start, start + PAGE)
            jobs = rows.jobs_by_id({run.job_id for run in runs})
            for run in runs:
                if run.started_at is None or run.ended_at is None or run.attempt < 0:  # see moving/history.py
                    continue
                releases, task, used = released.get(run.job_id, []), (run.job_id, run.task), run.usage
                since = [*releases[: bisect_right(releases, run.dispatched_at)][-1:], ends.pop(task, 0)]
                ready = max(jobs[run.job_id].submitted_at, *since)
                if run.outcome and not run.outcome.final:
                    ends[task] = run.ended_at
                usage, demand = (
                    tuple(used.get(name, 0) for name in USAGES),
                    _as_it_ran(run.category_id, run.grant.slots),
                )
                yield Job(ready, max(run.ended_at - run.started_at, 0), demand, usage, max(run.started_at - ready, 0))
            advance(PAGE)


@cache
def _as_it_ran(category: int, slots: int) -> Demand:
    demand = demand_of(category)
    return replace(demand, pe_slots=((slots, slots),) if demand.pe else (), immediate=False, advance_reservation=None)


def _of_accounting(file: LineFile, configuration: Configuration) -> Iterator[Job]:
    demands = Demands(configuration)
    of_tasks: dict[tuple[int, int], tuple[float, ...]] = {}  # a parallel job's own record comes after its tasks'
    ends: dict[tuple[int, int], float] = {}
    for record in file.records(accounting.parse_record, "Reading"):
        task, usage = (record.job_number, record.task_number), tuple(getattr(record, name) for name in USAGES)
        if task in of_tasks:
            usage = tuple(map(sum, zip(usage, of_tasks.pop(task), strict=True)))
        if record.is_pe_task:
            of_tasks[task] = usage
        elif record.start_time:
            ready = min(max(record.submission_time or record.start_time, ends.pop(task, 0)), record.start_time)
            if record.failed in accounting.RESCHEDULED:
                ends[task] = record.end_time
            yield Job(ready, record.ru_wallclock, demands.of(record), usage, record.start_time - ready)


def _of_trace(file: LineFile, pe: str) -> list[Job]:
    starts = [FIRST_MONDAY]

    def read_header(comment: str) -> None:
        starts.extend(filter(None, [workloads.start_time(comment)]))

    @cache
    def demand(user: int, group: int, processors: int, limit: float | None) -> Demand:
        hard = (("h_rt", limit),) if limit else ()
        serial = Demand(f"user{user}" if user >= 0 else "unknown", (f"group{group}",) * (group >= 0), hard=hard)
        return replace(serial, pe=pe, pe_slots=((processors, processors),)) if processors > 1 else serial

    return [
        Job(
            starts[-1] + entry.submitted,
            entry.seconds,
            demand(entry.user, entry.group, entry.processors, entry.requested_seconds),
            tuple(entry.cpu * (name == "cpu") for name in USAGES),
            entry.waited,
        )
        for entry in filter(None, file.records(workloads.parse_entry, "Reading", read_header))
    ]
