"""Where each of a job's tasks stands. A job that is no array has the one task 1."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Literal

import msgspec
from msgspec.structs import replace

from gridweb.language.ranges import TaskSet

JobState = Literal["waiting", "held", "error", "running", "succeeded", "failed", "deleted"]
HoldKind = Literal["user_hold", "operator_hold", "system_hold"]
NONE = TaskSet()
ONLY_TASK = TaskSet(1, (1, 2))
LONG_TEXT = 1000


class Progress(msgspec.Struct, frozen=True, omit_defaults=True, dict=True, cache_hash=True):
    """A task is waiting, live (on its way to a host, or running there) or done. The other sets are marks on those."""

    tasks: TaskSet
    waiting: TaskSet = NONE
    live: TaskSet = NONE
    failed: int = 0  # how many of the done ones
    deleted: int = 0

    user_hold: TaskSet = NONE
    operator_hold: TaskSet = NONE
    system_hold: TaskSet = NONE
    blocked: TaskSet = NONE  # by other jobs
    error: TaskSet = NONE
    error_reason: str = ""  # of the last task that went there
    tried: TaskSet = NONE  # have had an attempt already
    restarted: TaskSet = NONE  # were rescheduled, and see RESTARTED=1
    deferred: bool = False  # until the job's start_after
    max_running: int = 0

    @staticmethod
    def parse(text: str) -> "Progress":
        return _parse_short(text) if len(text) < LONG_TEXT else _parse_long(text)

    @cached_property
    def text(self) -> str:
        return msgspec.json.encode(self).decode()

    @cached_property
    def unfinished(self) -> TaskSet:
        return self.waiting | self.live

    @cached_property
    def held(self) -> TaskSet:
        return self.user_hold | self.operator_hold | self.system_hold

    @cached_property
    def eligible(self) -> TaskSet:
        """The waiting tasks that need nothing but room."""
        return NONE if self.deferred else self.waiting - self.held - self.blocked - self.error

    @cached_property
    def startable(self) -> int:
        return self._capped(len(self.eligible), self.max_running)

    def startable_under(self, max_aj_instances: int) -> int:
        return self._capped(self.startable, max_aj_instances)

    def _capped(self, count: int, most_live: int) -> int:
        return max(0, min(count, most_live - len(self.live))) if most_live else count

    @property
    def succeeded(self) -> int:
        return len(self.tasks) - len(self.unfinished) - self.failed - self.deleted

    @cached_property
    def state(self) -> JobState:
        if self.live:
            return "running"
        if not self.waiting:
            return "failed" if self.failed else "deleted" if self.deleted else "succeeded"
        if self.eligible:
            return "waiting"
        return "error" if self.error else "held" if self.waiting & (self.held | self.blocked) else "waiting"

    @cached_property
    def waiting_groups(self) -> tuple[tuple[str, TaskSet], ...]:
        """The waiting tasks by qstat's state letters, such as `qw`, `hqw`, `Eqw` and `Rq`."""
        return tuple(
            (f"{error}{hold}{'Rq' if restarted else 'qw'}", tasks)
            for error, some in _split(self.waiting, self.error, "E")
            for hold, fewer in _split(some, self.held | self.blocked, "h")
            for restarted, tasks in _split(fewer, self.restarted, "R")
        )

    def dispatching(self, count: int) -> tuple["Progress", tuple[int, ...]]:
        """After the first tasks that may start have done so; and which those are."""
        return _dispatching(self, min(count, self.startable))

    def without_marks(self, tasks: TaskSet) -> "Progress":
        marks = "user_hold", "operator_hold", "system_hold", "blocked", "error", "tried", "restarted"
        return replace(self, **{mark: (marked - tasks) or NONE for mark in marks if (marked := getattr(self, mark))})


# Most jobs are in one of a few states, so all that follows is worked out once. A long one is an array's whose tasks
# end out of order: it takes up to megabytes, and does not come again.
_parse_short, _parse_long = (lru_cache(size)(msgspec.json.Decoder(Progress).decode) for size in (1024, 16))


@lru_cache(maxsize=16)
def _dispatching(progress: Progress, count: int) -> tuple[Progress, tuple[int, ...]]:
    first = tuple(progress.eligible.first(count))
    tasks = progress.tasks.of(first)
    return replace(progress, waiting=progress.waiting - tasks, live=progress.live | tasks), first


def _split(tasks: TaskSet, marked: TaskSet, letter: str) -> Iterator[tuple[str, TaskSet]]:
    return ((prefix, part) for prefix, part in (("", tasks - marked), (letter, tasks & marked)) if part)
