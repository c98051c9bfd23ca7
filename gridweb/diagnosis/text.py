"""The report as `gridweb inspect` prints it."""

from collections.abc import Iterator

from gridweb.diagnosis.report import HostReport, Inspection, QueuedMessage, RankReport, StackGroup
from gridweb.diagnosis.wording import ranks_named
from gridweb_agent.inspection.sample import Frame

MOST_MESSAGES = 20  # of one queue


def lines(inspection: Inspection) -> Iterator[str]:
    yield inspection.summary
    yield from (f"  {finding.text}" for finding in inspection.findings)
    if inspection.ranks:
        yield "\nRANKS"
        several = inspection.ranks[-1].world > 0
        for rank in inspection.ranks:
            yield from _rank(rank, f" of mpirun {rank.world + 1}" * several)
    for host in inspection.hosts:
        yield from _host(host)
    for group in inspection.stacks:
        yield from _stacks(group)


def awaited(rank: RankReport) -> str:
    return "one of " * rank.waits_for_any + ranks_named(rank.waits_for) if rank.waits_for else ""


def frame_text(frame: Frame) -> str:
    return f"{frame.function or '?'}  ({frame.source or frame.library or 'unknown code'})"


def _rank(rank: RankReport, world: str) -> Iterator[str]:
    call, peers = f" in {rank.call}" * bool(rank.call), f", waits for {awaited(rank)}" * bool(rank.waits_for)
    yield f"  rank {rank.rank}{world} on {rank.host}: {rank.state}{call}{peers}"
    if not (queues := rank.queues):
        yield "    its queues cannot be read"
        return
    kinds = ("send to", queues.sends), ("receive from", queues.receives), ("unexpected from", queues.unexpected)
    for kind, messages in kinds:
        yield from (f"    {kind} {_message(message)}" for message in messages[:MOST_MESSAGES])
        if len(messages) > MOST_MESSAGES:
            yield f"    and {'over ' * (not queues.complete)}{len(messages) - MOST_MESSAGES} more"
    if not (queues.sends or queues.receives or queues.unexpected):
        yield "    no messages"


def _message(message: QueuedMessage) -> str:
    tag = "part of a collective" if message.tag == "collective" else f"tag {message.tag}"
    size = "a probe" if message.size is None else f"{message.size} bytes"
    return f"{message.peer}, {tag}, {size}, {message.communicator}" + ", on its way" * message.matched


def _host(host: HostReport) -> Iterator[str]:
    yield f"\nHOST {host.name}" + f": {host.problem}" * bool(host.problem)
    if host.processes:
        yield f"  {'PID':>7} {'RANK':>5} {'STACK':>5} {'CPU%':>5} {'CPU s':>8} {'MiB':>8}  {'STATE':<9} COMMAND"
    for process in host.processes:
        rank, stack, load = (
            "-" if each is None else each for each in (process.rank, process.stack, process.cpu_percent)
        )
        figures = f"{process.pid:>7} {rank:>5} {stack:>5} {load:>5} {process.cpu_seconds:>8.1f}"
        command = "  " * process.depth + process.short_command[:60] + f"  ({process.problem})" * bool(process.problem)
        yield f"  {figures} {process.memory / 2**20:>8.1f}  {process.state:<9} {command}"


def _stacks(group: StackGroup) -> Iterator[str]:
    yield f"\nSTACK {group.number}: {group.title}"
    for stack in group.stacks:
        if len(group.stacks) > 1 or stack.threads > 1:
            yield f"  {stack.threads} thread{'s' * (stack.threads > 1)}:"
        yield from (f"    {frame_text(frame)}" for frame in stack.frames)
