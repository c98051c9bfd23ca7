"""One record for each finished run."""

import json
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from gridweb.database import sql
from gridweb.database.dialect import GLOB, glob, json_integer, json_items, looking_up, total
from gridweb.dispatch import advance
from gridweb.jobs import members, rows
from gridweb.jobs.categories import demand_of
from gridweb.jobs.rows import RunRow
from gridweb.language.errors import Conflict
from gridweb.language.hostnames import host_key
from gridweb.language.ranges import parse_ranges
from gridweb.language.spec import Time
from gridweb.services.descriptions import RunInfo, describe_run
from gridweb.services.jobs import AMONG_IDS, SEARCHED_JOBS, Id, Text, few_ids
from gridweb.summaries.blocks import WIDTH, spans_since
from gridweb.summaries.models import KEYS
from gridweb.summaries.sources import PRUNED_UNTIL, RECORDS, SUMMARIES, SUMS
from gridweb_agent.wire import End, decode

Dimension = Literal[
    "host", "queue", "group", "owner", "project", "department", "account", "pe", "slots", "advance_reservation"
]
FEW = 100_000  # matches; where there are more, reading all records in order is as quick as an index
LOOK_AHEAD = 10  # pages' worth of records
AMONG_INSTANCES = f"queue || '@' || host IN (SELECT value FROM {json_items('%s')})"
START, STOP, STEP = (json_integer("value", place) for place in range(3))
AMONG_TASKS = f"""is_array AND EXISTS (
    SELECT 1 FROM {json_items("%s")} WHERE task >= {START} AND task < {STOP} AND (task - {START}) %% {STEP} = 0
)"""
OF_A_TASK = "queue", "host", "started_at", "ended_at", "measured", "result"
BEGAN = "coalesce(started_at, ended_at)"
ITS_RUNS = looking_up("jobs_run", "run", "job_id = job.id")
RUNS_OF = f"SELECT run.id FROM jobs_job job INDEXED BY {{}} {ITS_RUNS} WHERE {{}}"
OWNED = RUNS_OF.format("job_by_owner", "owner = %s")
NAMED = f"""
    {RUNS_OF.format("job_ended_by_name", f"finished_at IS NOT NULL AND name {GLOB} %s")} UNION ALL
    {RUNS_OF.format("job_by_name", f"finished_at IS NULL AND name {GLOB} %s")}
"""

Tests = dict[str, object]  # conditions in SQL, each with its value
Spans = list[tuple[int, int]]  # first and last run ids


class RecordFilter(msgspec.Struct, forbid_unknown_fields=True):
    job: Annotated[Text | None, Meta(description="An id, a name or a pattern.")] = None
    tasks: Annotated[Text | None, Meta(description="Of arrays: `3-9:2`.")] = None
    host: Annotated[Text | None, Meta(description="A name or a pattern.")] = None
    queue: Annotated[Text | None, Meta(description="A name or a pattern.")] = None
    instances: Annotated[list[Text], Meta(description="Any of these, each as `queue@host`.")] = []
    group: Text | None = None
    owner: Text | None = None
    project: Text | None = None
    department: Text | None = None
    account: Text | None = None
    pe: Text | None = None
    slots: Id | None = None
    advance_reservation: Annotated[Id | None, Meta(description="0 is none.")] = None
    started_after: Time | None = None
    started_before: Time | None = None
    ended_after: Time | None = None
    ended_before: Time | None = None


class Record(NamedTuple):
    run: RunRow
    name: str
    owner: str
    is_array: bool
    submitted_at: float
    group: str
    department: str
    account: str
    pe_task: str | None = None

    @property
    def is_pe_task(self) -> bool:
        """One that was imported is a run of its own, with an attempt below 0."""
        return bool(self.pe_task) or self.run.attempt < 0


SELECT = f"SELECT {sql.quoted((*RunRow.__struct_fields__, *Record._fields[1:-1]))} FROM {RECORDS}"


class RecordInfo(msgspec.Struct):
    name: str
    owner: str
    group: str
    project: str | None
    department: str
    account: str
    submitted_at: float
    run: RunInfo
    pe_task: str | None
    advance_reservation: int | None


class Total(msgspec.Struct):
    """Times are in seconds, `mem` in GiB seconds and `io` in GiB."""

    of: dict[Dimension, str | int]
    runs: int
    wallclock: float
    ru_utime: float
    ru_stime: float
    cpu: float
    mem: float
    io: float
    iow: float


