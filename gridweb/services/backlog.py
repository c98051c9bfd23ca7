"""What waits, and why, by category: jobs that ask for the same have one answer."""

import heapq
import time
from collections.abc import Mapping
from operator import attrgetter
from typing import Annotated

import msgspec
from msgspec import Meta

from gridweb.database import sql
from gridweb.dispatch.mirror import with_lines
from gridweb.jobs.categories import demand_of
from gridweb.language.validation import slots_text
from gridweb.language.values import Complex
from gridweb.scheduler.engine import Scheduler
from gridweb.scheduler.types import Demand, Standing
from gridweb.scheduler.wording import show
from gridweb.services.overview import MOST_COUNTED, MOST_EXPLAINED

COUNTS = f"""
    SELECT id, (
        SELECT count(*) FROM (SELECT 1 FROM jobs_job WHERE ready AND category_id = c.id LIMIT {MOST_COUNTED}) line)
    FROM jobs_category c WHERE id IN ({{}})
"""


class WaitingCategory(msgspec.Struct):
    first_job: int
    since: float
    jobs: int
    owner: str
    requests: Annotated[str, Meta(description="As qsub's options.")]
    standing: Standing
    why: str


class Backlog(msgspec.Struct):
    total: Annotated[int, Meta(description="How many categories wait.")]
    categories: Annotated[list[WaitingCategory], Meta(description=f"Each counts up to {MOST_COUNTED} jobs.")]


def waiting_categories(offset: int = 0, limit: int = MOST_EXPLAINED) -> Backlog:
    """Of the jobs that need nothing but room, the oldest first."""
    with with_lines() as mirror:
        fronts = mirror.lines.fronts
        oldest = heapq.nsmallest(offset + limit, fronts.values(), key=attrgetter("job.id"))
        chosen = {front.line.category: front.job for front in oldest[offset:]}
        counts = dict(sql.select_among(COUNTS, chosen))
        found = [
            judge(mirror.scheduler, category, job.id, job.submitted, counts[category])
            for category, job in chosen.items()
        ]
        return Backlog(len(fronts), found)


def judge(scheduler: Scheduler, category: int, first_job: int, since: float, jobs: int) -> WaitingCategory:
    demand = demand_of(category)
    why, requests = scheduler.explain(demand, time.time()), _as_options(demand, scheduler.cluster.complexes)
    return WaitingCategory(first_job, since, jobs, demand.owner, requests, why.standing, why.summary)


def _as_options(demand: Demand, complexes: Mapping[str, Complex]) -> str:
    """Those that decide whether and when it starts."""
    hard = (f"{name}={show(complexes[name], value) if name in complexes else value}" for name, value in demand.hard)
    options = {
        "-l": ",".join(hard),
        "-q": ",".join(demand.queues),
        "-masterq": ",".join(demand.master_queues),
        "-pe": demand.pe and f"{demand.pe} {slots_text(demand.pe_slots)}",
        "-P": demand.project,
        "-p": demand.priority,
        "-ar": demand.advance_reservation,
        "-js": demand.job_share,
        "-ot": demand.override_tickets,
        "-R": "y" * demand.reserve,
    }
    return " ".join(f"{option} {value}" for option, value in options.items() if value)
