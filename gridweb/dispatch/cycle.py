"""One scheduling cycle: catch up, decide on a snapshot, then recheck and commit."""

import time
from collections import defaultdict
from collections.abc import Collection

from gridweb.database import sql
from gridweb.dispatch import leases, monitor, suspensions
from gridweb.dispatch.mirror import Mirror, caught_up, turn
from gridweb.jobs import rows, transitions
from gridweb.jobs.categories import demand_of
from gridweb.jobs.changes import changing
from gridweb.jobs.ledger import Ledger
from gridweb.jobs.rows import RUN_IDS, JobRow, RunRow
from gridweb.scheduler.types import Placement, Plan

# Bounds the time for which submissions wait behind a commit. A larger cluster gets one start for each host, since
# each cycle also ranks them all.
MAX_STARTS = 3000
IN_LINES = f"{rows.JOBS} WHERE ready AND category_id IN ({{}})"


def run_cycle() -> bool:
    """Returns whether it got through all there was to do."""
    stopwatch = monitor.Stopwatch()
    with turn():
        with sql.snapshot():
            mirror = caught_up()
            stopwatch.lap("catch up")
            if not mirror.has_read_lines():
                return False
            stopwatch.lap("read")
            now, categories = time.time(), len(mirror.lines.fronts)
            limit = max(MAX_STARTS, len(mirror.configuration.cluster.hosts))
            plan = mirror.scheduler.plan(mirror.lines, now, limit)
            impatient = mirror.lines.immediate if plan.complete else ()
            immediate = [JobRow(*row) for row in sql.select_among(IN_LINES, impatient)]
        stopwatch.lap("match")
        runs = _commit(mirror, plan, immediate, now) if plan.placements or plan.broken or immediate else []
        stopwatch.lap("commit")
        if categories:
            monitor.note(mirror.configuration.settings, now, stopwatch, categories, runs)
        mirror.share_outlook()
        if mirror.scheduler.may_suspend:
            suspensions.enforce(mirror)
    return plan.complete and len(runs) == len(plan.placements)


def _commit(mirror: Mirror, plan: Plan, immediate: list[JobRow], now: float) -> list[RunRow]:
    by_job: defaultdict[int, list[Placement]] = defaultdict(list)
    for placement in plan.placements:
        by_job[placement.job].append(placement)
    # An immediate array starts whole or not at all.
    no_room = {job.id: by_job.pop(job.id, []) for job in immediate if len(by_job[job.id]) < job.progress.startable}
    runs: list[RunRow] = []
    with changing(ask_for_cycle=bool(plan.broken or immediate)) as ledger:
        ledger.now = now
        if mirror.may_commit():
            runs = _dispatch(ledger, mirror, by_job)
            if plan.broken or no_room:
                _turn_away(ledger, plan, no_room)
    for refused in *by_job.values(), *no_room.values():
        for placement in refused:
            mirror.scheduler.release(demand_of(placement.category), placement.grant, now)
    return runs


def _dispatch(ledger: Ledger, mirror: Mirror, by_job: dict[int, list[Placement]]) -> list[RunRow]:
    """Leaves in `by_job` the placements whose job has been held, altered or deleted meanwhile."""
    numbers = sql.advance(RUN_IDS, sum(map(len, by_job.values())))
    mirror.last_run, ids = numbers.stop - 1, iter(numbers)
    runs = []
    for job in ledger.jobs(by_job).values():
        placements = by_job[job.id]
        if job.category_id == placements[0].category:
            made = transitions.dispatch(ledger, job, placements, ids)
            for run, placement in zip(made, placements, strict=False):
                ledger.order(run)
                mirror.remember(run, placement.grant)
            del placements[: len(made)]
            runs += made
    leases.grant(mirror.configuration, runs)
    return runs


def _turn_away(ledger: Ledger, plan: Plan, no_room: Collection[int]) -> None:
    for job in ledger.jobs(plan.broken).values():
        if job.progress.waiting:
            transitions.put_in_error(ledger, job, f"it could not be scheduled: {plan.broken[job.id]}")
    for job in ledger.jobs(no_room).values():
        if job.progress.eligible:
            transitions.withdraw(
                ledger, job, job.progress.waiting, "it was to start at once, and no queue could take it"
            )
