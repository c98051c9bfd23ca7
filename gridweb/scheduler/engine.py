"""The scheduler's one door. It is made for one configuration, kept between cycles, and used by one thread at a time.

layout -> ledger, loads -> sources -> eligibility -> shapes -> ranking, parallel -> placing
(places)  (what changes)   (values)   (rules)        (needs)   (the search)         reasons
"""

from collections.abc import Callable, Iterable, Mapping

from gridweb.scheduler import inspection
from gridweb.scheduler.access import admits_user
from gridweb.scheduler.model import Cluster
from gridweb.scheduler.placing import Pass
from gridweb.scheduler.reasons import Inquiry
from gridweb.scheduler.state import State
from gridweb.scheduler.types import (
    Available,
    Demand,
    Explanation,
    Grant,
    HostStatus,
    InstanceStatus,
    Line,
    Plan,
    Priority,
    Requests,
)


class Scheduler:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._state = State(cluster)

    def set_hosts(self, statuses: Mapping[str, HostStatus], global_load: Mapping[str, float | str]) -> None:
        """The hosts that changed, and all the global load values. A host that was never given is unheard."""
        self._state.report(statuses, global_load)

    def set_closed(self, closed: Mapping[tuple[str, str], str]) -> None:
        """Every (queue, host) that an admin or an error has closed, with its state letters."""
        self._state.close(closed)

    def book(self, demand: Demand, grant: Grant, started: float) -> None:
        """Count a live run against whatever of its grant still exists."""
        self._state.post(demand, grant, started, 1)

    def release(self, demand: Demand, grant: Grant, started: float) -> None:
        """Undo `book` or a placement; `started` must be the time that it was booked with."""
        self._state.post(demand, grant, started, -1)

    def plan(self, lines: Iterable[Line], now: float, limit: int) -> Plan:
        """Place up to `limit` tasks, and book them as started `now`. If reading a line raises, nothing is booked."""
        return Pass(self._state, now, limit).run(lines)

    def priorities(self, waiting: Iterable[tuple[Demand, float]], now: float) -> Callable[[Demand, float], Priority]:
        """From each waiting category's demand and oldest submission: any job's priority, by the same two."""
        urgencies = self._state.urgencies
        scale = urgencies.scale(((urgencies.requested(demand), oldest) for demand, oldest in waiting), now)
        return lambda demand, submitted: scale.priority(demand.priority, urgencies.requested(demand), submitted)

    def explain(self, demand: Demand, now: float) -> Explanation:
        return Inquiry(self._state, demand, now).explain()

    def instance_status(self, now: float) -> list[InstanceStatus]:
        """In the order of the cluster's instances."""
        return inspection.instance_status(self._state, now)

    def over_suspend_threshold(self) -> set[tuple[str, str]]:
        if not self._state.derived.suspend_alarms.thresholds:
            return set()
        instances = self._state.layout.instances
        over = inspection.over_suspend(self._state).nonzero()[0].tolist()
        return {(instances[index].queue, instances[index].host) for index in over}

    def resources(self, queue: str | None, host: str | None) -> list[Available]:
        """What the global host offers, or a host, or a queue instance."""
        return inspection.resources(self._state, queue, host)

    def matching(self, hard: Requests, hosts_only: bool) -> set[str]:
        """The names of the queue instances that offer these values, or of the hosts, the global one among them."""
        return inspection.matching(self._state, hard, hosts_only)

    def admitting(self, user: str, groups: Iterable[str]) -> set[str]:
        """The names of the queue instances whose access lists, and whose hosts', let this user in."""
        groups = tuple(groups)
        eligibility = self._state.derived.eligibility
        closed = eligibility.closed_to(lambda access: admits_user(self.cluster, access, user, groups))
        return set(self._state.layout.names(~closed))
