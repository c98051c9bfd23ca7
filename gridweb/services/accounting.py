"""One record for each finished run."""

import json
from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta

from gridweb.database import sql
from gridweb.jobs import rows
from gridweb.jobs.categories import demand_of
from gridweb.jobs.rows import RunRow
from gridweb.language.hostnames import host_key
from gridweb.language.ranges import parse_ranges
from gridweb.language.spec import Time
from gridweb.services.descriptions import RunInfo, describe_run
from gridweb.services.jobs import Id, Text

Dimension = Literal["host", "queue", "group", "owner", "project", "department", "account", "pe", "slots"]
DIMENSIONS: dict[Dimension, str] = {
    "host": "run.host",
    "queue": "run.queue",
    "group": 'submission."group"',
    "owner": "job.owner",
    "project": "coalesce(nullif((SELECT project FROM jobs_category WHERE id = run.category_id), ''), 'NONE')",
    "department": "submission.department",
    "account": "submission.account",
    "pe": "coalesce(json_extract(granted, '$[2]'), 'NONE')",
    "slots": "(SELECT sum(json_extract(value, '$[2]')) FROM json_each(granted, '$[0]'))",
}
SUMMED = "ru_utime", "ru_stime", "cpu", "mem", "io", "iow"
SOURCE = """jobs_run run JOIN jobs_job job ON job.id = run.job_id
    JOIN jobs_submission submission ON submission.job_id = run.job_id"""
AMONG_INSTANCES = "run.queue || '@' || run.host IN (SELECT value FROM json_each(%s))"
AMONG_TASKS = """is_array AND EXISTS (
    SELECT 1 FROM json_each(%s) WHERE task >= json_extract(value, '$[0]') AND task < json_extract(value, '$[1]')
    AND (task - json_extract(value, '$[0]')) %% json_extract(value, '$[2]') = 0
)"""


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


class RecordInfo(msgspec.Struct):
    name: str
    owner: str
    group: str
    project: str | None
    department: str
    account: str
    submitted_at: float
    run: RunInfo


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


def records(wanted: RecordFilter, after: int = 0, limit: int = -1) -> list[Record]:
    """In order of dispatch, from the one after the run with the id `after`."""
    condition, values = _condition(wanted)
    width = len(RunRow.__struct_fields__)
    columns = ",".join(f"run.{column}" for column in RunRow.__struct_fields__)
    statement = f"""
        SELECT {columns}, name, owner, is_array, submitted_at, "group", department, account FROM {SOURCE}
        WHERE {condition} AND run.id > %s ORDER BY run.id LIMIT %s
    """
    return [Record(RunRow(*row[:width]), *row[width:]) for row in sql.select(statement, [*values, after, limit])]


def describe_record(record: Record) -> RecordInfo:
    project, run = demand_of(record.run.category_id).project, describe_run(record.run)
    return RecordInfo(
        record.name, record.owner, record.group, project, record.department, record.account, record.submitted_at, run
    )


def totals(wanted: RecordFilter, by: Sequence[Dimension] = ()) -> list[Total]:
    condition, values = _condition(wanted)
    keys = [DIMENSIONS[dimension] for dimension in by]
    sums = [
        "count(*)",
        "total(ended_at - started_at)",
        *(f"total(json_extract(measured, '$.{name}'))" for name in SUMMED),
    ]
    grouping = f"GROUP BY {','.join(keys)} ORDER BY {','.join(keys)}" if keys else ""
    found = sql.select(f"SELECT {','.join(keys + sums)} FROM {SOURCE} WHERE {condition} {grouping}", values)
    return [Total(dict(zip(by, row, strict=False)), *row[len(keys) :]) for row in found]


def _condition(wanted: RecordFilter) -> tuple[str, list[object]]:
    exact = (name for name in DIMENSIONS if name not in ("host", "queue"))
    tests: dict[str, object] = {f"{DIMENSIONS[name]} = %s": getattr(wanted, name) for name in exact}
    tests["run.host GLOB %s"] = wanted.host and host_key(wanted.host)
    tests["run.queue GLOB %s"] = wanted.queue
    tests[AMONG_INSTANCES] = json.dumps(wanted.instances) if wanted.instances else None
    if wanted.tasks is not None:
        tests[AMONG_TASKS] = json.dumps([(each.start, each.stop, each.step) for each in parse_ranges(wanted.tasks)])
    tests["ended_at >= %s"], tests["ended_at <= %s"] = wanted.ended_after, wanted.ended_before
    tests["coalesce(started_at, ended_at) >= %s"] = wanted.started_after
    tests["coalesce(started_at, ended_at) <= %s"] = wanted.started_before
    if wanted.job is not None:
        number = rows.job_number(wanted.job)
        tests |= {"job.name GLOB %s": wanted.job} if number is None else {"run.job_id = %s": number}
    given = {test: value for test, value in tests.items() if value is not None}
    return " AND ".join(["+ended_at IS NOT NULL", *given]), list(given.values())
