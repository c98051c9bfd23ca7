"""One scheduling pass: takes the waiting jobs in order of priority, and gives each the first room that fits it."""

import heapq
import math
from collections.abc import Iterable, Iterator
from functools import lru_cache

import msgspec

from gridweb.scheduler.layout import HOST
from gridweb.scheduler.parallel import Allocation, Room, best_allocation
from gridweb.scheduler.priority import Scale
from gridweb.scheduler.ranking import Ranking, Search
from gridweb.scheduler.shapes import Shape
from gridweb.scheduler.state import State
from gridweb.scheduler.types import Demand, Grant, Line, Part, Placement, Plan, WaitingJob
from gridweb.scheduler.wording import counted


class Head(msgspec.Struct, gc=False):
    """The front of a line."""

    line: Line
    jobs: Iterator[WaitingJob] | None = None
    job: WaitingJob | None = None  # None until it has been read
    rrcontr: float = 0

    def advance(self) -> WaitingJob | None:
        if self.jobs is None:
            self.jobs = iter(self.line.jobs)
        self.job = next(self.jobs, None)
        return self.job


Turn = tuple[float, float, int, int, Head]  # minus priority, submission, job, then a number that settles ties


class Pass:
    def __init__(self, state: State, now: float, limit: int) -> None:
        self.state = state
        self.now = now
        self.limit = limit
        self.placements: list[Placement] = []
        self.broken: dict[int, str] = {}
        derived = state.derived
        self.shapes = derived.shapes
        self.ranking = Ranking(state.sources, derived.formula, derived.alarms, state.available(now))
        self._sort_method = state.cluster.policy.queue_sort_method
        self._ages = bool(state.cluster.policy.weight_waiting_time)  # then a line's priority depends on its head
        self._demands: dict[int, Demand] = {}  # of the categories that were given something

    def run(self, lines: Iterable[Line]) -> Plan:
        try:
            complete = not self.ranking.keys or self._serve(lines)
        except BaseException:  # reading a line failed, so nobody will hear of these
            for placement in self.placements:
                self.state.post(self._demands[placement.category], placement.grant, self.now, -1)
            raise
        return Plan(self.placements, self.broken, complete)

    def _serve(self, lines: Iterable[Line]) -> bool:
        turns, scale = self._line_up(lines)
        while turns and self.ranking.keys:
            if len(self.placements) >= self.limit:
                return False
            rank, _, _, number, head = turns[0]
            # A line is not read until its jobs are known to fit.
            fits = self._start(head, head.job) if head.job else self._find(head) is not None
            if fits and len(self.placements) >= self.limit:
                return False
            if fits and (job := head.advance()):
                if self._ages:
                    rank = -scale.priority(head.line.demand.priority, head.rrcontr, job.submitted).value
                heapq.heapreplace(turns, (rank, job.submitted, job.id, number, head))
            else:
                heapq.heappop(turns)
        return True

    def _line_up(self, lines: Iterable[Line]) -> tuple[list[Turn], Scale]:
        urgencies = self.state.urgencies
        heads: list[tuple[Head, float]] = []
        for line in lines:
            head = Head(line)
            try:
                head.rrcontr = urgencies.requested(line.demand)
            except Exception as error:
                self._break(head, error)
                continue
            if not self._ages:
                heads.append((head, -math.inf if line.oldest is None else line.oldest))
            elif job := head.advance():
                heads.append((head, job.submitted))
        scale = urgencies.scale(((head.rrcontr, since) for head, since in heads), self.now)
        ranks: dict[tuple[int, float, float], float] = {}
        turns: list[Turn] = []
        for number, (head, since) in enumerate(heads):
            standing = head.line.demand.priority, head.rrcontr, since if self._ages else self.now
            if standing not in ranks:
                ranks[standing] = -scale.priority(*standing).value
            turns.append((ranks[standing], since, head.job.id if head.job else -1, number, head))
        heapq.heapify(turns)
        return turns, scale

    def _break(self, head: Head, error: Exception) -> None:
        if job := head.job or head.advance():
            self.broken[job.id] = f"{type(error).__name__}: {error}"

    def _start(self, head: Head, job: WaitingJob) -> bool:
        """Place the job's tasks, up to the limit. False if one does not fit."""
        category, demand = head.line.category, head.line.demand
        state, layout = self.state, self.state.layout
        self._demands[category] = demand
        for _ in range(min(job.tasks, self.limit - len(self.placements))):
            found = self._find(head)
            if found is None:
                return False
            shape, (pe, shares, misses) = found
            parts, hosts = [], []
            for index, slots in shares.items():
                instance, host = layout.instances[index], layout.places[index][HOST]
                parts.append(Part(instance.queue, instance.host, slots))
                hosts.append(host)
                state.adjustments.raise_load(host, slots)
            grant = Grant(tuple(parts), shape.uses, pe.name if pe else None)
            if state.ledger.maps:
                grant = state.ledger.with_ids(grant)
            state.post(demand, grant, self.now, 1)
            self.ranking.placed(hosts)
            why = _why(self._sort_method, pe and pe.allocation_rule, misses, bool(demand.soft or demand.soft_queues))
            self.placements.append(Placement(job.id, category, grant, why))
        return True

    def _find(self, head: Head) -> tuple[Shape, Allocation] | None:
        demand = head.line.demand
        if self.state.at_job_limit(demand.owner):
            return None
        try:
            shape = self.shapes.of(demand)
            search = self.ranking.search_for(shape)
            allocation = None if search.exhausted else self._allocate(shape, search)
        except Exception as error:
            self._break(head, error)
            return None
        if allocation is None:
            search.exhausted = True
            return None
        return shape, allocation

    def _allocate(self, shape: Shape, search: Search) -> Allocation | None:
        ranking, used = self.ranking, self.state.ledger.pe_slots
        if not shape.slots:
            return best_allocation(Room(ranking.layout, shape, ranking.usable, ranking.loads), shape, used)
        pe = shape.pes[0] if shape.pes else None
        if pe and used.get(pe.name, 0) + shape.slots > pe.slots:
            return None
        choice = ranking.first_fit(shape, search)
        return choice and Allocation(pe, {choice[0]: shape.slots}, choice[1])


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
