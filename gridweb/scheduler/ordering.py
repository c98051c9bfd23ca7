"""The order in which a pass takes the waiting jobs, and the priorities that show it."""

import copy
import heapq
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

import msgspec

from gridweb.scheduler.lines import Arrival, Bundle, Front, Lines, unwrapped
from gridweb.scheduler.model import Sharing
from gridweb.scheduler.priority import Scale, Urge
from gridweb.scheduler.shapes import Shape
from gridweb.scheduler.state import State
from gridweb.scheduler.tickets import Draw, Party
from gridweb.scheduler.types import Demand, Line, Priority, Tickets, WaitingJob


class Head(msgspec.Struct, gc=False):
    """How far a pass has come in one line."""

    demand: Demand
    rrcontr: float
    line: Line
    job: WaitingJob
    tasks: int  # of that job, those that have not had their turn
    behind: Iterator[WaitingJob] | None = None
    shape: Shape | None = None  # once the line has been matched

    def advance(self) -> WaitingJob | None:
        if self.behind is None:
            self.behind = islice(self.line.jobs, 1, None)
        if job := next(self.behind, None):
            self.job, self.tasks = job, job.tasks
        return job


class Unopened(msgspec.Struct, gc=False):
    """A bundle, which has the turn of its first line."""

    demand: Demand  # the least
    rrcontr: float
    bundle: Bundle


Entry = Head | Unopened
Place = tuple[float, float, int]  # minus priority, submission, job
Turn = tuple[float, float, int, Entry]


def _entry(member: Bundle | Front, rrcontr: float) -> tuple[Entry, Arrival]:
    if isinstance(member, Bundle):
        return Unopened(member.span.least, rrcontr, member), member.span.first
    line, job = member.line, member.job
    return Head(line.demand, rrcontr, line, job, job.tasks), (job.submitted, job.id)


class Order:
    """While no job has tickets. All that is done to it concerns what `first` last gave."""

    def __init__(self, turns: list[Turn], scale: Scale) -> None:
        self.turns = turns
        self.scale = scale
        self._ages = bool(scale.policy.weight_waiting_time)  # then a line's priority depends on its head
        heapq.heapify(turns)

    def emptied(self) -> "Order":
        """Another, which ranks alike."""
        return Order([], self.scale)

    def first(self) -> Entry | None:
        return self.turns[0][3] if self.turns else None

    def place(self, arrival: Arrival | None = None) -> Place:
        """That of the first, or of its kin that arrived at another time."""
        rank, submitted, job, entry = self.turns[0]
        if arrival is None:
            return rank, submitted, job
        return (_rank(self.scale, entry, arrival[0]) if self._ages else rank), *arrival

    def count_start(self) -> None:
        """A task of the first has started."""

    def advance(self, head: Head) -> None:
        """Go on to the next job in the first one's line."""
        if job := head.advance():
            rank = _rank(self.scale, head, job.submitted) if self._ages else self.turns[0][0]
            heapq.heapreplace(self.turns, (rank, job.submitted, job.id, head))
        else:
            heapq.heappop(self.turns)

    def open(self, first: Unopened) -> None:
        """Put its members in its place."""
        rank = heapq.heappop(self.turns)[0]
        for member in first.bundle.members.values():
            entry, (submitted, job) = _entry(unwrapped(member), first.rrcontr)
            own_rank = _rank(self.scale, entry, submitted) if self._ages else rank
            heapq.heappush(self.turns, (own_rank, submitted, job, entry))

    def drop(self) -> Turn:
        """Leave out all that is left of the first."""
        return heapq.heappop(self.turns)

    def add(self, turn: Turn) -> None:
        heapq.heappush(self.turns, turn)


def _rank(scale: Scale, entry: Entry, submitted: float) -> float:
    return -scale.priority(entry.demand, entry.rrcontr, submitted).value


class PartyOrder(Order):
    """One party's, in which tickets make no difference."""

    def __init__(self, turns: list[Turn], scale: Scale, party: Party, is_independent: bool = False) -> None:
        super().__init__(turns, scale)
        self.party = party
        self.is_independent = is_independent  # no other party's starts change its tickets
        self.newest: Turn | None = None  # any other turn of this party is void
        self.is_current = False  # whether that turn is known to be up to date


