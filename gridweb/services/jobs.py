"""Looking at jobs. Anyone may see that a job exists and what it asks for; what it runs is private."""

import re
from collections.abc import Collection
from typing import Annotated, Literal, NamedTuple, get_args

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from gridweb.accounts.caller import Caller
from gridweb.cluster.current import current
from gridweb.database import sql
from gridweb.database.dialect import GLOB, LIKE_IN_ANY_CASE, among_integers, glob, json_list_of, merged, pinned
from gridweb.jobs import dependencies, rows
from gridweb.jobs.progress import JobState
from gridweb.jobs.rows import JobRow, RunRow, SubmissionRow
from gridweb.language.errors import NotFound
from gridweb.language.ranges import MAX_TASK_ID
from gridweb.language.spec import JobSpec
from gridweb.services.permissions import may_look_inside
from gridweb.services.targets import live_runs_of, owned_by, unfinished_of

Id = Annotated[int, Meta(ge=0, le=rows.MAX_ID)]
Text = Annotated[str, Meta(max_length=512, pattern=r"^[^\x00\ud800-\udfff]*$")]
TaskId = Annotated[int, Meta(ge=1, le=MAX_TASK_ID)]
PageSize = Annotated[int, Meta(ge=1, le=10_000)]
Order = Literal["id", "-id", "name", "-name", "owner", "-owner", "state", "-state", "finished", "-finished"]

SORT_KEYS = {"name": "lower(name)", "owner": "owner", "state": "state", "finished": "coalesce(finished_at, 1e99)"}
SORTED_JOBS = 2000  # no index gives these orders, so only the newest matches are sorted
SEARCHED_JOBS = 2000  # nor does one find part of a name or a project, so a search stops after these
AS_LIKE = str.maketrans({"*": "%", "?": "_", "%": r"\%", "_": r"\_", "\\": r"\\"})
AMONG_IDS = among_integers("id")
NAMED = """
    SELECT id FROM jobs_job INDEXED BY job_by_name WHERE finished_at IS NULL AND name BETWEEN %s AND %s UNION ALL
    SELECT id FROM jobs_job INDEXED BY job_ended_by_name WHERE finished_at IS NOT NULL AND name BETWEEN %s AND %s
"""


class JobFilter(msgspec.Struct, forbid_unknown_fields=True):
    owner: Text | None = None
    state: Annotated[list[JobState], Meta(description="Any of these.")] = []
    name: Annotated[Text | None, Meta(description="A name, or a pattern with `*` and `?`.")] = None
    project: Text | None = None
    search: Annotated[Text | None, Meta(description="An id, or part of a name in any letter case.")] = None
    sort: Annotated[Order, Meta(description=f"Any order but by id is of the newest {SORTED_JOBS} matches.")] = "-id"
    cursor: Annotated[Id | None, Meta(description="The `next` of the page before.")] = None
    limit: PageSize = 100
    thorough: Annotated[bool, Meta(description=f"Search all jobs at once, and not {SEARCHED_JOBS} at a time.")] = False


class Step(msgspec.Struct):
    """One line of a job's history."""

    id: int
    at: float
    kind: str
    actor: str
    detail: str
    task: int | None
    attempt: int | None
    host: str | None


class Listing(NamedTuple):
    jobs: list[JobRow]  # in order of id
    runs: dict[int, list[RunRow]]  # the live ones, by job


class Found(NamedTuple):
    jobs: list[JobRow]
    next: int | None  # the cursor from which to go on
    stopped_at: int | None  # the last job that a search would read, if there are more


class Job(NamedTuple):
    row: JobRow
    submission: SubmissionRow
    spec: JobSpec  # without its script, arguments and variables, unless `is_open`
    is_open: bool
    runs: list[RunRow]  # the live ones; of a job that is no array, every attempt
    predecessors: list[tuple[int, str]]  # still unfinished, each with the kind of dependency
    successors: list[tuple[int, str]]


def unfinished_jobs(users: Collection[str], only_running: bool = False) -> Listing:
    with sql.snapshot():
        jobs = unfinished_of(users, only_running)
        return Listing(jobs, live_runs_of(jobs))


def recently_finished(users: Collection[str]) -> list[JobRow]:
    """Those of these users among the cluster's last `finished_jobs`."""
    jobs = rows.jobs_where(
        "finished_at IS NOT NULL ORDER BY finished_at DESC LIMIT %s", current().settings.finished_jobs
    )
    return owned_by(sorted(jobs, key=lambda job: job.id), users)


def find_jobs(wanted: JobFilter) -> Found:
    """One page, at a cost that does not grow with the history unless the search is thorough."""
    named = _few_named(wanted.name)
    edge = _search_edge(wanted) if named is None else None
    jobs = _page(wanted, named, edge)
    if len(jobs) == wanted.limit:
        return Found(jobs, jobs[-1].id, edge)
    return Found(jobs, edge if wanted.sort in ("id", "-id") else None, edge)


def _few_named(pattern: str | None) -> str | None:
    """All whose names begin as the pattern does; None if there are more than a search reads."""
    if not (pattern and (start := re.split(r"[*?\[]", pattern)[0])):
        return None
    end = start if start == pattern else f"{start}\U0010ffff"
    return few_ids(NAMED, [start, end] * 2, SEARCHED_JOBS)


def few_ids(query: str, parameters: sql.Parameters, too_many: int) -> str | None:
    """What it finds, as a value for AMONG_IDS."""
    statement = f"SELECT count(*), {json_list_of('id')} FROM ({query} LIMIT {too_many}) found"
    ((count, ids),) = sql.select(statement, parameters)
    return ids if count < too_many else None


