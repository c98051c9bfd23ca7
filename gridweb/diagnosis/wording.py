"""The waits of one MPI_COMM_WORLD, in words."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import groupby, islice

from gridweb.diagnosis.conduct import Conduct
from gridweb.diagnosis.report import Finding
from gridweb.diagnosis.waits import Waits
from gridweb_agent.inspection.sample import ANY, OUTSIDE, Message, Queues

MOST_FINDINGS, MOST_STEPS, MOST_SPANS = 4, 6, 12  # of a kind; of a cycle; in a list of ranks
DOINGS = {
    "moving": "is passing messages",
    "stopped": "is stopped",
    "finishing": "is in MPI_Finalize",
}


def ranks_named(ranks: Collection[int]) -> str:
    """As in `ranks 0-3, 7`."""
    runs = [list(run) for _, run in groupby(enumerate(sorted(ranks)), lambda pair: pair[1] - pair[0])]
    spans = [f"{run[0][1]}-{run[-1][1]}" if len(run) > 1 else str(run[0][1]) for run in runs[:MOST_SPANS]]
    more = sum(map(len, runs[MOST_SPANS:]))
    return f"rank{'s' * (len(ranks) != 1)} {', '.join(spans)}" + f" and {more} more" * bool(more)


def communicator_name(queues: Queues, context: int) -> str:
    return queues.communicators[context].name or f"communicator {context}"


def findings(waits: Waits) -> list[Finding]:
    """A mismatch is named only in a deadlock: a healthy rank may well receive in another order than was sent."""
    cycles = (Finding("cycle", _cycle(waits, cycle), ranks=cycle) for cycle in waits.cycles())
    mismatches = filter(None, (_mismatch(waits, rank) for rank in sorted(waits.deadlocked)))
    return [finding for kind in (cycles, mismatches, _waits(waits)) for finding in islice(kind, MOST_FINDINGS)]


def sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def _cycle(waits: Waits, cycle: list[int]) -> str:
    if waits.ranks[cycle[-1]].state == "finishing":
        return sentence(f"rank {cycle[0]} {_step(waits, *cycle)}, which is in MPI_Finalize and will never answer")
    steps = [_step(waits, *pair) for pair in islice(zip(cycle, cycle[1:] + cycle[:1], strict=True), MOST_STEPS)]
    rest = f", and so on around {len(cycle)} ranks, back to rank {cycle[0]}" * (len(cycle) > MOST_STEPS)
    return sentence(f"rank {cycle[0]} {', which '.join(steps)}{rest}")


def _step(waits: Waits, rank: int, peer: int) -> str:
    conduct, others = waits.ranks[rank], set(waits.peers(rank)) - {peer}
    step = f"waits in {conduct.call} for {'itself' if peer == rank else f'rank {peer}'}"
    if any(operation.message.peer == ANY for operation in conduct.operations):
        return f"{step} (or any other)"
    return f"{step} ({'and' if conduct.needs_all else 'or'} {ranks_named(others)})" if others else step


def _mismatch(waits: Waits, rank: int) -> Finding | None:
    conduct = waits.ranks[rank]
    assert conduct.queues
    by_peer: dict[int, list[Message]] = defaultdict(list)
    for sent in conduct.queues.unexpected:
        if sent.tag >= 0:
            by_peer[sent.peer].append(sent)
            by_peer[ANY].append(sent)
    for operation in conduct.operations:
        wanted = operation.message
        if operation.is_send or wanted.tag < ANY or not waits.is_hopeless(rank, operation):
            continue
        for sent in by_peer.get(wanted.peer, ()):
            if finding := _compare(conduct.queues, rank, wanted, sent):
                return finding
    return None


def _compare(queues: Queues, rank: int, wanted: Message, sent: Message) -> Finding | None:
    source, ranks = "any rank" if wanted.peer == ANY else f"rank {wanted.peer}", [rank, sent.peer]
    if sent.context == wanted.context:
        text = f"rank {rank} waits for tag {wanted.tag} from {source}, but rank {sent.peer} has sent it tag {sent.tag}"
        return Finding("tag_mismatch", f"Likely a tag mismatch: {text}.", ranks=ranks)
    if sent.tag == wanted.tag:
        expected, used = (communicator_name(queues, each.context) for each in (wanted, sent))
        text = f"rank {rank} waits for tag {wanted.tag} from {source} on {expected}, but it was sent on {used}"
        return Finding("communicator_mismatch", f"Likely the wrong communicator: {text}.", ranks=ranks)
    return None


def _waits(waits: Waits) -> Iterator[Finding]:
    """Where the chains of waiting ranks end."""
    waiters: dict[str, list[int]] = defaultdict(list)
    for rank, conduct in sorted(waits.ranks.items()):
        if conduct.state == "waiting" and rank not in waits.deadlocked:
            for end in _ends(waits, rank, conduct):
                waiters[end].append(rank)
    for end, ranks in waiters.items():
        yield Finding("wait", sentence(f"{ranks_named(ranks)} wait{'s' * (len(ranks) == 1)} {end}"), ranks=ranks)


def _ends(waits: Waits, rank: int, conduct: Conduct) -> Iterable[str]:
    ends = [
        f"for {doing}"
        for peer in waits.peers(rank)
        if peer != rank and (doing := _doing(peer, waits.ranks.get(peer))) is not None
    ]
    if not ends and not conduct.way_out and any(waits.is_under_way(rank, each) for each in conduct.operations):
        return ["for data that is on its way"]
    return ends


def _doing(peer: int, conduct: Conduct | None) -> str | None:
    """None if it only waits for others in turn."""
    if peer == OUTSIDE:
        return "a process of another mpirun"
    if conduct is None:
        return f"rank {peer}, which was not found"
    if conduct.state == "waiting":
        return f"rank {peer}, which waits too but {conduct.way_out}" if conduct.way_out else None
    unseen = "cannot be read" if conduct.state == "unknown" else "is outside MPI"
    return f"rank {peer}, which " + DOINGS.get(conduct.state, f"is in {conduct.call}" if conduct.call else unseen)
