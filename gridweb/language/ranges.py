"""Sets of array tasks, kept as ranges so that a million tasks cost what ten do."""

import operator
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from math import gcd, lcm

import msgspec

from gridweb.language.errors import Invalid

MAX_TASK_ID = 2**31 - 1
MAX_PIECES = 100_000
RANGE = re.compile(r"([0-9]{1,10})(?:-([0-9]{1,10})(?::([0-9]{1,10}))?)?")


def parse_ranges(text: str) -> list[range]:
    """Read `n[-m[:s]],...`. Each range's stop is one past the `m` that was written."""
    ranges = []
    for piece in text.split(","):
        match = RANGE.fullmatch(piece.strip())
        if not match:
            raise Invalid(f'"{piece}" is not a task range of the form n[-m[:s]]', "tasks")
        first, last = sorted((int(match[1]), int(match[2] or match[1])))
        step = int(match[3] or 1)
        if first == 0 or last > MAX_TASK_ID:
            raise Invalid(f"job rejected: {last if first else 0} is an invalid task id", "tasks")
        if step == 0:
            raise Invalid(f'the task range "{piece}" has a step of 0', "tasks")
        ranges.append(range(first, last + 1, step))
    return ranges


def ranges_text(ranges: Iterable[range]) -> str:
    """In full, as Grid Engine repeats what was asked for: `1-10:1`."""
    return ",".join(f"{piece.start}-{piece.stop - 1}:{piece.step}" for piece in ranges)


class TaskSet(msgspec.Struct, frozen=True, array_like=True):
    """Some of one job's tasks. Sets that are combined must be of the same job, so that they share a grid."""

    step: int = 1
    edges: tuple[int, ...] = ()  # start, stop, start, stop...; a stop is one step past a range's last task

    @classmethod
    def covering(cls, ranges: list[range]) -> "TaskSet":
        """All the tasks of an array that was asked for with these ranges."""
        first = min(piece.start for piece in ranges)
        step = gcd(*(piece.step for piece in ranges), *(piece.start - first for piece in ranges))
        last = max(piece[-1] for piece in ranges)
        return cls(step, (first, last + step)).within(ranges)

    def _of_spans(self, spans: Iterable[tuple[int, int]]) -> "TaskSet":
        edges: list[int] = []
        for start, stop in sorted(spans):
            if edges and start <= edges[-1]:
                edges[-1] = max(edges[-1], stop)
            else:
                edges += start, stop
        return TaskSet(self.step, tuple(edges))

    def of(self, tasks: Iterable[int]) -> "TaskSet":
        """These tasks, on this set's grid."""
        return self._of_spans((task, task + self.step) for task in tasks)

    def within(self, ranges: Iterable[range]) -> "TaskSet":
        """Those of these tasks that any of the ranges names."""
        if not self:
            return self
        spans: list[tuple[int, int]] = []
        for wanted in ranges:
            common = _common(range(self.edges[0], self.edges[-1], self.step), wanted)
            if common and common.step == self.step:
                spans.append((common[0], common[-1] + self.step))
            elif len(spans) + len(common) > MAX_PIECES:
                raise Invalid(f"these tasks make more than {MAX_PIECES} separate ranges", "tasks")
            else:
                spans += ((task, task + self.step) for task in common)
        return self & self._of_spans(spans)

    def first(self, count: int) -> list[int]:
        tasks: list[int] = []
        for piece in self.ranges():
            tasks += piece[: count - len(tasks)]
            if len(tasks) == count:
                break
        return tasks

    def ranges(self) -> Iterator[range]:
        edges = self.edges
        return (range(edges[index], edges[index + 1], self.step) for index in range(0, len(edges), 2))

    def _combine(self, other: "TaskSet", keep: Callable[[int, int], int]) -> "TaskSet":
        """Steps through the set with fewer ranges. An array whose tasks end out of order has thousands."""
        few, many, kept = self.edges, other.edges, ((keep(0, 0), keep(0, 1)), (keep(1, 0), keep(1, 1)))
        if len(few) > len(many):
            few, many, kept = many, few, ((kept[0][0], kept[1][0]), (kept[0][1], kept[1][1]))
        edges: list[int] = []
        passed = inside = 0
        for edge in few:
            reached = bisect_left(many, edge, passed)
            if kept[inside][0] != kept[inside][1]:  # up to here, the result changes wherever the other set does
                edges += many[passed:reached]
            passed, inside = bisect_right(many, edge, reached), 1 - inside
            if kept[inside][passed & 1] != len(edges) & 1:
                edges.append(edge)
        if kept[0][1]:
            edges += many[passed:]
        return TaskSet(self.step, tuple(edges))

    def __or__(self, other: "TaskSet") -> "TaskSet":
        return self._combine(other, operator.or_) if self and other else self or other

    def __and__(self, other: "TaskSet") -> "TaskSet":
        return self if self == other else self._combine(other, operator.and_)

    def __sub__(self, other: "TaskSet") -> "TaskSet":
        return self._combine(other, operator.gt) if other else self

    def __bool__(self) -> bool:
        return bool(self.edges)

    def __len__(self) -> int:
        return (sum(self.edges[1::2]) - sum(self.edges[::2])) // self.step

    def __iter__(self) -> Iterator[int]:
        return (task for piece in self.ranges() for task in piece)

    def __contains__(self, task: int) -> bool:
        index = bisect_right(self.edges, task)
        return bool(index & 1) and (task - self.edges[index - 1]) % self.step == 0

    def __str__(self) -> str:
        """As qstat writes them: `2-4:1,7,9,10`."""
        return ",".join(
            f"{piece[0]}-{piece[-1]}:{piece.step}" if len(piece) > 2 else ",".join(map(str, piece))
            for piece in self.ranges()
        )


def _common(one: range, other: range) -> range:
    """The numbers in both, by the Chinese remainder theorem."""
    divisor = gcd(one.step, other.step)
    if (other.start - one.start) % divisor:
        return range(0)
    modulus, step = other.step // divisor, lcm(one.step, other.step)
    anchor = one.start + one.step * ((other.start - one.start) // divisor * pow(one.step // divisor, -1, modulus))
    lowest = max(one.start, other.start)
    return range(lowest + (anchor - lowest) % step, min(one.stop, other.stop), step)