def _search_edge(wanted: JobFilter) -> int | None:
    """The last job that this search reads, if it leaves any unread."""
    if wanted.thorough or not (_name_pattern(wanted.search) or wanted.name or wanted.project):
        return None
    beyond, direction = (">", "ASC") if wanted.sort == "id" else ("<", "DESC")
    cursor = wanted.cursor if wanted.sort in ("id", "-id") else None
    candidates, values = _matching("id", wanted, {f"id {beyond} %s": cursor})
    last = sql.select(merged(candidates, f"id {direction}", 2, SEARCHED_JOBS - 1, _pinned(wanted)), values)
    return int(last[0][0]) if len(last) == 2 else None


def _page(wanted: JobFilter, named: str | None, edge: int | None) -> list[JobRow]:
    tests: dict[str, object] = {
        "id <= %s" if wanted.sort == "id" else "id >= %s": edge,
        AMONG_IDS: named,
        "id = %s": rows.job_number(wanted.search or ""),
        f"+name {GLOB} %s": glob(wanted.name),
        f"name {LIKE_IN_ANY_CASE} %s ESCAPE '\\'": _name_pattern(wanted.search),
        "category_id IN (SELECT id FROM jobs_category WHERE project = %s)": wanted.project,
    }
    columns = sql.quoted(JobRow.__struct_fields__)
    beyond, direction = ("<", "DESC") if wanted.sort.startswith("-") else (">", "ASC")
    if key := SORT_KEYS.get(wanted.sort.removeprefix("-")):
        matches, values = _matching(f"{columns}, state", wanted, tests)
        statement = f"""
            SELECT {columns} FROM ({merged(matches, "id DESC", SORTED_JOBS, fixed=_pinned(wanted))}) newest
            WHERE CAST(%s AS BIGINT) IS NULL OR ({key}, id) {beyond} (SELECT {key}, id FROM jobs_job WHERE id = %s)
            ORDER BY {key} {direction}, id {direction} LIMIT %s
        """
        values += wanted.cursor, wanted.cursor, wanted.limit
    else:
        matches, values = _matching(columns, wanted, tests | {f"id {beyond} %s": wanted.cursor})
        statement = merged(matches, f"id {direction}", wanted.limit, fixed=_pinned(wanted))
    return [JobRow(*row) for row in sql.select(statement, values)]


def _name_pattern(search: str | None) -> str | None:
    """For LIKE, which is quicker than GLOB on a name in lower case."""
    return f"%{search.translate(AS_LIKE)}%" if search and rows.job_number(search) is None else None


def _pinned(wanted: JobFilter) -> tuple[str, ...]:
    return ("owner", "state") if wanted.owner else ()


def _matching(columns: str, wanted: JobFilter, tests: dict[str, object]) -> tuple[list[str], list[object]]:
    """One SELECT for each state, since each comes from an index in order of id."""
    selects, values = [], list[object]()
    states = [state for state in get_args(JobState) if state in wanted.state]
    for state in states or (get_args(JobState) if wanted.owner else [None]):
        if state and wanted.owner:
            own = tests | {pinned("owner", "state", state): wanted.owner}
        else:
            own = tests | {"owner = %s": wanted.owner, "state = %s": state}
        given = {test: value for test, value in own.items() if value is not None}
        selects.append(f"SELECT {columns} FROM jobs_job WHERE {' AND '.join(given) or 'TRUE'}")
        values += given.values()
    return selects, values


def existing_job(job_id: int) -> JobRow:
    for job in rows.jobs_where("id = %s", min(job_id, rows.MAX_ID)):
        return job
    raise NotFound(f"job {job_id} does not exist")


def get_job(caller: Caller, job_id: int) -> Job:
    with sql.snapshot():
        row = existing_job(job_id)
        submission = rows.submission_of(job_id)
        runs = rows.live_runs([job_id]).get(job_id, []) if row.is_array else runs_of(job_id)
        before, after = dependencies.edges([job_id]), dependencies.edges([job_id], "predecessor_id")
    spec, is_open = submission.read_spec(), may_look_inside(caller, row.owner)
    if not is_open:
        spec = _as_others_see(spec)
    predecessors, successors = [(other, kind) for _, other, kind in before], [(other, kind) for other, _, kind in after]
    return Job(row, submission, spec, is_open, runs, predecessors, successors)


def _as_others_see(spec: JobSpec) -> JobSpec:
    """Of a command, which is a script of one line, only the program."""
    whereabouts = {name: value for name, value in spec.submit_env.items() if name in ("HOME", "HOST", "WORKDIR")}
    program = spec.command and spec.command.split()[0].partition("=")[0]
    return replace(spec, script=None, command=program, args=[], env={}, submit_env=whereabouts)


def runs_of(job_id: int, after: int = 0, limit: int = rows.MAX_ID, task: int | None = None) -> list[RunRow]:
    """In order of dispatch, from the one after the run with the id `after`."""
    if task is not None:
        return rows.runs_where(
            "job_id = %s AND task = %s AND +id > %s ORDER BY attempt LIMIT %s", job_id, task, after, limit
        )
    return rows.runs_where("job_id = %s AND +id > %s ORDER BY +id LIMIT %s", job_id, after, limit)


def history(job_id: int, after: int = 0, limit: int = 1000, newest_first: bool = False) -> list[Step]:
    statement = f"""
        SELECT event.id, at, kind, actor, detail, task, attempt, host
        FROM jobs_event event LEFT JOIN jobs_run run ON run.id = run_id
        WHERE event.job_id = %s AND event.id > %s ORDER BY event.id {"DESC" * newest_first} LIMIT %s
    """
    return [Step(*row) for row in sql.select(statement, [existing_job(job_id).id, after, limit])]
