"""What each host holds from now on: running jobs, the scheduler's reservations and advance reservations."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta

from gridweb.cluster.capacity import usable_slots
from gridweb.database import sql
from gridweb.dispatch import advance
from gridweb.dispatch.mirror import up_to_date
from gridweb.language.validation import check_patterns
from gridweb.scheduler.model import Cluster
from gridweb.scheduler.selection import select_hosts
from gridweb.scheduler.types import Grant
from gridweb.services.jobs import Id, PageSize, Text
from gridweb.services.sharing import current_reservations

Holder = Literal["running", "reservation", "advance"]
HOLDERS: tuple[Holder, ...] = "running", "reservation", "advance"
Hours = Annotated[int, Meta(ge=1, le=10_000)]
HOURS = 1, 4, 12, 24, 96, 672
STEPS = 96


class TimelineQuery(msgspec.Struct, forbid_unknown_fields=True):
    hosts: Annotated[Text, Meta(description="A name, a pattern or an `@group`.")] = "*"
    reserved: Annotated[bool, Meta(description="Only hosts on which something is reserved.")] = False
    hours: Annotated[Hours | None, Meta(description="Of `totals`; by default what suits.")] = None
    offset: Id = 0
    limit: PageSize = 100


class Span(msgspec.Struct, frozen=True):
    kind: Holder
    id: Annotated[int, Meta(description="Of the job, or of the advance reservation.")]
    owner: str
    slots: Annotated[int, Meta(description="On this host.")]
    start: Annotated[float | None, Meta(description="Null if a reservation could begin at any time.")]
    end: Annotated[float | None, Meta(description="Null if it is not known.")]


class HostTimeline(msgspec.Struct):
    name: str
    slots: int
    spans: list[Span]


class Timeline(msgspec.Struct):
    now: float
    hours: int
    matching: Annotated[int, Meta(description="How many hosts; `slots` and `totals` are of them all.")]
    slots: int
    totals: Annotated[dict[Holder, list[int]], Meta(description=f"The slots held in each of {STEPS} equal steps.")]
    hosts: list[HostTimeline]


class Holding(NamedTuple):
    kind: Holder
    id: int  # of a running job, that of its run
    owner: str
    grant: Grant
    start: float | None
    end: float | None


def timeline(wanted: TimelineQuery) -> Timeline:
    check_patterns([wanted.hosts], "hosts")
    now = time.time()
    cluster, holdings = _holdings(now)
    usable = usable_slots(cluster, cluster.instances)
    slots = {host: usable.get(host, 0) for host in select_hosts(cluster, wanted.hosts)}
    if wanted.reserved:
        reserved = {part.host for each in holdings if each.kind != "running" for part in each.grant.parts}
        slots = {host: count for host, count in slots.items() if host in reserved}
    shown: dict[str, list[tuple[Holding, int]]] = {host: [] for host in list(slots)[wanted.offset :][: wanted.limit]}
    held: Counter[tuple[Holder, float | None, float | None]] = Counter()
    for each in holdings:
        for part in each.grant.parts:
            if part.host in slots:
                held[each.kind, None if each.kind == "running" else each.start, each.end] += part.slots
                if part.host in shown:
                    shown[part.host].append((each, part.slots))
    runs = {each.id for own in shown.values() for each, _ in own if each.kind == "running"}
    jobs: dict[int, int] = dict(sql.select_among("SELECT id, job_id FROM jobs_run WHERE id IN ({})", runs))
    hosts = [HostTimeline(host, slots[host], list(_spans(own, jobs))) for host, own in shown.items()]
    hours = wanted.hours or _suitable_hours((end for _, _, end in held if end), now)
    return Timeline(now, hours, len(slots), sum(slots.values()), _totals(held, now, hours), hosts)


def _holdings(now: float) -> tuple[Cluster, list[Holding]]:
    reservations = current_reservations()
    with up_to_date() as mirror:
        scheduler, live = mirror.scheduler, mirror.live.copy()
    end_of = scheduler.expected_end
    holdings = [Holding("running", id, run[0].owner, run[1], run[2], end_of(run, now)) for id, run in live.items()]
    for job, demand, grant, start in reservations:
        end = end_of((demand, grant, start), now) if start else None
        holdings.append(Holding("reservation", job, demand.owner, grant, start, end))
    for each in advance.stored().values():
        holdings.append(Holding("advance", each.id, each.owner, each.grant, each.start, each.end))
    return scheduler.cluster, holdings


def _spans(parts: list[tuple[Holding, int]], jobs: dict[int, int]) -> Iterator[Span]:
    """One for the tasks of a job that started together, and for a job's slots in several queues."""
    slots: Counter[tuple[Holder, int, str, float | None, float | None]] = Counter()
    for (kind, id, owner, _, start, end), count in parts:
        slots[kind, jobs[id] if kind == "running" else id, owner, start, end] += count
    return (Span(kind, id, owner, count, start, end) for (kind, id, owner, start, end), count in slots.items())


def _suitable_hours(ends: Iterable[float], now: float) -> int:
    """Enough for all that ends within the longest choice."""
    last = max((end for end in ends if end <= now + HOURS[-1] * 3600), default=now)
    return next(hours for hours in HOURS if last <= now + hours * 3600)


def _totals(
    held: Counter[tuple[Holder, float | None, float | None]], now: float, hours: int
) -> dict[Holder, list[int]]:
    def step(moment: float) -> int:
        return min(max(round((moment - now) / (hours * 3600) * STEPS), 0), STEPS)

    changes = {kind: [0] * (STEPS + 1) for kind in HOLDERS}
    for (kind, start, end), slots in held.items():
        first = step(start or now)
        changes[kind][first] += slots
        changes[kind][min(max(step(end), first + 1), STEPS) if end else STEPS] -= slots
    return {kind: list(accumulate(each[:STEPS])) for kind, each in changes.items()}
