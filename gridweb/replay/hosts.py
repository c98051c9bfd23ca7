"""The hosts of a replay. They never fail, and their load is the slots that run."""

from collections import Counter
from collections.abc import Mapping

from gridweb.cluster.capacity import usable_slots
from gridweb.cluster.resolved import Configuration
from gridweb.database import sql
from gridweb.dispatch import hosts, simulation
from gridweb.scheduler.engine import Scheduler
from gridweb.scheduler.types import Grant, HostStatus

ARCH = "lx-amd64"  # of a host that has never reported
LOADS = "load_avg", "load_short", "load_medium", "load_long"
FREE_OF = {"mem_free": "mem_total", "virtual_free": "virtual_total", "swap_free": "swap_total"}


def last_reports() -> dict[str, str]:
    return dict(sql.select("SELECT name, load FROM dispatch_hoststate"))


class Hosts:
    def __init__(self, configuration: Configuration, reports: Mapping[str, str]) -> None:
        cluster = configuration.cluster
        largest = simulation.largest_queues(cluster)
        self.slots = sum(usable_slots(cluster, cluster.instances).values())
        self._global = hosts.read_load(reports.get(hosts.GLOBAL, "{}"), configuration)
        self._idle: dict[str, hosts.Load] = {}
        for name in cluster.hosts:
            load = simulation.idle_load(largest[name]) | {"arch": ARCH}
            load |= hosts.read_load(reports.get(name, "{}"), configuration)
            self._idle[name] = load | {free: load[total] for free, total in FREE_OF.items() if total in load}
        self._busy: Counter[str] = Counter()
        self._changed = set(self._idle)

    def post(self, grant: Grant, sign: int) -> None:
        for part in grant.parts:
            self._busy[part.host] += sign * part.slots
            self._changed.add(part.host)

    def report_to(self, scheduler: Scheduler) -> None:
        if self._changed:
            scheduler.set_hosts({name: self._status(name) for name in self._changed}, self._global)
            self._changed = set()

    def _status(self, name: str) -> HostStatus:
        load, busy = dict(self._idle[name]), float(self._busy[name])
        for each in LOADS:
            load[each], load[f"np_{each}"] = busy, busy / max(float(load["num_proc"]), 1)
        return HostStatus(load)
