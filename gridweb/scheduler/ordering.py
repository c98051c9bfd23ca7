"""The order in which a pass takes the waiting jobs, and the priorities that show it."""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

import msgspec

from gridweb.scheduler.model import Sharing
from gridweb.scheduler.priority import Scale
from gridweb.scheduler.shapes import Shape
from gridweb.scheduler.state import State
from gridweb.scheduler.tickets import Draw, Party
from gridweb.scheduler.types import Demand, Line, Priority, Tickets, WaitingJob


class Head(msgspec.Struct, gc=False):
    """The front of a line."""

    line: Line
    jobs: Iterator[WaitingJob] | None = None
    job: WaitingJob | None = None  # None until it has been read
    tasks: int = 0  # of that job, those that have not had their turn
    rrcontr: float = 0
    shape: Shape | None = None  # once the line has been matched

    def advance(self) -> WaitingJob | None:
        if self.jobs is None:
            self.jobs = iter(self.line.jobs)
        job = self.job = next(self.jobs, None)
        self.tasks = job.tasks if job else 0
        return job


Turn = tuple[float, float, int, int, Head]  # minus priority, submission, job, then a number that settles ties


class Order:
    """While no job has tickets."""

    def __init__(self, turns: list[Turn], scale: Scale) -> None:
        self.turns = turns
        self.scale = scale
        self._ages = bool(scale.policy.weight_waiting_time)  # then a line's priority depends on its head
        heapq.heapify(turns)

    def first(self) -> Head | None:
        return self.turns[0][4] if self.turns else None

    def count_start(self) -> None:
        """A task of the first has started."""

    def advance(self) -> None:
        """Go on to the next job in the first one's line."""
        rank, _, _, number, head = self.turns[0]
        if job := head.advance():
            if self._ages:
                rank = -self.scale.priority(head.line.demand, head.rrcontr, job.submitted).value
            heapq.heapreplace(self.turns, (rank, job.submitted, job.id, number, head))
        else:
            heapq.heappop(self.turns)

    def drop(self) -> None:
        """Leave out the rest of the first one's line."""
        heapq.heappop(self.turns)


class TicketOrder(Order):
    """Each party has an order of its own, in which tickets make no difference. `turns` has the first of each."""

    def __init__(self, turns: list[Turn], scale: Scale, state: State) -> None:
        self._party = state.holders.party
        by_party: defaultdict[Party, list[Turn]] = defaultdict(list)
        for turn in turns:
            by_party[self._party(turn[4].line.demand)].append(turn)
        self._orders = {party: Order(own, scale) for party, own in by_party.items()}
        self.running, self.waiting = Draw(state.holders), Draw(state.holders, by_party)
        self.most = max([0, *map(self.running.total, state.holders.running), *map(self.waiting.total, by_party)])
        self._weight = scale.policy.weight_ticket / (self.most or 1)
        super().__init__([self._turn(party) for party in by_party], scale)

    def _turn(self, party: Party) -> Turn:
        rank, submitted, job, number, head = self._orders[party].turns[0]
        return rank - self._weight * self.waiting.total(party), submitted, job, number, head

    def first(self) -> Head | None:
        """A party only ever falls back, so its turn is brought up to date when it comes to the front."""
        turns = self.turns
        while turns:
            party = self._first = self._party(turns[0][4].line.demand)
            if not self._orders[party].turns:
                heapq.heappop(turns)
                continue
            turn = self._turn(party)
            heapq.heapreplace(turns, turn)
            if turns[0] is turn:
                return turn[4]
        return None

    def count_start(self) -> None:
        self.waiting.count(self._first)

    def advance(self) -> None:
        self._orders[self._first].advance()

    def drop(self) -> None:
        self._orders[self._first].drop()


def line_up(state: State, lines: Iterable[Line], now: float, fail: Callable[[Head, Exception], None]) -> Order:
    urgencies, ages = state.urgencies, bool(state.cluster.policy.weight_waiting_time)
    heads: list[tuple[Head, float]] = []
    with_tickets = state.holders.in_force or bool(state.holders.running)
    for line in lines:
        head = Head(line)
        try:
            head.rrcontr = urgencies.requested(line.demand)
        except Exception as error:
            fail(head, error)
            continue
        if line.demand.override_tickets:
            with_tickets = True
        if not ages:
            heads.append((head, -math.inf if line.oldest is None else line.oldest))
        elif job := head.advance():
            heads.append((head, job.submitted))
    scale = urgencies.scale(((head.rrcontr, head.line.demand.deadline, since) for head, since in heads), now)
    ranks: dict[tuple[int, float, float | None, float], float] = {}
    turns: list[Turn] = []
    for number, (head, since) in enumerate(heads):
        demand = head.line.demand
        standing = demand.priority, head.rrcontr, demand.deadline, since if ages else now
        if standing not in ranks:
            ranks[standing] = -scale.priority(demand, head.rrcontr, standing[3]).value
        turns.append((ranks[standing], since, head.job.id if head.job else -1, number, head))
    return TicketOrder(turns, scale, state) if with_tickets else Order(turns, scale)


def in_turn(order: Order, sharing: Sharing) -> Iterator[tuple[int, Demand]]:
    """The jobs as they would come up if all before them started. With tickets, an array comes up for several tasks."""
    turns = max(sharing.ranked_tasks, 1) if isinstance(order, TicketOrder) else 1
    while head := order.first():
        if head.job and head.tasks:
            yield head.job.id, head.line.demand
            head.tasks = min(head.tasks, turns) - 1
            order.count_start()
        if not head.tasks:
            order.advance()


class Priorities:
    """Any job's priority. The first in line have the tickets that they would have if all before them started."""

    def __init__(self, state: State, lines: Iterable[Line], now: float) -> None:
        self._state = state
        self.policy = state.cluster.policy
        self._order = order = line_up(state, lines, now, lambda head, error: None)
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
