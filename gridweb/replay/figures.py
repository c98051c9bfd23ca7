"""What a replay comes to: waits, use and fairness. Times are in seconds, and shares from 0 to 1."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec
import numpy as np

from gridweb.replay.engine import Replay, Run
from gridweb.replay.traces import Job

SHORTEST_SECONDS = 10  # a shorter job's slowdown counts as if it ran this long
LATE_KILL_SECONDS = 2  # a job that was killed at its limit is recorded as a little longer


class Waits(msgspec.Struct):
    mean: float
    median: float
    percentile_95: float
    longest: float


class UserFigures(msgspec.Struct):
    jobs: int
    slot_seconds: float
    mean_wait: float
    contested_share: float | None  # of the slots in use while jobs of several users waited


class Figures(msgspec.Struct):
    slots: int
    ran: int
    cut_short: int  # by h_rt
    never_ran: dict[str, int]  # by reason, the commonest first
    waits: Waits | None = None
    slowdown: float | None = None
    use: float | None = None
    span: float | None = None
    fairness: float | None = None  # Jain's index of the users' slowdowns
    users: dict[str, UserFigures] = {}  # the heaviest first


def recorded_waits(jobs: Sequence[Job]) -> Waits | None:
    return _waits([job.waited for job in jobs if job.waited is not None])


def figures_of(replay: Replay) -> Figures:
    runs, slots = replay.finished, replay.hosts.slots
    cut_short = sum(run.job.seconds - run.seconds > LATE_KILL_SECONDS for run in runs)
    figures = Figures(slots, len(runs), cut_short, dict(replay.never.most_common()))
    if not runs:
        return figures
    by_owner = defaultdict(list)
    for run in runs:
        by_owner[run.job.demand.owner].append(run)
    contested = sum(run.slots * run.contested for run in runs)
    users = {owner: _user(own, contested) for owner, own in by_owner.items()}
    slowdowns = np.array([_slowdown(own) for own in by_owner.values()])
    span = figures.span = runs[-1].ends - min(run.job.submitted for run in runs)
    figures.waits, figures.slowdown = _waits([run.started - run.job.submitted for run in runs]), _slowdown(runs)
    figures.use = sum(user.slot_seconds for user in users.values()) / (slots * span) if slots * span else None
    figures.fairness = float(slowdowns.mean() ** 2 / (slowdowns**2).mean())
    figures.users = dict(sorted(users.items(), key=lambda pair: (-pair[1].slot_seconds, pair[0])))
    return figures


def _waits(waits: list[float]) -> Waits | None:
    return Waits(float(np.mean(waits)), *np.percentile(waits, [50, 95, 100]).tolist()) if waits else None


def _slowdown(runs: Sequence[Run]) -> float:
    """The mean of the time from submission to end, over the run time."""
    return sum(max((run.ends - run.job.submitted) / max(run.seconds, SHORTEST_SECONDS), 1) for run in runs) / len(runs)


def _user(runs: Sequence[Run], contested: float) -> UserFigures:
    return UserFigures(
        jobs=len(runs),
        slot_seconds=sum(run.slots * run.seconds for run in runs),
        mean_wait=sum(run.started - run.job.submitted for run in runs) / len(runs),
        contested_share=sum(run.slots * run.contested for run in runs) / contested if contested else None,
    )