def records(wanted: RecordFilter, after: int = 0, limit: int = rows.MAX_ID) -> list[Record]:
    """In order of dispatch, from the one after the run with the id `after`."""
    first, last = _extent(wanted, after)
    if first > last:
        return []
    if limit < rows.MAX_ID:
        if few := _narrowing(wanted, limit):
            return _matching(wanted, _within([(first, last)]) | few, limit)
        if len(found := _look_ahead(wanted, _spans(wanted, first, last, limit), limit)) == limit:
            return found
    return _matching(wanted, _within(_spans(wanted, first, last)) | _narrowing(wanted, FEW), limit)


def _look_ahead(wanted: RecordFilter, spans: Spans, limit: int) -> list[Record]:
    """Where matches are common, the very next records fill the page."""
    found: list[Record] = []
    for first, last in spans:
        edge = min(last, first + max(LOOK_AHEAD * limit, 2 * WIDTH))
        found += _matching(wanted, _within([(first, edge)]), limit - len(found))
        if len(found) == limit or edge < last:
            break
    return found


def search(wanted: RecordFilter, after: int, limit: int, thorough: bool) -> tuple[list[Record], int | None]:
    """One page, and where to go on. No index finds a pattern that starts with a wildcard, so that one stops early."""
    edge = None
    if (wanted.job or "").startswith(("*", "?", "[")) and not thorough:
        statement = "SELECT id FROM jobs_run WHERE id > %s ORDER BY id LIMIT 1 OFFSET %s"
        edge = next((id for (id,) in sql.select(statement, [after, max(SEARCHED_JOBS, limit) - 1])), None)
    found = (
        records(wanted, after, limit)
        if edge is None
        else _matching(wanted, {"id > %s": after, "id <= %s": edge}, limit)
    )
    return found, found[-1].run.id if len(found) == limit else edge


def _matching(wanted: RecordFilter, bounds: Tests, limit: int) -> list[Record]:
    condition, values = _all_of(_of_keys(wanted) | _of_runs(wanted) | bounds)
    return list(map(_record, sql.select(f"{SELECT} WHERE {condition} ORDER BY id LIMIT %s", [*values, limit])))


def records_by_id(ids: Collection[int]) -> list[Record]:
    return list(map(_record, sql.select_among(SELECT + " WHERE id IN ({})", ids)))


def _record(row: tuple[Any, ...]) -> Record:
    width = len(RunRow.__struct_fields__)
    return Record(RunRow(*row[:width]), *row[width:])


def itemised(record: Record) -> list[Record]:
    """A run holds the sum. Without accounting_summary, each of its tasks has a record, and then its script."""
    run = record.run
    if not run.own_end:
        return [record]
    found = []
    for task in members.tasks_of(run):
        own = {name: getattr(task, name) for name in OF_A_TASK}
        found.append(record._replace(run=replace(run, **own), pe_task=task.name))
    script = replace(run, measured=json.dumps(decode(run.own_end, End).usage))
    return [*found, record._replace(run=script)]


def describe_record(record: Record) -> RecordInfo:
    demand, run = demand_of(record.run.category_id), describe_run(record.run)
    booked_to = record.owner, record.group, demand.project, record.department, record.account
    return RecordInfo(record.name, *booked_to, record.submitted_at, run, record.pe_task, demand.advance_reservation)


def reservation_of(record: Record) -> tuple[int, float]:
    """The id of the advance reservation that it ran in, and when that was asked for; or zeros."""
    id = demand_of(record.run.category_id).advance_reservation
    return (id, advance.submitted_at(id) or 0) if id else (0, 0)


def totals(wanted: RecordFilter, by: Sequence[Dimension] = ()) -> list[Total]:
    source, tests = SUMMARIES.rows, _of_keys(wanted)
    if (of_runs := _of_runs(wanted)) or "advance_reservation" in by:
        _check_not_pruned(wanted)
        source, tests = RECORDS, tests | of_runs | _within(_spans(wanted, *_extent(wanted))) | _narrowing(wanted, FEW)
    condition, values = _all_of(tests)
    columns = [*(f'"{key}"' for key in by), "coalesce(sum(runs), 0)", *(total(name) for name in SUMS[1:])]
    grouping = f"GROUP BY {sql.quoted(by)} ORDER BY {sql.quoted(by)}" if by else ""
    found = sql.select(f"SELECT {','.join(columns)} FROM {source} WHERE {condition} {grouping}", values)
    return [Total(dict(zip(by, row, strict=False)), *row[len(by) :]) for row in found]


