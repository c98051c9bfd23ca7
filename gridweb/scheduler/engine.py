"""The scheduler's one door. It is made for one configuration, kept between cycles, and used by one thread at a time.

layout -> stock, loads  -> sources -> eligibility -> shapes -> ranking, parallel -> placing
(places)  (what changes)   (values)   (rules)        (needs)   (the search)         reasons

The policies: quotas add to the shapes; closures and preemption shut instances; priority, tickets and the share tree
make the ordering of the lines; reservations, on a timeline, leave later jobs less room. A forecast runs passes in
virtual time.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping

from gridweb.scheduler import inspection
from gridweb.scheduler.access import admits_user
from gridweb.scheduler.forecast import Backlog, Forecast, Spent
from gridweb.scheduler.lines import Lines
from gridweb.scheduler.model import Cluster
from gridweb.scheduler.ordering import Priorities
from gridweb.scheduler.placing import Pass
from gridweb.scheduler.preemption import Ground
from gridweb.scheduler.reasons import Inquiry
from gridweb.scheduler.reservations import Reservations
from gridweb.scheduler.state import State
from gridweb.scheduler.types import (
    Available,
    Booking,
    Demand,
    Explanation,
    Grant,
    HostStatus,
    InstanceStatus,
    Line,
    Outlook,
    Plan,
    QuotaUse,
    Requests,
    Reservation,
    ShareNode,
    Window,
)


class Scheduler:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._state = State(cluster)
        self.may_suspend = any(each.calendar or each.subordinates or each.slotwise for each in cluster.instances)

    def set_hosts(self, statuses: Mapping[str, HostStatus], global_load: Mapping[str, float | str]) -> None:
        """The hosts that changed, and all the global load values. A host that was never given is unheard."""
        self._state.report(statuses, global_load)

    def set_closed(self, closed: Mapping[tuple[str, str], str]) -> None:
        """Every (queue, host) that an admin or an error has closed, with its state letters."""
        self._state.close(closed)

    def set_usage(self, usage: Mapping[tuple[str, str | None], float]) -> None:
        """For the share tree: what each (owner, project) has used, weighted and decayed."""
        self._state.holders.tree.set_usage(usage)

    def set_windows(self, windows: Iterable[Window]) -> None:
        """All the advance reservations."""
        self._state.advance.set(windows)

    def find_room(self, demand: Demand, start: float, end: float, now: float) -> Grant | None:
        """What a new advance reservation could be granted."""
        return Reservations(self._state, now).find_room(demand, start, end)

    def book(self, demand: Demand, grant: Grant, started: float) -> None:
        """Count a live run against whatever of its grant still exists."""
        self._state.post(demand, grant, started, 1)

    def release(self, demand: Demand, grant: Grant, started: float) -> None:
        """Undo `book` or a placement; `started` must be the time that it was booked with."""
        self._state.post(demand, grant, started, -1)

    def lines(self, lines: Iterable[Line] = ()) -> Lines:
        """For the caller to keep up to date, and to give to each pass."""
        return Lines(self._state.urgencies, lines)

    def plan(self, lines: Lines, now: float, limit: int) -> Plan:
        """Place up to `limit` tasks, and book them as started `now`. If reading a line raises, nothing is booked."""
        if not lines.fronts:
            self._state.outlook = Outlook([], {}, [])
            return Plan([], {}, True)
        return Pass(self._state, now, limit).run(lines)

    def forecast(
        self, runs: Iterable[tuple[int, Booking]], backlogs: dict[int, Backlog], now: float, spent: Spent
    ) -> Forecast:
        """Playing it moves this scheduler into the future, after which it is of no other use."""
        return Forecast(self._state, runs, backlogs, now, spent)

    def expected_end(self, run: Booking, now: float) -> float | None:
        """None if it has no run time, or has outlived it. It changes nothing, so any thread may ask at any time."""
        return self._state.expected_end(run, now)

    @property
    def outlook(self) -> Outlook:
        """What the last pass left. A scheduler that makes no passes can be given another's."""
        return self._state.outlook

    @outlook.setter
    def outlook(self, outlook: Outlook) -> None:
        self._state.outlook = outlook

    def reservations(self) -> list[Reservation]:
        """Those of the last pass. It makes them only when they could keep a job from starting."""
        return self._state.outlook.reservations

    def suspensions(self, runs: Mapping[int, Booking], stopped: Collection[int], now: float) -> dict[int, Ground]:
        """Of all live runs, by id, those that calendars and superior queues suspend. `stopped` are suspended anyway."""
        return self._state.preemption.victims(runs, stopped, now)

    def priorities(self, lines: Lines, now: float) -> Priorities:
        return Priorities(self._state, lines, now)

    def quota_use(self) -> list[QuotaUse]:
        return list(self._state.quotas.in_use())

    def share_tree(self, waiting: Iterable[Demand]) -> list[ShareNode]:
        """From the root down, each node before its branches."""
        holders = self._state.holders
        return holders.describe_tree(set(map(holders.party, waiting)))

    def explain(self, demand: Demand, now: float) -> Explanation:
        return next(self.explain_each([demand], now))

    def explain_each(self, demands: Iterable[Demand], now: float) -> Iterator[Explanation]:
        """Nothing may change while it is read."""
        state = self._state
        loads, available = state.derived.formula.everywhere(), state.available(now)
        return (Inquiry(state, demand, now, loads, available).explain() for demand in demands)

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
