"""A host that lacks a user's account or home, or a shell, fails jobs faster than good hosts run them.

It is drained once that user's jobs are seen to start elsewhere. Until then the fault may be the user's own
everywhere, so it is the user's array that stops. The counts are mere notes: if they are lost, they begin again.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from msgspec.structs import replace

from gridweb.cluster.current import current
from gridweb.database import sql
from gridweb.database.board import board
from gridweb.dispatch import host_faults
from gridweb.jobs import transitions
from gridweb.jobs.categories import demand_of
from gridweb.jobs.ledger import Ledger
from gridweb.jobs.results import printable
from gridweb.jobs.rows import RunRow
from gridweb.language.ranges import TaskSet
from gridweb_agent.wire import End

RECENT_SECONDS = 3600
HOSTS_THAT_STARTED = """
    SELECT DISTINCT host FROM (
        SELECT host FROM jobs_run
        WHERE job_id IN (SELECT id FROM jobs_job WHERE owner = %s ORDER BY id DESC LIMIT 10000)
        AND started_at IS NOT NULL AND coalesce(ended_at, %s) >= %s LIMIT 10000
    ) AS recent
"""


@dataclass(slots=True)
class Streak:
    """One user's failures on one host, with no start between them."""

    count: int = 0
    reason: str = ""
    arrays: set[int] = field(default_factory=set)
    stopped: dict[int, TaskSet] = field(default_factory=dict)  # what was put in the error state, by job


_streaks = board("start failures", str, dict[str, Streak])  # by owner and host; writers take turns


def counted(ledger: Ledger, run: RunRow, end: End) -> End:
    """The end as it is to be judged: an array's task is tried again."""
    if not (end.host_lacks and _allowance(run.host)):
        return end
    job = ledger.jobs([run.job_id])[run.job_id]
    streaks = _streaks.get(job.owner) or {}
    streak = streaks.setdefault(run.host, Streak())
    streak.count, streak.reason = streak.count + 1, printable(end.reason)
    if job.is_array:
        streak.arrays.add(job.id)
    _streaks.put(job.owner, streaks)
    return replace(end, failure="host") if job.is_array else end


def review(ledger: Ledger, started: Collection[RunRow], failed: Collection[RunRow]) -> None:
    """Call once these runs' news has been applied."""
    if not ((started or failed) and (by_owner := _streaks.notes())):
        return
    for owner in {_owner(run) for run in (*started, *failed)} & by_owner.keys():
        streaks = by_owner[owner]
        working = {run.host for run in started if _owner(run) == owner}
        for host in working:
            streaks.pop(host, None)
        failing = {run.host for run in failed if _owner(run) == owner}
        for host, streak in list(streaks.items()):
            if streak.count >= _allowance(host) > 0 and (host in failing or streak.stopped):
                _judge(ledger, owner, streaks, host, working)
        if streaks:
            _streaks.put(owner, streaks)
        else:
            _streaks.drop(owner)


def _owner(run: RunRow) -> str:
    return demand_of(run.category_id).owner


def _allowance(host: str) -> int:
    return current().settings_of(host).max_start_failures


def _judge(ledger: Ledger, owner: str, streaks: dict[str, Streak], host: str, working: set[str]) -> None:
    streak, drained = streaks[host], host_faults.drained()
    if host not in drained:
        since = ledger.now - RECENT_SECONDS
        working = working | {name for (name,) in sql.select(HOSTS_THAT_STARTED, [owner, ledger.now, since])}
        # The odd ones out are drained: never more for one user than there are hosts that serve that user.
        if len(working - streaks.keys() - drained.keys()) <= list(drained.values()).count(owner):
            _stop(ledger, streak, f"{streak.count} starts in a row failed on {host}: {streak.reason}")
            return
        reason = f"{streak.count} jobs of {owner} in a row failed to start here, but not elsewhere: {streak.reason}"
        host_faults.drain(ledger, host, owner, reason)
    _release(ledger, streaks.pop(host).stopped.items())


def _stop(ledger: Ledger, streak: Streak, reason: str) -> None:
    for job in ledger.jobs(streak.arrays).values():
        if tasks := job.progress.waiting - job.progress.error:
            streak.stopped[job.id] = streak.stopped.get(job.id, tasks) | tasks
            transitions.put_in_error(ledger, job, reason)
    streak.arrays.clear()


def _release(ledger: Ledger, stopped: Iterable[tuple[int, TaskSet]]) -> None:
    for job_id, tasks in stopped:
        if job := ledger.jobs([job_id]).get(job_id):
            transitions.clear_error(ledger, job, tasks, "the fault was its host's")
