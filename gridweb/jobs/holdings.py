"""The configuration that unfinished jobs rely on."""

from typing import NamedTuple

from gridweb.database import sql
from gridweb.jobs.categories import demand_of
from gridweb.jobs.rows import LIVE, UNFINISHED, runs_where


class Holdings(NamedTuple):
    running_queues: frozenset[str]
    running_hosts: frozenset[str]
    pes: frozenset[str]
    resources: frozenset[str]
    projects: frozenset[str]
    checkpoints: frozenset[str]


def holdings() -> Holdings:
    categories = sql.select(f"SELECT DISTINCT category_id FROM jobs_job WHERE {UNFINISHED}")
    demands = [demand_of(category) for (category,) in categories]
    grants = [run.grant for run in runs_where(LIVE)]
    return Holdings(
        frozenset(part.queue for grant in grants for part in grant.parts),
        frozenset(part.host for grant in grants for part in grant.parts),
        frozenset(demand.pe for demand in demands if demand.pe) | {grant.pe for grant in grants if grant.pe},
        frozenset(name for demand in demands for name, _ in demand.hard + demand.soft),
        frozenset(demand.project for demand in demands if demand.project),
        frozenset(demand.checkpoint for demand in demands if demand.checkpoint),
    )
