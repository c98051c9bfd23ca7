"""Which ranks of one MPI_COMM_WORLD can never go on.

Every host's first sample ends before any second one begins, so all ranks that were blocked in both were blocked at
the same time. Every other rank, seen or not, is taken to be able to do anything. Whatever is still blocked once that
has been followed through is deadlocked.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain, islice

from gridweb.diagnosis.conduct import Conduct, Operation
from gridweb_agent.inspection.sample import ANY, Queues

MOST_PEERS = 32  # listed for a receive from any source
Peers = tuple[int, tuple[tuple[int, int], ...]]  # a communicator's context, and ranges of ranks in it


class Waits:
    def __init__(self, ranks: Mapping[int, Conduct]) -> None:
        self.ranks = ranks
        self._queues = {rank: conduct.queues or Queues() for rank, conduct in ranks.items()}
        self._late = self._late_senders()
        self._unreceived = {
            (message.peer, rank, message.context, message.sequence)
            for rank, queues in self._queues.items()
            for message in queues.unexpected
        }
        self._live: dict[Peers, bool] = {}
        self.deadlocked = self._deadlocked()

    def peers(self, rank: int) -> list[int]:
        """Those that it waits for. In a deadlock, only those that will never answer."""
        found: dict[int, None] = {}
        for operation in self.ranks[rank].operations:
            if rank not in self.deadlocked or self.is_hopeless(rank, operation):
                members = _members(self._peers(rank, operation))
                others = [peer for peer in islice(members, MOST_PEERS) if peer != rank]
                found |= dict.fromkeys(others or [rank])
        return list(found)

    def is_hopeless(self, rank: int, operation: Operation) -> bool:
        return not (self.is_under_way(rank, operation) or self._live[self._peers(rank, operation)])

    def is_under_way(self, rank: int, operation: Operation) -> bool:
        """It may end with no rank doing anything new."""
        message = operation.message
        if operation.is_send:
            return (rank, message.peer, message.context, message.sequence % 2**16) not in self._unreceived
        late = self._late.get((rank, message.context), ())
        return message.matched or (bool(late) if message.peer == ANY else message.peer in late)

    def cycles(self) -> Iterator[list[int]]:
        """Each deadlocked rank leads to one, or to a rank in MPI_Finalize, which then ends the list."""
        seen: set[int] = set()
        for rank in sorted(self.deadlocked):
            path: list[int] = []
            while rank in self.deadlocked and rank not in seen:
                seen.add(rank)
                path.append(rank)
                rank = self.peers(rank)[0]
            if rank in path:
                yield path[path.index(rank) :]
            elif rank not in seen:
                seen.add(rank)
                yield [path[-1], rank]

    def _late_senders(self) -> dict[tuple[int, int], set[int]]:
        """By receiver and context: the ranks from which not all that was sent has arrived."""
        balance: dict[tuple[int, int, int], int] = defaultdict(int)
        for rank, queues in self._queues.items():
            for channel in queues.channels:
                balance[channel.peer, channel.context, rank] += channel.sent
                balance[rank, channel.context, channel.peer] -= channel.arrived
        late = defaultdict(set)
        for (receiver, context, sender), difference in balance.items():
            if difference and sender in self.ranks and self.ranks[sender].state in ("waiting", "finishing"):
                late[receiver, context].add(sender)
        return late

    def _peers(self, rank: int, operation: Operation) -> Peers:
        message = operation.message
        if message.peer == ANY:
            return message.context, tuple(self._queues[rank].communicators[message.context].members)
        return message.context, ((message.peer, message.peer + 1),)

    def _deadlocked(self) -> set[int]:
        blocked = {rank for rank, each in self.ranks.items() if each.state == "waiting" and not each.way_out}
        silent = blocked | {rank for rank, each in self.ranks.items() if each.state == "finishing"}
        needs: dict[int, int] = {}  # how many more of its operations must be able to end
        waiters: dict[Peers, list[int]] = defaultdict(list)
        for rank in blocked:
            conduct = self.ranks[rank]
            needs[rank] = len(conduct.operations) if conduct.needs_all else 1
            for operation in conduct.operations:
                if self.is_under_way(rank, operation):
                    needs[rank] -= 1
                else:
                    waiters[self._peers(rank, operation)].append(rank)
        groups_of: dict[int, list[Peers]] = defaultdict(list)
        freed = [rank for rank in blocked if needs[rank] <= 0]

        def come_alive(peers: Peers) -> None:
            self._live[peers] = True
            for waiter in waiters.pop(peers, ()):
                needs[waiter] -= 1
                if not needs[waiter]:
                    freed.append(waiter)

        for peers in list(waiters):
            self._live[peers] = False
            # A peer that has freed the communicator has no count of what it sent on it.
            if all(peer in silent and peers[0] in self._queues[peer].contexts for peer in _members(peers)):
                for peer in _members(peers):
                    groups_of[peer].append(peers)
            else:
                come_alive(peers)
        for peers in chain.from_iterable(groups_of[rank] for rank in freed):
            come_alive(peers)
        return blocked.difference(freed)


def _members(peers: Peers) -> Iterator[int]:
    return chain.from_iterable(range(*span) for span in peers[1])
