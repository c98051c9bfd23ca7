"""What a change of the configuration would do to the cluster and its jobs, found before it is saved."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

import msgspec
from msgspec import Meta

from gridweb.cluster import history
from gridweb.cluster.changes import Difference, new_draft
from gridweb.cluster.current import current
from gridweb.cluster.differences import Edit
from gridweb.cluster.resolve import resolve
from gridweb.cluster.resolved import Configuration
from gridweb.database import sql
from gridweb.dispatch.mirror import Mirror
from gridweb.jobs.rows import RUN_IDS
from gridweb.language.errors import Conflict
from gridweb.services.backlog import WaitingCategory, judge

MOST_JUDGED = 500  # categories, the largest first
WAITING = """
    SELECT category_id, min(id), min(submitted_at), count(*) FROM jobs_job
    WHERE finished_at IS NULL AND (ready OR state != 'running') GROUP BY category_id ORDER BY 4 DESC, 2
"""


class Effect(msgspec.Struct):
    slots_before: int
    slots_after: int
    instances_added: int
    instances_removed: int
    orphaned: Annotated[int, Meta(description="Running jobs whose queue instance would go. They run to their end.")]
    stranded: Annotated[list[WaitingCategory], Meta(description="Waiting jobs that could then never run.")]
    freed: Annotated[list[WaitingCategory], Meta(description="Waiting jobs that can never run now, and then could.")]
    unchecked: Annotated[int, Meta(description=f"Waiting jobs outside the largest {MOST_JUDGED} categories.")]


def effect_of(differences: Sequence[Difference]) -> Effect:
    """Of the differences that a dry run has just told. Schedulers of its own judge the jobs, so no cycle waits."""
    with sql.snapshot():
        before, after = current(), _proposed(differences)
        waiting = sql.select(WAITING)
        now, then = _mirror(before), _mirror(after)
    stranded, freed = [], []
    for category in waiting[:MOST_JUDGED]:
        was, would_be = judge(now.scheduler, *category), judge(then.scheduler, *category)
        if would_be.standing == "never" != was.standing:
            stranded.append(would_be)
        elif was.standing == "never" != would_be.standing:
            freed.append(would_be)
    old, new = before.queue_settings.keys(), after.queue_settings.keys()
    removed = old - new
    return Effect(
        slots_before=sum(instance.slots for instance in before.cluster.instances),
        slots_after=sum(instance.slots for instance in after.cluster.instances),
        instances_added=len(new - old),
        instances_removed=len(removed),
        orphaned=sum(any((p.queue, p.host) in removed for p in grant.parts) for _, grant, _ in now.live.values()),
        stranded=stranded,
        freed=freed,
        unchecked=sum(jobs for *_, jobs in waiting[MOST_JUDGED:]),
    )


def _proposed(differences: Sequence[Difference]) -> Configuration:
    """To make a change is to take back its opposite."""
    opposite = [
        replace(each, edits=[Edit(edit.path, edit.after, edit.before, edit.at) for edit in each.edits])
        for each in differences
    ]
    draft = new_draft()
    try:
        history.take_back(history.Record(0, 0, "", None, opposite), draft)
    except Conflict:
        raise Conflict("the configuration was changed by someone else meanwhile; try again") from None
    return resolve(draft.objects, "proposed")


def _mirror(configuration: Configuration) -> Mirror:
    counters = sql.counters()
    mirror = Mirror(configuration, counters.get(RUN_IDS, 0))
    mirror.catch_up(counters)
    return mirror