class TicketOrder(Order):
    """Each party has an order of its own. `turns` has the first of each."""

    def __init__(self, turns: list[Turn], scale: Scale, state: State) -> None:
        self._party = state.holders.party
        by_party: defaultdict[Party, list[Turn]] = defaultdict(list)
        for turn in turns:
            by_party[self._party(turn[3].demand)].append(turn)
        self.running, self.waiting = Draw(state.holders), Draw(state.holders, by_party)
        self.most = max([0, *map(self.running.total, state.holders.running), *map(self.waiting.total, by_party)])
        self._weight = scale.policy.weight_ticket / (self.most or 1)
        independent = self.waiting.independent(by_party)
        self._orders = {party: PartyOrder(own, scale, party, party in independent) for party, own in by_party.items()}
        super().__init__([self._turn(own) for own in self._orders.values()], scale)

    def emptied(self) -> "TicketOrder":
        other = copy.copy(self)
        other.turns, other._orders = [], {}
        return other

    def _turn(self, own: PartyOrder) -> Turn:
        rank, submitted, job, entry = own.turns[0]
        turn = own.newest = rank - self._weight * self.waiting.total(own.party), submitted, job, entry
        own.is_current = own.is_independent
        return turn

    def first(self) -> Entry | None:
        """A party only ever falls back, so its turn is brought up to date when it comes to the front."""
        turns = self.turns
        while turns:
            turn = turns[0]
            own = self._first = self._orders[self._party(turn[3].demand)]
            if turn is not own.newest or not own.turns:
                heapq.heappop(turns)
                continue
            if not own.is_current:
                heapq.heapreplace(turns, turn := self._turn(own))
            if turns[0] is turn:
                own.is_current = False
                return turn[3]
        return None

    def place(self, arrival: Arrival | None = None) -> Place:
        rank, submitted, job = self._first.place(arrival)
        return rank - self._weight * self.waiting.total(self._first.party), submitted, job

    def count_start(self) -> None:
        self.waiting.count(self._first.party)

    def advance(self, head: Head) -> None:
        self._first.advance(head)

    def open(self, first: Unopened) -> None:
        self._first.open(first)

    def drop(self) -> Turn:
        return self._first.drop()

    def add(self, turn: Turn) -> None:
        party = self._party(turn[3].demand)
        own = self._orders.get(party) or self._orders.setdefault(party, PartyOrder([], self.scale, party))
        own.add(turn)
        heapq.heappush(self.turns, self._turn(own))


def line_up(state: State, lines: Lines, now: float) -> Order:
    ages = bool(state.cluster.policy.weight_waiting_time)
    with_tickets = state.holders.in_force or bool(state.holders.running)
    entries: list[tuple[Entry, Arrival]] = []
    urges: list[Urge] = []
    for member, rrcontr in lines.tops():
        entry, arrival = _entry(member, rrcontr)
        entries.append((entry, arrival))
        urges.append((rrcontr, entry.demand.deadline, arrival[0]))
        if ages:
            urges.append((rrcontr, entry.demand.deadline, member.span.last[0]))
        if entry.demand.override_tickets:
            with_tickets = True
    scale = state.urgencies.scale(urges, now)
    ranks: dict[tuple[int, float, float | None, float], float] = {}
    turns: list[Turn] = []
    for entry, (submitted, job) in entries:
        standing = entry.demand.priority, entry.rrcontr, entry.demand.deadline, submitted if ages else now
        if standing not in ranks:
            ranks[standing] = _rank(scale, entry, standing[3])
        turns.append((ranks[standing], submitted, job, entry))
    return TicketOrder(turns, scale, state) if with_tickets else Order(turns, scale)


def in_turn(order: Order, sharing: Sharing) -> Iterator[tuple[int, Demand]]:
    """The jobs as they would come up if all before them started. With tickets, an array comes up for several tasks."""
    turns = max(sharing.ranked_tasks, 1) if isinstance(order, TicketOrder) else 1
    while head := order.first():
        if isinstance(head, Unopened):
            order.open(head)
            continue
        if head.tasks:
            yield head.job.id, head.demand
            head.tasks = min(head.tasks, turns) - 1
            order.count_start()
        if not head.tasks:
            order.advance(head)


class Priorities:
    """Any job's priority. The first in line have the tickets that they would have if all before them started."""

    def __init__(self, state: State, lines: Lines, now: float) -> None:
        self._state = state
        self.policy = state.cluster.policy
        self._order = order = line_up(state, lines, now)
        self.ranked: dict[int, Tickets] = {}  # by job
        if isinstance(order, TicketOrder):
            self._rank(order)
            self._all_running = sum(order.running.total(party) * jobs for party, jobs in state.holders.running.items())
            self._all_waiting = sum(map(sum, self.ranked.values()))

    def _rank(self, order: TicketOrder) -> None:
        sharing = self._state.cluster.sharing
        for job, demand in in_turn(order, sharing):
            if len(self.ranked) >= sharing.ranked_jobs:
                return
            self.ranked.setdefault(job, order.waiting.tickets(self._state.holders.party(demand)))

    def waiting(self, demand: Demand, submitted: float, job: int | None = None) -> Priority:
        if not isinstance(self._order, TicketOrder):
            return self._priority(demand, submitted)
        tickets = self.ranked.get(job or 0) or self._order.waiting.tickets(self._state.holders.party(demand))
        return self._priority(demand, submitted, tickets, self._order.most, self._all_waiting)

    def running(self, demand: Demand, started: float) -> Priority:
        if not isinstance(self._order, TicketOrder):
            return self._priority(demand, started)
        tickets = self._order.running.tickets(self._state.holders.party(demand))
        return self._priority(demand, started, tickets, self._order.most, self._all_running)

    def _priority(
        self, demand: Demand, since: float, tickets: Tickets | None = None, most: float = 0, of_all: float = 0
    ) -> Priority:
        scale, rrcontr = self._order.scale, self._state.urgencies.requested(demand)
        if not (tickets and most):
            return scale.priority(demand, rrcontr, since)
        total = sum(tickets)
        priority = scale.priority(demand, rrcontr, since, min(total / most, 1))
        return priority._replace(tckts=total, share=total / of_all if of_all else 0, **tickets._asdict())
