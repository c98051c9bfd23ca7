"""Who used what, and when. Each answer costs the same however long the history is."""

import re
from datetime import date
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta

from gridweb.cluster.current import current
from gridweb.database import sql
from gridweb.database.dialect import date_of
from gridweb.dispatch.launch import UNLIMITED, launch_for
from gridweb.jobs.categories import demand_of
from gridweb.jobs.rows import JobRow, RunRow
from gridweb.language.errors import NotFound
from gridweb.language.spec import JobSpec
from gridweb.language.values import parse_number
from gridweb.services.jobs import Id, Text, existing_job, runs_of
from gridweb.summaries import days
from gridweb.usage import cluster, runs
from gridweb.usage.cluster import ClusterPoint, Period
from gridweb.usage.runs import RunPoint

Grouping = Literal["owner", "project", "queue", "day"]
# In each, what is enforced comes before what only finds a host.
RESIDENT, VIRTUAL, RUN_TIME = ("h_rss", "s_rss", "mem_free"), ("h_vmem", "s_vmem", "virtual_free"), ("h_rt", "s_rt")
OVERRUN = re.compile(r"\bover ([hs]_(?:rt|cpu|rss|vmem)) ([0-9]+(?:\.[0-9]+)?[KMGT]?)")
EPOCH = date(1970, 1, 1)
SEARCHED_RUNS = 1500  # no index finds a run by owner, project or queue, so a quick search stops after these


class UseFilter(msgspec.Struct, forbid_unknown_fields=True):
    owner: Text | None = None
    project: Text | None = None
    queue: Text | None = None
    first_day: Annotated[date | None, Meta(description="Of the runs' ends, in UTC.")] = None
    last_day: date | None = None


class UseTotal(msgspec.Struct):
    """Times are in seconds."""

    of: str  # an owner, a project, a queue or a day
    runs: int
    failed: int
    wallclock: float
    slot_time: float
    cpu: float


class Limit(NamedTuple):
    name: str
    amount: float


class Allowance(NamedTuple):
    """What a run was allowed on its master host, where its use is measured."""

    slots: int
    run_time: Limit | None
    resident: Limit | None
    virtual: Limit | None


class PastRun(NamedTuple):
    run: RunRow
    name: str
    owner: str
    is_array: bool
    project: str


def cluster_use(period: Period) -> list[ClusterPoint]:
    return cluster.points(period)


def run_use(job_id: int, task: int | None = None) -> list[RunPoint]:
    """Of a task's last attempt."""
    task = task or existing_job(job_id).progress.tasks.edges[0]
    for run in reversed(runs_of(job_id, task=task)):
        return runs.points(run)
    raise NotFound(f"task {task} of job {job_id} has not run")


def allowance(job: JobRow, run: RunRow) -> Allowance:
    """The limit that ended it, or else one that is enforced, or else what it asked for."""
    hard, grant = demand_of(run.category_id).hard, run.grant
    slots = grant.slots_on(run.host)
    once = {use.name for use in grant.uses if use.per != "slot"}
    amounts = {
        name: value * (1 if name in once or name in RUN_TIME else slots)
        for name, value in hard
        if isinstance(value, int | float) and 0 < value < UNLIMITED
    }
    amounts |= _enforced(job, run)
    ended_by = overrun(run)

    def first(names: tuple[str, ...]) -> Limit | None:
        if ended_by and ended_by.name in names:
            return ended_by
        return next((Limit(name, amounts[name]) for name in names if name in amounts), None)

    return Allowance(slots, first(RUN_TIME), first(RESIDENT), first(VIRTUAL))


def overrun(run: RunRow) -> Limit | None:
    """The limit that ended it, as its host put it."""
    if not (run.outcome and (found := OVERRUN.search(run.outcome.reason))):
        return None
    return Limit(found[1], parse_number(found[2]))


def _enforced(job: JobRow, run: RunRow) -> dict[str, float]:
    """A run does not record its queue's limits, so these are today's."""
    configuration = current()
    if run.queue not in configuration.queues:
        return {}
    queue = configuration.queue_settings[run.queue, run.host]
    return launch_for(configuration, queue, job, JobSpec(), run).limits


def use_by(grouping: Grouping, wanted: UseFilter) -> list[UseTotal]:
    """Days in order; anything else by slot time, the most first."""
    first, last = _days(wanted)
    condition, values = _same_names(wanted)
    key, order = (date_of("day"), "1") if grouping == "day" else (grouping, "5 DESC, 1")
    statement = f"""
        SELECT {key}, {",".join(f"sum({column})" for column in days.SUMS)} FROM {days.DAYS.rows}
        WHERE day BETWEEN %s AND %s AND {condition} GROUP BY 1 ORDER BY {order}
    """
    return [UseTotal(*row) for row in sql.select(statement, [first, last, *values])]


def past_runs(wanted: UseFilter, cursor: Id | None, limit: int, ended_after: float = 0) -> list[PastRun]:
    """The last to end come first, from the one after the run with the id `cursor`."""
    (first, last), (condition, values) = _days(wanted), _same_names(wanted)
    until = (last + 1) * days.DAY, 0
    for found in sql.select("SELECT ended_at, id FROM jobs_run WHERE id = %s AND ended_at IS NOT NULL", [cursor]):
        until = min(until, found)
    columns = ",".join(f"run.{column}" for column in RunRow.__struct_fields__)
    statement = f"""
        SELECT {columns}, name, owner, is_array, project FROM jobs_run run INDEXED BY run_ended
            CROSS JOIN jobs_job job ON job.id = run.job_id CROSS JOIN jobs_category kind ON kind.id = run.category_id
        WHERE ended_at BETWEEN %s AND %s AND (ended_at < %s OR run.id < %s) AND {condition}
        ORDER BY ended_at DESC, run.id DESC LIMIT %s
    """
    bounds = max(first * days.DAY, ended_after), until[0], *until
    return [PastRun(RunRow(*row[:-4]), *row[-4:]) for row in sql.select(statement, [*bounds, *values, limit])]


def quick_search_start(wanted: UseFilter) -> float:
    """The `ended_after` with which `past_runs` is sure to be quick; 0 if it is so anyway."""
    if not (wanted.owner or wanted.project or wanted.queue):
        return 0
    first, last = _days(wanted)
    statement = "SELECT ended_at FROM jobs_run WHERE ended_at BETWEEN %s AND %s ORDER BY 1 DESC LIMIT 1 OFFSET %s"
    beyond = sql.select(statement, [first * days.DAY, (last + 1) * days.DAY, SEARCHED_RUNS])
    return float(beyond[0][0]) if beyond else 0


def _days(wanted: UseFilter) -> tuple[int, int]:
    return ((wanted.first_day or EPOCH) - EPOCH).days, ((wanted.last_day or date.max) - EPOCH).days


def _same_names(wanted: UseFilter) -> tuple[str, list[str]]:
    given = {column: name for column in ("owner", "project", "queue") if (name := getattr(wanted, column))}
    return " AND ".join(f"{column} = %s" for column in given) or "TRUE", list(given.values())
