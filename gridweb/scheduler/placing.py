"""One scheduling pass: takes the waiting jobs in order of priority, and gives each the first room that fits it."""

import math
from functools import lru_cache
from itertools import chain

from gridweb.scheduler.ceilings import Ceilings
from gridweb.scheduler.layout import HOST
from gridweb.scheduler.lines import Lines
from gridweb.scheduler.ordering import Entry, Head, Order, Place, Unopened, line_up
from gridweb.scheduler.parallel import Allocation, allocate, may_fit
from gridweb.scheduler.ranking import Ranking, Search
from gridweb.scheduler.reservations import Reservations
from gridweb.scheduler.shapes import Shape
from gridweb.scheduler.state import State
from gridweb.scheduler.types import Demand, Line, Outlook, Placement, Plan
from gridweb.scheduler.wording import counted

Found = tuple[Shape, Allocation]

END: Place = math.inf, 0, 0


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
        self.shapes.age()
        self.ranking = Ranking(state.sources, derived.formula, derived.alarms, state.available(now))
        self.ceilings = Ceilings(state.layout)
        earlier, state.outlook = state.outlook.reservations, Outlook([], {}, [])
        self.reservations = Reservations(state, now, earlier)
        self._sort_method = state.cluster.policy.queue_sort_method
        self._limits_jobs = bool(state.cluster.policy.maxujobs)
        self._demands: dict[int, Demand] = {}  # of the categories that were given something

    def run(self, lines: Lines) -> Plan:
        try:
            complete = not (self.ranking.keys or self.thorough) or self._serve(lines)
        except BaseException:  # reading a line failed, so nobody will hear of these
            for placement in self.placements:
                self.state.post(self._demands[placement.category], placement.grant, self.now, -1)
            raise
        finally:
            self.state.endings.age()
        return Plan(self.placements, self.broken, complete)

    def _serve(self, lines: Lines) -> bool:
        """One task at a time, since each start can change who is next."""
        for category, error in lines.faults.items():
            self._break(lines.fronts[category].job.id, error)
        order = line_up(self.state, lines, self.now)
        claimants = order.emptied()  # what has found no room, and may reserve some
        while (self.ranking.keys or self.thorough) and (first := order.first()):
            if len(self.placements) >= self.limit:
                return False
            if isinstance(first, Unopened):
                if self._may_fit(first.demand):
                    order.open(first)
                else:
                    self._turn_away(first, order, claimants)
                continue
            found = self._find(first)
            if found and claimants.turns and self._settle(claimants, order.place()):
                found = self._find(first)
            if not found:
                self._turn_away(first, order, claimants)
                continue
            if first.tasks:
                first.tasks -= 1
                self._start(first.line, first.job.id, found)
                order.count_start()
            if not first.tasks:
                order.advance(first)
        if self.thorough and len(self.placements) < self.limit:
            self._settle(claimants, END)
        return True

    def _turn_away(self, first: Entry, order: Order, claimants: Order) -> None:
        turn = order.drop()
        if self.reservations.may_claim(first.demand, turn[1]):
            claimants.add(turn)

    def _settle(self, claimants: Order, until: Place) -> bool:
        """Reserve for those that come before this place. Returns whether any got room."""
        reservations, made = self.reservations, len(self.reservations.made)
        crowded = False  # once there have been as many claims as there may be reservations, each is settled at once
        while (first := claimants.first()) and (place := claimants.place()) < until:
            if not reservations.may_claim(first.demand, place[1]):
                claimants.drop()
            elif isinstance(first, Unopened):
                span = first.bundle.span
                if crowded and claimants.place(span.last) < until and reservations.would_help_none(span):
                    claimants.drop()
                else:
                    claimants.open(first)
            elif first.job.id in self.broken:
                claimants.drop()
            elif first.tasks:
                first.tasks -= 1
                goes_on = first.demand.reserve
                if not reservations.claim(first.demand, first.job.id) or crowded:
                    crowded, before = True, len(reservations.made)
                    self._reserve()
                    goes_on &= any(each.job == first.job.id for each in reservations.made[before:])
                if not goes_on:
                    claimants.drop()
            else:
                claimants.advance(first)
        self._reserve()
        return len(reservations.made) > made

    def _reserve(self) -> None:
        for job, error in self.reservations.settle():
            self._break(job, error)

    def _break(self, job: int, error: Exception) -> None:
        self.broken[job] = f"{type(error).__name__}: {error}"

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
        draws = state.post(demand, grant, self.now, 1)
        self.ranking.placed(hosts)
        if state.closures.inferiors:
            for inferior in chain.from_iterable(map(state.closures.suspended_by, shares)):
                self.ranking.close(inferior)
        why = _why(self._sort_method, pe and pe.allocation_rule, misses, bool(demand.soft or demand.soft_queues))
        if self.reservations.in_force:
            self.reservations.started(demand, grant, draws)
            if demand.advance_reservation:
                why += f" It runs in advance reservation {demand.advance_reservation}."
            elif self.reservations.made:
                why += " It went ahead of a job with a reservation, which it does not delay."
        self.placements.append(Placement(job, line.category, grant, why))

    def _find(self, head: Head) -> Found | None:
        demand = head.demand
        if self._limits_jobs and self.state.at_job_limit(demand.owner):
            return None
        try:
            head.shape = head.shape or self.shapes.of(demand)
            found = self._match(demand, head.shape)
        except Exception as error:
            self._break(head.job.id, error)
            return None
        if found is None and self.reservations.made:
            self.state.outlook.behind.setdefault(demand, len(self.reservations.made))
        return found

    def _may_fit(self, least: Demand) -> bool:
        """False only if nothing that asks for this or more can start in this pass."""
        if self._limits_jobs and self.state.at_job_limit(least.owner):
            return False
        try:
            if (shape := self.shapes.of(least)).slots:
                fits = self._match(least, shape) is not None
            else:
                fits = may_fit(self.state.layout, self._view(least, shape), self.ranking.usable)
        except Exception:  # each of the lines will raise it for itself
            return True
        if not fits and self.reservations.made:
            self.state.outlook.bundles_behind.append((least, len(self.reservations.made)))
        return fits

    def _view(self, demand: Demand, shape: Shape) -> Shape:
        is_narrowed = self.reservations.in_force or demand.advance_reservation
        return self.reservations.view(shape, demand) if is_narrowed else shape

    def _match(self, demand: Demand, whole: Shape) -> Found | None:
        if not demand.advance_reservation and self.ceilings.rule_out(whole):
            return None
        shape = self._view(demand, whole)
        search = self.ranking.search_for(shape)
        if search.exhausted:
            return None
        if allocation := self._allocate(shape, search):
            return shape, allocation
        search.exhausted = True
        self.ceilings.learn(whole, self.ranking.usable, len(self.placements))
        return None

    def _allocate(self, shape: Shape, search: Search) -> Allocation | None:
        ranking = self.ranking
        if not shape.slots:
            return allocate(ranking.layout, shape, ranking.usable, ranking.loads)
        choice = ranking.first_fit(shape, search)
        return choice and Allocation(shape.ways[0].pe, {choice[0]: shape.slots}, choice[1])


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
