"""One scheduling pass: takes the waiting jobs in order of priority, and gives each the first room that fits it."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import chain

from gridweb.scheduler.ceilings import Ceilings
from gridweb.scheduler.layout import HOST
from gridweb.scheduler.ordering import Head, line_up
from gridweb.scheduler.parallel import Allocation, allocate
from gridweb.scheduler.ranking import Ranking, Search
from gridweb.scheduler.reservations import Reservations
from gridweb.scheduler.shapes import Shape
from gridweb.scheduler.state import State
from gridweb.scheduler.types import Demand, Line, Outlook, Placement, Plan
from gridweb.scheduler.wording import counted

Found = tuple[Shape, Allocation]


class Pass:
    def __init__(self, state: State, now: float, limit: int, thorough: bool = False) -> None:
        """A `thorough` pass also makes the reservations that keep no job from starting."""
        self.thorough = thorough
        self.state = state
        self.now = now
        self.limit = limit
        self.placements: list[Placement] = []
        self.broken: dict[int, str] = {}
        derived = state.derived
        self.shapes = derived.shapes
        self.ranking = Ranking(state.sources, derived.formula, derived.alarms, state.available(now))
        self.ceilings = Ceilings(state.layout)
        state.outlook = Outlook([], {})
        self.reservations = Reservations(state, now)
        self._sort_method = state.cluster.policy.queue_sort_method
        self._limits_jobs = bool(state.cluster.policy.maxujobs)
        self._demands: dict[int, Demand] = {}  # of the categories that were given something

    def run(self, lines: Iterable[Line]) -> Plan:
        try:
            complete = not (self.ranking.keys or self.thorough) or self._serve(lines)
            if self.thorough:
                self._settle()
        except BaseException:  # reading a line failed, so nobody will hear of these
            for placement in self.placements:
                self.state.post(self._demands[placement.category], placement.grant, self.now, -1)
            raise
        finally:
            self.state.endings.age_sums()
        return Plan(self.placements, self.broken, complete)

    def _serve(self, lines: Iterable[Line]) -> bool:
        """One task at a time, since each start can change who is next."""
        order, reservations = line_up(self.state, lines, self.now, self._break), self.reservations
        while (self.ranking.keys or self.thorough) and (head := order.first()):
            if len(self.placements) >= self.limit:
                return False
            job, demand = head.job, head.line.demand
            found = self._find(head)
            if not found and not self._may_claim(head):
                order.drop()
                continue
            if job and head.tasks:  # a line is not read until its jobs are known to fit or to reserve
                head.tasks -= 1
                if found:
                    self._start(head.line, job.id, found)
                    order.count_start()
                elif not reservations.claim(demand, job.id):
                    order.drop()
                    continue
            if not head.tasks:
                order.advance()
        return True

    def _may_claim(self, head: Head) -> bool:
        if head.job is None:
            return self.reservations.may_claim(head.line.demand, head.line.oldest or 0)
        return head.job.id not in self.broken and self.reservations.may_claim(head.line.demand, head.job.submitted)

    def _break(self, head: Head, error: Exception) -> None:
        if job := head.job or head.advance():
            self.broken[job.id] = _described(error)

    def _start(self, line: Line, job: int, found: Found) -> None:
        shape, allocation = found
        state, layout, demand = self.state, self.state.layout, line.demand
        self._demands[line.category] = demand
        pe, shares, misses = allocation.pe, allocation.shares, allocation.misses
        hosts = []
        for index, slots in shares.items():
            hosts.append(host := layout.places[index][HOST])
            state.adjustments.raise_load(host, slots)
        grant = allocation.grant(layout, shape)
        if state.stock.maps:
            grant = state.stock.with_ids(grant)
        state.post(demand, grant, self.now, 1)
        self.ranking.placed(hosts)
        if state.closures.inferiors:
            for inferior in chain.from_iterable(map(state.closures.suspended_by, shares)):
                self.ranking.close(inferior)
        why = _why(self._sort_method, pe and pe.allocation_rule, misses, bool(demand.soft or demand.soft_queues))
        if self.reservations.in_force:
            self.reservations.started(demand, grant)
            if demand.advance_reservation:
                why += f" It runs in advance reservation {demand.advance_reservation}."
            elif self.reservations.made:
                why += " It went ahead of a job with a reservation, which it does not delay."
        self.placements.append(Placement(job, line.category, grant, why))

    def _find(self, head: Head) -> Found | None:
        demand, reservations = head.line.demand, self.reservations
        if self._limits_jobs and self.state.at_job_limit(demand.owner):
            return None
        try:
            found = self._match(head)
        except Exception as error:
            self._break(head, error)
            return None
        if found is None:
            if reservations.made:
                self.state.outlook.behind.setdefault(demand, len(reservations.made))
            return None
        if reservations.claims:
            self._settle()
            return self._find(head)
        return found

    def _match(self, head: Head) -> Found | None:
        demand = head.line.demand
        shape = head.shape = head.shape or self.shapes.of(demand)
        if not demand.advance_reservation and self.ceilings.rule_out(shape):
            return None
        if self.reservations.in_force or demand.advance_reservation:
            shape = self.reservations.view(shape, demand)
        search = self.ranking.search_for(shape)
        if search.exhausted:
            return None
        if allocation := self._allocate(shape, search):
            return shape, allocation
        search.exhausted = True
        self.ceilings.learn(head.shape, self.ranking.usable, len(self.placements))
        return None

    def _settle(self) -> None:
        self.broken.update((job, _described(error)) for job, error in self.reservations.settle())

    def _allocate(self, shape: Shape, search: Search) -> Allocation | None:
        ranking = self.ranking
        if not shape.slots:
            return allocate(ranking.layout, shape, ranking.usable, ranking.loads)
        choice = ranking.first_fit(shape, search)
        return choice and Allocation(shape.ways[0].pe, {choice[0]: shape.slots}, choice[1])


def _described(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"


@lru_cache(maxsize=256)
def _why(sort_method: str, rule: int | str | None, misses: int, has_soft_requests: bool) -> str:
    first = "the lowest seq_no" if sort_method == "seqno" else "the lowest load"
    among = "had room for it"
    if misses:
        among += f" and missed no more than {counted(misses, 'soft request')}"
    elif has_soft_requests:
        among += " and met its soft requests"
    if rule is None:
        return f"Of the queue instances that {among}, this one had {first}."
    return f"Allocation rule {rule} took the queue instances that {among}, starting from {first}."
