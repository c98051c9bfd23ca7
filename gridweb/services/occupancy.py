"""How full queues and hosts are, what their consumables have left, and which jobs run there."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

import msgspec

from gridweb.cluster.capacity import usable_slots
from gridweb.cluster.current import current
from gridweb.dispatch.mirror import up_to_date
from gridweb.dispatch.queue_states import Letter
from gridweb.jobs import rows
from gridweb.language.errors import NotFound
from gridweb.language.hostnames import host_key
from gridweb.scheduler.model import Offer
from gridweb.services import queues
from gridweb.services.queues import HostInfo, QueueInfo


class Tally(NamedTuple):
    """Of some queue instances."""

    instances: Sequence[QueueInfo]
    slots: int
    used: int

    @property
    def letters(self) -> Counter[str]:
        return Counter("".join(info.letters for info in self.instances))


class Stock(msgspec.Struct):
    """A consumable, in one place."""

    name: str
    left: float
    capacity: float


class Occupant(msgspec.Struct):
    job: int
    task: int | None
    name: str
    owner: str
    queue: str
    host: str
    slots: int  # on the instances in question
    since: float


class Occupants(msgspec.Struct):
    count: int
    oldest: list[Occupant]


class Drain(msgspec.Struct):
    """Queue instances that one person has disabled for one reason."""

    reason: str
    actor: str
    since: float
    instances: list[str]
    remaining: Occupants


class HostDetail(msgspec.Struct):
    host: HostInfo
    groups: list[str]
    instances: list[QueueInfo]
    consumables: list[Stock]
    running: Occupants


def tallier() -> Callable[[Sequence[QueueInfo]], Tally]:
    """Sums up any instances."""
    cluster = current().cluster

    def tally(instances: Sequence[QueueInfo]) -> Tally:
        return Tally(instances, sum(usable_slots(cluster, instances).values()), sum(info.used for info in instances))

    return tally


def by_queue(instances: Iterable[QueueInfo]) -> dict[str, list[QueueInfo]]:
    """Every cluster queue, in the order of their names."""
    found = defaultdict(list, {name: list[QueueInfo]() for name in sorted(current().queues)})
    for info in instances:
        found[info.queue].append(info)
    return dict(found)


def by_host(instances: Iterable[QueueInfo]) -> dict[str, list[QueueInfo]]:
    """Every execution host, in the order of their names."""
    found = defaultdict(list, {name: list[QueueInfo]() for name in sorted(current().cluster.hosts)})
    for info in instances:
        found[info.host].append(info)
    return dict(found)


def stocks(places: Sequence[tuple[str | None, str | None]]) -> list[list[Stock]]:
    """The consumables that each (queue, host) offers itself; places are as for `queues.resources`."""
    cluster = current().cluster

    def offer(queue: str | None, host: str | None) -> Offer:
        if not host:
            return cluster.global_host.offer
        holder = cluster.queues.get(queue, {}).get(host) if queue else cluster.hosts.get(host)
        return holder.offer if holder else Offer()

    return [
        [
            Stock(each.attribute.name, float(each.value), float(offered[each.attribute.name]))
            for each in available
            if each.attribute.consumable != "NO" and each.attribute.name in offered
        ]
        for offered, available in zip((offer(*place).values for place in places), queues.resources(places), strict=True)
    ]


def occupants(places: Sequence[Collection[QueueInfo]], limit: int) -> list[Occupants]:
    """What runs on each of these sets of instances, which have none in common."""
    place_of = {(info.queue, info.host): index for index, place in enumerate(places) for info in place if info.used}
    slots: list[Counter[int]] = [Counter() for _ in places]  # by run
    with up_to_date() as mirror:
        for run_id, (_, grant, _) in mirror.live.items() if place_of else ():
            for part in grant.parts:
                if (index := place_of.get((part.queue, part.host))) is not None:
                    slots[index][run_id] += part.slots
    named = [sorted(held)[:limit] for held in slots]
    runs = rows.runs_by_id({run_id for ids in named for run_id in ids})
    jobs = rows.jobs_by_id({run.job_id for run in runs.values()})

    def occupant(run: rows.RunRow, held: int) -> Occupant:
        job = jobs[run.job_id]
        task = run.task if job.is_array else None
        return Occupant(job.id, task, job.name, job.owner, run.queue, run.host, held, run.dispatched_at)

    return [
        Occupants(len(held), [occupant(runs[run_id], held[run_id]) for run_id in ids])
        for held, ids in zip(slots, named, strict=True)
    ]


def drains(instances: Iterable[QueueInfo], limit: int) -> list[Drain]:
    """Among these instances, newest first, each with up to `limit` of the jobs that remain."""
    disabled = [(info, each) for info in instances for each in info.conditions if each.letter == Letter.DISABLED]
    places: dict[tuple[str, str], list[QueueInfo]] = {}
    since: dict[tuple[str, str], float] = {}
    for info, condition in disabled:
        why = condition.reason, condition.actor
        places.setdefault(why, []).append(info)
        since[why] = max(since.get(why, 0), condition.since or 0)
    found = [
        Drain(*why, since[why], [info.name for info in place], remaining)
        for (why, place), remaining in zip(places.items(), occupants(list(places.values()), limit), strict=True)
    ]
    return sorted(found, key=lambda drain: -drain.since)


def host_detail(name: str, limit: int) -> HostDetail:
    cluster, host = current().cluster, host_key(name)
    if host not in cluster.hosts:
        raise NotFound(f'execution host "{name}" does not exist')
    instances = [info for info in queues.queue_instances() if info.host == host]
    groups = sorted(group for group, members in cluster.host_groups.items() if host in members)
    [info], [consumables], [running] = (
        queues.execution_hosts([host]),
        stocks([(None, host)]),
        occupants([instances], limit),
    )
    return HostDetail(info, groups, instances, consumables, running)
