"""What an inspection finds."""

from typing import Literal

import msgspec

from gridweb_agent.inspection.sample import Frame

Verdict = Literal["deadlock", "waiting", "moving", "unknown", "no_ranks"]
RankState = Literal["deadlocked", "waiting", "moving", "busy", "stopped", "finishing", "unknown"]


class Finding(msgspec.Struct):
    kind: Literal["cycle", "tag_mismatch", "communicator_mismatch", "wait", "unreadable"]
    text: str
    world: int = 0
    ranks: list[int] = []  # of a cycle, in its order


class QueuedMessage(msgspec.Struct):
    peer: int | Literal["any", "outside"]  # a rank in MPI_COMM_WORLD, whatever the communicator
    tag: int | Literal["any", "collective"]
    size: int | None  # in bytes; null for a probe
    communicator: str
    matched: bool  # its data is on its way


class MessageQueues(msgspec.Struct):
    sends: list[QueuedMessage]
    receives: list[QueuedMessage]
    unexpected: list[QueuedMessage]
    complete: bool


class RankReport(msgspec.Struct):
    world: int  # counts the job's mpiruns from 0
    rank: int
    host: str
    pid: int
    state: RankState
    call: str  # the MPI function that it is in
    waits_for: list[int]
    waits_for_any: bool  # one of them would do, and there may be more than are listed
    queues: MessageQueues | None  # null if they cannot be read
    problem: str  # why not


class ProcessReport(msgspec.Struct):
    pid: int
    depth: int
    command: str
    state: str
    cpu_seconds: float
    cpu_percent: int | None  # between the two samples
    memory: int  # resident bytes
    threads: int
    rank: int | None
    stack: int | None  # the number of its group
    problem: str

    @property
    def short_command(self) -> str:
        """Without the directories of its program and its script, which would take all the room."""
        words = self.command.split(" ")
        return " ".join([word.rpartition("/")[2] if word.startswith("/") else word for word in words[:2]] + words[2:])


class HostReport(msgspec.Struct):
    name: str
    processes: list[ProcessReport]
    problem: str


class ThreadStack(msgspec.Struct, frozen=True):
    threads: int
    frames: tuple[Frame, ...]  # the innermost first


class StackGroup(msgspec.Struct):
    """Processes whose threads are in the same places. What lies within a call of MPI is left out."""

    number: int
    title: str
    ranks: list[int]
    stacks: list[ThreadStack]


class Inspection(msgspec.Struct):
    verdict: Verdict
    summary: str
    findings: list[Finding]
    ranks: list[RankReport]
    stacks: list[StackGroup]
    hosts: list[HostReport]
