"""From the hosts' samples to the report."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gridweb.diagnosis import wording
from gridweb.diagnosis.conduct import conduct_of
from gridweb.diagnosis.report import (
    Finding,
    HostReport,
    Inspection,
    MessageQueues,
    ProcessReport,
    QueuedMessage,
    RankReport,
    Verdict,
)
from gridweb.diagnosis.stacks import Place, group_stacks
from gridweb.diagnosis.waits import Waits
from gridweb_agent.inspection.sample import ANY, OUTSIDE, Message, Process, Queues, Rank, Sample

Samples = Mapping[str, Sample | str]  # by host; a str says why it has given none
STATES = {"R": "running", "S": "sleeping", "D": "waiting for I/O", "T": "stopped", "t": "traced", "Z": "ended"}
SUMMARIES: dict[Verdict, str] = {
    "unknown": "Cannot tell whether the job is deadlocked.",
    "waiting": "No deadlock was found, but some ranks wait.",
    "moving": "No deadlock was found. No rank is blocked.",
    "no_ranks": "The job has no MPI ranks.",
}


class Seen(NamedTuple):
    host: str
    before: Process | None
    process: Process
    rank: Rank


def diagnose(first: Samples, second: Samples) -> Inspection:
    """All of `first` must have been taken before any of `second`."""
    earlier = {(host, process.pid): process for host, process in _processes(first)}
    worlds: dict[str, list[Seen]] = defaultdict(list)
    for host, process in _processes(second):
        if process.rank:
            worlds[process.rank.world].append(Seen(host, earlier.get((host, process.pid)), process, process.rank))
    stacks, numbers = group_stacks(_processes(second))
    hosts = [_host(name, sample, earlier, numbers) for name, sample in second.items()]
    ranks: list[RankReport] = []
    findings = [Finding("unreadable", f"{host.name}: {host.problem}.") for host in hosts if host.problem]
    for index, (_, world) in enumerate(sorted(worlds.items())):
        world.sort(key=lambda seen: seen.rank.number)
        waits = Waits({seen.rank.number: conduct_of(seen.before, seen.process) for seen in world})
        reports = [_rank(index, seen, waits) for seen in world]
        ranks += reports
        for finding in (*wording.findings(waits), *_gaps(reports, waits, world[0].rank.size)):
            finding.world, finding.text = index, f"In mpirun {index + 1}: " * (len(worlds) > 1) + finding.text
            findings.append(finding)
    findings.sort(key=lambda finding: finding.kind == "unreadable")
    return Inspection(*_verdict(ranks, findings), findings, ranks, stacks, hosts)


def _processes(samples: Samples) -> Iterator[tuple[str, Process]]:
    return ((host, each) for host, sample in samples.items() if isinstance(sample, Sample) for each in sample.processes)


def _verdict(ranks: list[RankReport], findings: list[Finding]) -> tuple[Verdict, str]:
    if stuck := sum(rank.state == "deadlocked" for rank in ranks):
        return "deadlock", f"Deadlock: {stuck} of {len(ranks)} rank{'s' * (len(ranks) > 1)} can never go on."
    verdict: Verdict = "moving" if ranks else "no_ranks"
    if any(finding.kind == "unreadable" for finding in findings):
        verdict = "unknown"
    elif any(rank.state == "waiting" for rank in ranks):
        verdict = "waiting"
    return verdict, SUMMARIES[verdict]


def _gaps(ranks: list[RankReport], waits: Waits, size: int) -> Iterator[Finding]:
    """All that stands in the way of a verdict."""
    reasons: dict[str, list[int]] = defaultdict(list)
    for rank in ranks:
        if rank.problem:
            reasons[f"the message queues cannot be read, because {rank.problem}"].append(rank.rank)
        elif rank.state == "stopped":
            reasons["stopped, by a suspension or a debugger"].append(rank.rank)
        elif rank.state == "unknown":
            reasons[waits.ranks[rank.rank].problem].append(rank.rank)
    if missing := sorted(set(range(min(size, 2**17))).difference(rank.rank for rank in ranks)):
        reasons["not found among the job's processes"] = missing
    for reason, numbers in reasons.items():
        yield Finding("unreadable", wording.sentence(f"{wording.ranks_named(numbers)}: {reason}"), ranks=numbers)


def _rank(world: int, seen: Seen, waits: Waits) -> RankReport:
    number, queues = seen.rank.number, seen.rank.queues
    conduct = waits.ranks[number]
    peers = [peer for peer in waits.peers(number) if peer != OUTSIDE]
    return RankReport(
        world,
        number,
        seen.host,
        seen.process.pid,
        "deadlocked" if number in waits.deadlocked else conduct.state,
        conduct.call,
        peers,
        len(peers) > 1 and not conduct.needs_all,
        _queues(queues) if queues else None,
        seen.rank.problem,
    )


def _queues(queues: Queues) -> MessageQueues:
    def shown(message: Message) -> QueuedMessage:
        return QueuedMessage(
            "any" if message.peer == ANY else "outside" if message.peer == OUTSIDE else message.peer,
            "any" if message.tag == ANY else "collective" if message.tag < ANY else message.tag,
            message.size,
            wording.communicator_name(queues, message.context),
            message.matched,
        )

    sends, receives, unexpected = (
        list(map(shown, each)) for each in (queues.sends, queues.receives, queues.unexpected)
    )
    return MessageQueues(sends, receives, unexpected, not queues.cut - {"channels"})


def _host(name: str, sample: Sample | str, earlier: dict[Place, Process], stacks: dict[Place, int]) -> HostReport:
    if isinstance(sample, str):
        return HostReport(name, [], sample)
    depths: dict[int, int] = {}
    reports = []
    for process in sample.processes:
        depths[process.pid] = depths.get(process.parent, -1) + 1
        before = earlier.get((name, process.pid))
        seconds = process.at - before.at if before else 0
        reports.append(
            ProcessReport(
                process.pid,
                depths[process.pid],
                process.command,
                STATES.get(process.state, process.state),
                process.cpu,
                round(100 * (process.cpu - before.cpu) / seconds) if before and seconds > 0 else None,
                process.rss,
                process.thread_count,
                process.rank.number if process.rank else None,
                stacks.get((name, process.pid)),
                process.problem,
            )
        )
    return HostReport(name, reports, f"{sample.left_out} more processes were not read" * bool(sample.left_out))
