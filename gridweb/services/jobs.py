"""Looking at jobs. Anyone may see that a job exists and what it asks for; what it runs is private."""

import time
from collections.abc import Callable, Collection, Sequence
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from gridweb.accounts.caller import Caller
from gridweb.cluster.current import current
from gridweb.database import sql
from gridweb.dispatch import lines
from gridweb.dispatch.mirror import up_to_date
from gridweb.jobs import dependencies, rows
from gridweb.jobs.categories import demand_of
from gridweb.jobs.progress import JobState
from gridweb.jobs.rows import JobRow, RunRow, SubmissionRow
from gridweb.language.errors import NotFound
from gridweb.language.spec import JobSpec
from gridweb.scheduler.types import Demand, Priority
from gridweb.services.permissions import may_look_inside
from gridweb.services.targets import owned_by

Id = Annotated[int, Meta(ge=0, le=rows.MAX_ID)]
Text = Annotated[str, Meta(max_length=512, pattern=r"^[^\x00\ud800-\udfff]*$")]
PageSize = Annotated[int, Meta(ge=1, le=10_000)]


class JobFilter(msgspec.Struct, forbid_unknown_fields=True):
    owner: Text | None = None
    state: Annotated[list[JobState], Meta(description="Any of these.")] = []
    name: Annotated[Text | None, Meta(description="A name, or a pattern with `*` and `?`.")] = None
    project: Text | None = None
    cursor: Annotated[Id | None, Meta(description="The `next` of the page before.")] = None
    limit: PageSize = 100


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


class Job(NamedTuple):
    row: JobRow
    submission: SubmissionRow
    spec: JobSpec  # without its script and variables, unless `is_open`
    is_open: bool
    runs: list[RunRow]  # the live ones; of a job that is no array, every attempt
    predecessors: list[tuple[int, str]]  # still unfinished, each with the kind of dependency
    successors: list[tuple[int, str]]


def unfinished_jobs(users: Collection[str]) -> Listing:
    with sql.snapshot():
        jobs = owned_by(rows.jobs_where(f"{rows.UNFINISHED} ORDER BY id"), users)
        return Listing(jobs, rows.live_runs([job.id for job in jobs if job.progress.live]))


def recently_finished(users: Collection[str]) -> list[JobRow]:
    """Those of these users among the cluster's last `finished_jobs`."""
    jobs = rows.jobs_where(
        "finished_at IS NOT NULL ORDER BY finished_at DESC LIMIT %s", current().settings.finished_jobs
    )
    return owned_by(sorted(jobs, key=lambda job: job.id), users)


def find_jobs(wanted: JobFilter) -> list[JobRow]:
    """Newest first."""
    tests = {
        "owner = %s": wanted.owner,
        "name GLOB %s": wanted.name,
        "id < %s": wanted.cursor,
        "category_id IN (SELECT id FROM jobs_category WHERE project = %s)": wanted.project,
    }
    given = {test: value for test, value in tests.items() if value is not None}

    def page(tests: dict[str, str | int]) -> list[JobRow]:
        condition = " AND ".join(tests) or "TRUE"
        return rows.jobs_where(f"{condition} ORDER BY id DESC LIMIT %s", *tests.values(), wanted.limit)

    if not wanted.state:
        return page(given)
    with sql.snapshot():  # each state's page comes straight from the index, with nothing to sort
        jobs = [job for state in set(wanted.state) for job in page(given | {"state = %s": state})]
    return sorted(jobs, key=lambda job: -job.id)[: wanted.limit]


def existing_job(job_id: int) -> JobRow:
    for job in rows.jobs_where("id = %s", min(job_id, rows.MAX_ID)):
        return job
    raise NotFound(f"job {job_id} does not exist")


def get_job(caller: Caller, job_id: int) -> Job:
    with sql.snapshot():
        row = existing_job(job_id)
        submission = rows.submissions([job_id])[job_id]
        runs = rows.live_runs([job_id]).get(job_id, []) if row.is_array else runs_of(job_id)
        before, after = dependencies.edges([job_id]), dependencies.edges([job_id], "predecessor_id")
    spec, is_open = submission.read_spec(), may_look_inside(caller, row.owner)
    if not is_open:
        spec = replace(spec, script=None, env={})
    predecessors, successors = [(other, kind) for _, other, kind in before], [(other, kind) for other, _, kind in after]
    return Job(row, submission, spec, is_open, runs, predecessors, successors)


def runs_of(job_id: int, after: int = 0, limit: int = -1, task: int | None = None) -> list[RunRow]:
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


def ranking() -> Callable[[Demand, float], Priority]:
    """Gives any job's present priority from its demand and its time of submission."""
    with up_to_date() as mirror:
        heads: Sequence[tuple[Demand, float]] = [
            (demand_of(category), head.submitted) for category, head in lines.heads()
        ]
        return mirror.scheduler.priorities(heads, time.time())
