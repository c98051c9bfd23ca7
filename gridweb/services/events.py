"""The history of all jobs as one stream. Events are committed in order of id, so an id is a place to resume from."""

from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta

from gridweb.accounts.caller import Caller
from gridweb.database import sql
from gridweb.jobs import rows
from gridweb.jobs.ledger import EventKind
from gridweb.jobs.rows import JobRow, RunRow
from gridweb.jobs.transitions import tasks_named
from gridweb.language.errors import Denied, NotFound
from gridweb.services.descriptions import JobSummary, RunInfo, describe_run, summarise
from gridweb.services.jobs import Id, PageSize, Text
from gridweb.services.permissions import is_operator

SEARCHED_EVENTS = 10_000  # no index finds an event by owner or kind, so one look stops after these
MOST_JOBS = 500
EVERYONE = "*"
NAMING_TASKS = "deleted", "held", "released", "cleared"


class EventFilter(msgspec.Struct, forbid_unknown_fields=True):
    cursor: Annotated[Id | None, Meta(description="The `next` of the answer before; 0 is the very beginning.")] = None
    job: Annotated[list[Id], Meta(max_length=MOST_JOBS, description="Only of these jobs.")] = []
    owner: Annotated[Text | None, Meta(description="Operators only: someone else, or `*` for everyone.")] = None
    kind: Annotated[list[EventKind], Meta(description="Any of these.")] = []
    limit: PageSize = 1000


class Event(msgspec.Struct):
    id: int
    at: float
    kind: EventKind
    actor: Annotated[str, Meta(description="Empty if it was Gridweb itself.")]
    detail: str
    job: Annotated[JobSummary, Meta(description="As it is now, which may be after later events.")]
    tasks: Annotated[str | None, Meta(description="Of an array: `7` or `1-9:2,12`. Null for the whole job.")]
    host: str | None
    run: Annotated[RunInfo | None, Meta(description="With `finished`: the run, its end and its usage.")]


class Batch(NamedTuple):
    events: list[Event]
    next: int
    caught_up: bool
    newest_at: float  # of anyone's event


def read_events(caller: Caller, wanted: EventFilter) -> Batch:
    """Without a cursor there are none, and `next` says where the stream stands."""
    with sql.snapshot():
        owner = _whose(caller, wanted)
        ((newest, newest_at),) = sql.select("SELECT id, at FROM jobs_event ORDER BY id DESC LIMIT 1") or [(0, 0)]
        if wanted.cursor is None or wanted.cursor >= newest:
            return Batch([], max(newest, wanted.cursor or 0), True, newest_at)
        edge = newest if wanted.job else _search_edge(wanted.cursor) or newest
        events = _between(wanted.cursor, edge, owner, wanted)
    last = events[-1].id if len(events) == wanted.limit else edge
    return Batch(events, last, last == newest, newest_at)


def _whose(caller: Caller, wanted: EventFilter) -> str:
    jobs = rows.jobs_by_id(wanted.job)
    for unknown in set(wanted.job) - jobs.keys():
        raise NotFound(f"job {unknown} does not exist", "job")
    named = {job.owner for job in jobs.values()} | {wanted.owner or caller.name}
    if named != {caller.name} and not is_operator(caller):
        raise Denied("the events of a job are for its owner and for operators")
    return wanted.owner or (EVERYONE if jobs else caller.name)


def _search_edge(cursor: int) -> int | None:
    found = sql.select(
        "SELECT id FROM jobs_event WHERE id > %s ORDER BY id LIMIT 1 OFFSET %s", [cursor, SEARCHED_EVENTS]
    )
    return int(found[0][0]) if found else None


def _between(after: int, last: int, owner: str, wanted: EventFilter) -> list[Event]:
    among: dict[str, set[object]] = {"job_id": set(wanted.job), "kind": set(wanted.kind)}
    tests = [f"{column} IN ({','.join(['%s'] * len(some))})" for column, some in among.items() if some]
    values: list[object] = [*among["job_id"], *among["kind"]]
    if owner != EVERYONE:
        tests.append("(SELECT owner FROM jobs_job WHERE jobs_job.id = job_id) = %s")
        values.append(owner)
    statement = f"""
        SELECT id, at, kind, actor, detail, job_id, run_id FROM jobs_event
        WHERE {" AND ".join([*tests, "id > %s", "id <= %s"])} ORDER BY id LIMIT %s
    """
    found = sql.select(statement, [*values, after, last, wanted.limit])
    jobs, runs = rows.jobs_by_id({row[-2] for row in found}), rows.runs_by_id({row[-1] for row in found} - {None})
    summaries = {job.id: summarise(job) for job in jobs.values()}
    events = []
    for number, at, kind, actor, detail, job_id, run_id in found:
        run = runs.get(run_id)
        tasks, host = _tasks(jobs[job_id], run, kind, detail), run.host if run else None
        ended = describe_run(run) if run and kind == "finished" else None
        events.append(Event(number, at, kind, actor, detail, summaries[job_id], tasks, host, ended))
    return events


def _tasks(job: JobRow, run: RunRow | None, kind: EventKind, detail: str) -> str | None:
    if not job.is_array:
        return None
    return str(run.task) if run else tasks_named(detail) if kind in NAMING_TASKS else None
