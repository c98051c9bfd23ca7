"""The waiting jobs, kept between passes, so that a pass need not look at each category.

Lines that rank alike, and whose demands differ only in how much they ask for, are a *family*. It is a tree of
*bundles*. Where the least that a bundle asks for finds no room, none of its lines can.
"""

from collections.abc import Iterable, Iterator, Mapping
from operator import le
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from gridweb.language.values import Complex
from gridweb.scheduler.priority import Urgencies
from gridweb.scheduler.types import Demand, Line, Requests, WaitingJob

WIDTH_BITS = 4  # a bundle has up to 16 members
SOME = -1.0  # in place of an amount

Arrival = tuple[float, int]  # a job's submission and id
Kinship = tuple[Demand, float]  # what a family has in common: all but the amounts, and the urgency of its requests


class Span(NamedTuple):
    """Over some lines, the extremes of each request and of their first jobs' arrivals."""

    least: Demand
    most: Demand
    first: Arrival
    last: Arrival


class Front(msgspec.Struct, gc=False):
    """A line in its family."""

    line: Line
    job: WaitingJob
    family: "Family"
    number: int

    @property
    def span(self) -> Span:
        arrival = self.job.submitted, self.job.id
        return Span(self.line.demand, self.line.demand, arrival, arrival)


class Bundle:
    """The lines of a family whose numbers agree but for their last digits."""

    __slots__ = ("_span", "members", "shift")

    def __init__(self, shift: int) -> None:
        self.shift = shift  # 0 if its members are lines
        self.members: dict[int, Bundle | Front] = {}
        self._span: Span | None = None

    def put(self, number: int, front: Front | None) -> None:
        key, self._span = number >> self.shift, None
        member: Bundle | Front | None = front
        if self.shift:
            below = self.members.get(key)
            below = below if isinstance(below, Bundle) else Bundle(self.shift - WIDTH_BITS)
            below.put(number, front)
            member = below if below.members else None
        if member:
            self.members[key] = member
        else:
            del self.members[key]

    @property
    def span(self) -> Span:
        if self._span is None:
            least, most, first, last = zip(*(member.span for member in self.members.values()), strict=True)
            lows: Requests = tuple(map(min, zip(*(each.hard for each in least), strict=True)))
            highs: Requests = tuple(map(max, zip(*(each.hard for each in most), strict=True)))
            self._span = Span(replace(least[0], hard=lows), replace(most[0], hard=highs), min(first), max(last))
        return self._span


def unwrapped(member: Bundle | Front) -> Bundle | Front:
    """A bundle of one is that one."""
    while isinstance(member, Bundle) and len(member.members) == 1:
        (member,) = member.members.values()
    return member


class Family:
    __slots__ = ("_count", "kinship", "root")

    def __init__(self, kinship: Kinship) -> None:
        self.kinship = kinship
        self.root = Bundle(0)
        self._count = 0

    def next_number(self) -> int:
        if self._count >> self.root.shift >> WIDTH_BITS:
            below, self.root = self.root, Bundle(self.root.shift + WIDTH_BITS)
            self.root.members[0] = below
        self._count += 1
        return self._count - 1


class Lines:
    """For one configuration. Put a line again whenever its first job has changed."""

    def __init__(self, urgencies: Urgencies, lines: Iterable[Line] = ()) -> None:
        self._urgencies = urgencies
        self.families: dict[Kinship, Family] = {}
        self.fronts: dict[int, Front] = {}  # by category, like the next two
        self.faults: dict[int, Exception] = {}  # what ranking it raised
        self.immediate: set[int] = set()
        for line in lines:
            self.put(line)

    def put(self, line: Line) -> None:
        """One that has no jobs is removed. Lines that come in the order of their jobs make the best bundles."""
        if (job := next(iter(line.jobs), None)) is None:
            self.remove(line.category)
            return
        if front := self.fronts.get(line.category):
            front.line, front.job = line, job
        else:
            family = self._family_of(line)
            front = self.fronts[line.category] = Front(line, job, family, family.next_number())
            if line.demand.immediate:
                self.immediate.add(line.category)
        front.family.root.put(front.number, front)

    def remove(self, category: int) -> None:
        if front := self.fronts.pop(category, None):
            front.family.root.put(front.number, None)
            if not front.family.root.members:
                self.families.pop(front.family.kinship, None)
            self.faults.pop(category, None)
            self.immediate.discard(category)

    def tops(self) -> Iterator[tuple[Bundle | Front, float]]:
        """All of each family, with the urgency of its requests."""
        return ((unwrapped(family.root), rrcontr) for (_, rrcontr), family in self.families.items())

    def _family_of(self, line: Line) -> Family:
        try:
            rrcontr = self._urgencies.requested(line.demand)
        except Exception as error:
            self.faults[line.category] = error
            return Family((line.demand, SOME))  # which no pass sees
        kinship = without_amounts(line.demand, self._urgencies.cluster.complexes), rrcontr
        return self.families.get(kinship) or self.families.setdefault(kinship, Family(kinship))


def without_amounts(demand: Demand, complexes: Mapping[str, Complex]) -> Demand:
    """Only where asking for more never finds more room. That is not so of 0, which as a run time means no limit."""
    hard = []
    for name, value in demand.hard:
        is_bounded = name in complexes and complexes[name].relation == "<=" and name != "slots"
        hard.append((name, SOME if is_bounded and not isinstance(value, str) and value > 0 else value))
    return replace(demand, hard=tuple(hard))


def asks_no_less(demand: Demand, least: Demand, complexes: Mapping[str, Complex]) -> bool:
    alike = demand.owner == least.owner and without_amounts(demand, complexes) == without_amounts(least, complexes)
    return alike and all(map(le, least.hard, demand.hard))
