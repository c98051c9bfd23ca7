"""How many slots the hosts can fill at once."""

from collections.abc import Iterable
from typing import Protocol

from gridweb.scheduler.model import Cluster


class OnHost(Protocol):
    @property
    def host(self) -> str: ...

    @property
    def slots(self) -> int: ...


def usable_slots(cluster: Cluster, instances: Iterable[OnHost]) -> dict[str, int]:
    """By execution host. Queues that share a host have no more slots together than that host's own limit."""
    offered: dict[str, int] = {}
    for instance in instances:
        offered[instance.host] = offered.get(instance.host, 0) + instance.slots
    return {
        host: int(min(slots, float(cluster.hosts[host].offer.values.get("slots", slots))))
        for host, slots in offered.items()
        if host in cluster.hosts
    }
