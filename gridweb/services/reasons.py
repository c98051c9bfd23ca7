"""Why is it waiting?"""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import groupby

from gridweb.cluster.current import current
from gridweb.dispatch.mirror import TURN_SECONDS, up_to_date
from gridweb.jobs import dependencies
from gridweb.jobs.categories import demands_of
from gridweb.jobs.progress import Progress
from gridweb.jobs.rows import JobRow
from gridweb.scheduler.types import Explanation

MOST_AT_ONCE = 100  # categories that are explained before a cycle gets its turn
NAMED_PREDECESSORS = 10
WAITS = {"end": "to end", "success": "to succeed", "failure": "to fail", "tasks": "task by task"}


def why_waiting(job: JobRow) -> Explanation | None:
    """None if no task of it waits. Of an array, it speaks of the tasks that are nearest to starting."""
    return next((why for why, _ in _reasons([job])), None)


def why_each_waits(jobs: Sequence[JobRow]) -> list[Explanation | None]:
    found = {job_id: why for why, ids in _reasons(jobs) for job_id in ids}
    return [found.get(job.id) for job in jobs]


def ids_by_reason(jobs: Iterable[JobRow]) -> dict[str, list[int]]:
    """The waiting jobs by their summaries, both in order of id."""
    found: defaultdict[str, list[int]] = defaultdict(list)
    for why, ids in _reasons(jobs):
        found[why.summary] += ids
    return dict(sorted(((summary, sorted(ids)) for summary, ids in found.items()), key=lambda each: each[1][0]))


def _reasons(jobs: Iterable[JobRow]) -> Iterator[tuple[Explanation, list[int]]]:
    """Jobs of one category that need nothing but room wait for the same reason."""
    by_progress: defaultdict[str, list[JobRow]] = defaultdict(list)
    for job in jobs:
        by_progress[job.tasks].append(job)
    waiting = [(progress, alike) for tasks, alike in by_progress.items() if (progress := Progress.parse(tasks)).waiting]
    most = current().settings.max_aj_instances if waiting else 0
    in_line: defaultdict[int, list[int]] = defaultdict(list)
    for progress, alike in waiting:
        if progress.startable_under(most):
            for job in alike:
                in_line[job.category_id].append(job.id)
        else:
            yield from _out_of_line(alike, most)
    demands = list(demands_of(in_line).items())
    for start in range(0, len(demands), MOST_AT_ONCE):
        if start:
            time.sleep(TURN_SECONDS)
        some = dict(demands[start : start + MOST_AT_ONCE])
        with up_to_date() as mirror:
            explained = list(mirror.scheduler.explain_each(some.values(), time.time()))
        yield from zip(explained, map(in_line.__getitem__, some), strict=True)


def _out_of_line(alike: list[JobRow], most_live: int) -> Iterator[tuple[Explanation, list[int]]]:
    """Of jobs that have the same progress."""
    progress, ids = alike[0].progress, [job.id for job in alike]
    if progress.eligible:
        limit = f"max_aj_instances allows {most_live}" if progress.startable else f"-tc allows {progress.max_running}"
        yield Explanation("limited", f"{len(progress.live)} of its tasks are running, and {limit}."), ids
    elif progress.error:
        yield Explanation("error", f"It is in the error state until that is cleared: {progress.error_reason}"), ids
    elif progress.waiting & progress.held:
        yield Explanation("held", f"It is held by {_holders(progress)} until it is released."), ids
    elif progress.waiting & progress.blocked:
        edges = {job_id: list(own) for job_id, own in groupby(dependencies.edges(ids), key=lambda edge: edge[0])}
        for job_id in ids:
            yield Explanation("dependent", f"It waits for {_predecessors(edges.get(job_id, []))}."), [job_id]
    else:
        for job in alike:
            moment = datetime.fromtimestamp(job.start_after or 0, UTC)
            yield Explanation("deferred", f"It is not to start before {moment:%Y-%m-%d %H:%M:%S} UTC."), [job.id]


def _holders(progress: Progress) -> str:
    holds = {
        "a user hold": progress.user_hold,
        "an operator hold": progress.operator_hold,
        "a system hold": progress.system_hold,
    }
    return " and ".join(name for name, tasks in holds.items() if tasks & progress.waiting)


def _predecessors(edges: list[dependencies.Edge]) -> str:
    named = ", ".join(f"job {other} {WAITS[kind]}" for _, other, kind in edges[:NAMED_PREDECESSORS])
    more = len(edges) - NAMED_PREDECESSORS
    return f"{named} and {more} more jobs" if more > 0 else named or "a job that has just ended"
