"""Who is ahead and why: priorities, the share tree and reservations."""

import time
from typing import Annotated

import msgspec
from msgspec import Meta

from gridweb import wake
from gridweb.accounts.caller import Caller
from gridweb.cluster.current import current
from gridweb.dispatch import share_usage
from gridweb.dispatch.forecasts import forecaster
from gridweb.dispatch.mirror import up_to_date, with_lines
from gridweb.jobs import rows
from gridweb.jobs.categories import demand_of
from gridweb.jobs.rows import JobRow
from gridweb.scheduler.ordering import Priorities
from gridweb.scheduler.types import Reservation, ShareNode
from gridweb.services.permissions import require_manager


class PriorityPart(msgspec.Struct):
    name: str
    weight: float
    scaled: Annotated[float, Meta(description="From 0 to 1; times the weight, it is this part of the priority.")]
    sources: Annotated[dict[str, float], Meta(description="What adds up to the value that was scaled.")]


class JobPriority(msgspec.Struct):
    value: float
    parts: list[PriorityPart]


class ReservationInfo(msgspec.Struct):
    job: int
    owner: str
    start: Annotated[float | None, Meta(description="At the latest. Null if it waits for jobs with no run time.")]
    slots: int
    instances: list[str]


def priorities() -> Priorities:
    with with_lines() as mirror:
        return mirror.scheduler.priorities(mirror.lines, time.time())


def priority_of(job: JobRow) -> JobPriority | None:
    """That of its next task, or else of its first live one. A job that is held or has finished has none."""
    if job.progress.eligible:
        rank = (ranks := priorities()).waiting(job.demand, job.submitted_at, job.id)
    elif job.progress.live and (live := rows.runs_where(f"job_id = %s AND {rows.LIVE} LIMIT 1", job.id)):
        rank = (ranks := priorities()).running(demand_of(live[0].category_id), live[0].dispatched_at)
    else:
        return None
    policy = ranks.policy
    urgency = {"requests": rank.rrcontr, "waiting": rank.wtcontr, "deadline": rank.dlcontr}
    tickets = {"override": rank.otckt, "functional": rank.ftckt, "share tree": rank.stckt}
    parts = [
        PriorityPart("-p", policy.weight_priority, rank.npprior, {"given": job.demand.priority}),
        PriorityPart("urgency", policy.weight_urgency, rank.nurg, urgency),
        PriorityPart("tickets", policy.weight_ticket, rank.ntckts, tickets),
    ]
    return JobPriority(rank.value, parts)


def share_tree() -> list[ShareNode]:
    """From the root down, with a leaf for each user whom `default` stands for. Empty if there is no tree."""
    if not current().cluster.sharing.tree:
        return []
    with with_lines() as mirror:
        return mirror.scheduler.share_tree(demand for demand, _ in mirror.lines.families)


def clear_usage(caller: Caller) -> None:
    require_manager(caller)
    share_usage.clear()
    wake.now(wake.CYCLE, wake.CLUSTER)


def current_reservations() -> list[Reservation]:
    """A cycle makes them only if they keep a job from starting. A forecast makes them all."""
    if (answer := forecaster.ask()) and answer.prospects:
        return answer.prospects.reservations
    with up_to_date() as mirror:
        return mirror.scheduler.reservations()


def reservations() -> list[ReservationInfo]:
    return [
        ReservationInfo(job, demand.owner, start, grant.slots, [f"{part.queue}@{part.host}" for part in grant.parts])
        for job, demand, grant, start in current_reservations()
    ]