def _check_not_pruned(wanted: RecordFilter) -> None:
    """These are summed from the records. A sum that lacks some would be wrong, so there is none."""
    until = sql.counters().get(PRUNED_UNTIL, 0)
    if until and wanted.job is None and max(wanted.started_after or 0, wanted.ended_after or 0) < until:
        moment = datetime.fromtimestamp(until, UTC)
        raise Conflict(
            f"the records until {moment:%Y-%m-%d %H:%M:%S} UTC have been pruned, so this sum needs a period that "
            "begins after that. The totals of all time are complete, and so are those by day on the History page"
        )


def _of_keys(wanted: RecordFilter) -> Tests:
    """What the summaries can answer too."""
    tests: Tests = {f'"{name}" = %s': getattr(wanted, name) for name in KEYS if name not in ("host", "queue")}
    tests |= {f"host {GLOB} %s": glob(wanted.host and host_key(wanted.host)), f"queue {GLOB} %s": glob(wanted.queue)}
    return _given(tests | {AMONG_INSTANCES: json.dumps(wanted.instances) if wanted.instances else None})


def _of_runs(wanted: RecordFilter) -> Tests:
    # A + keeps SQLite from an index that `_narrowing` has found too wide.
    tests: Tests = {"+ended_at >= %s": wanted.ended_after, "+ended_at <= %s": wanted.ended_before}
    tests |= {f"+{BEGAN} >= %s": wanted.started_after, f"+{BEGAN} <= %s": wanted.started_before}
    tests["advance_reservation = %s"] = wanted.advance_reservation
    if wanted.tasks is not None:
        tests[AMONG_TASKS] = json.dumps([(each.start, each.stop, each.step) for each in parse_ranges(wanted.tasks)])
    if wanted.job is not None:
        number = rows.job_number(wanted.job)
        tests |= {f"+name {GLOB} %s": glob(wanted.job)} if number is None else {"+job_id = %s": number}
    return _given(tests)


def _within(spans: Spans) -> Tests:
    return {"id >= %s": spans[0][0], "id <= %s": spans[-1][1]} if spans else {"id < %s": 0}


def _extent(wanted: RecordFilter, after: int = 0) -> tuple[int, int]:
    """The ids between which all wanted runs lie, as the summaries know them."""
    first, last = 0, rows.MAX_ID
    if keys := _of_keys(wanted):
        among, values = _all_of(keys)
        ends = "coalesce(min(first_run), 1), coalesce(max(last_run), 0)"
        ((first, last),) = sql.select(f"SELECT {ends} FROM {SUMMARIES.rows} WHERE {among}", values)
    return max(first, after + 1), last


def _earliest_end(wanted: RecordFilter) -> float | None:
    reserved_at = wanted.advance_reservation and advance.submitted_at(wanted.advance_reservation)
    return wanted.ended_after or wanted.started_after or reserved_at


def _spans(wanted: RecordFilter, first: int, last: int, limit: int | None = None) -> Spans:
    """Those parts of the extent in which runs ended late enough: all, or as many as a page of `limit` needs."""
    since = _earliest_end(wanted)
    return _clipped(spans_since(since, first, last, limit) if since else [(first, last)], first, last)


def _clipped(spans: Spans, first: int, last: int) -> Spans:
    clipped = ((max(start, first), min(end, last)) for start, end in spans)
    return [(start, end) for start, end in clipped if start <= end]


def _narrowing(wanted: RecordFilter, too_many: int) -> Tests:
    """The runs that the first index finds which finds few enough."""
    for query, parameters in _by_index(wanted):
        if ids := few_ids(query, parameters, too_many):
            return {AMONG_IDS: ids}
    return {}


def _by_index(wanted: RecordFilter) -> Iterator[tuple[str, list[object]]]:
    """Queries that each find the ids of all wanted runs, and perhaps of more."""
    if wanted.job is not None:
        number = rows.job_number(wanted.job)
        yield (
            (NAMED, [glob(wanted.job)] * 2)
            if number is None
            else ("SELECT id FROM jobs_run WHERE job_id = %s", [number])
        )
    if wanted.owner is not None:
        yield OWNED, [wanted.owner]
    for index, time, after, before in (
        ("run_began", BEGAN, wanted.started_after, wanted.started_before),
        ("run_ended", "ended_at", wanted.ended_after, wanted.ended_before),
    ):
        if period := _given({f"{time} >= %s": after, f"{time} <= %s": before}):
            within, parameters = _all_of(period)
            yield f"SELECT id FROM jobs_run INDEXED BY {index} WHERE ended_at IS NOT NULL AND {within}", parameters


def _given(tests: Tests) -> Tests:
    return {test: value for test, value in tests.items() if value is not None}


def _all_of(tests: Tests) -> tuple[str, list[object]]:
    return " AND ".join(tests) or "TRUE", list(tests.values())
