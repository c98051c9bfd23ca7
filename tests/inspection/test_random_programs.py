"""Random programs on a slow network, sampled at uneven moments, against what running them to their end shows."""

import random
from collections import Counter, defaultdict, deque

import pytest

from gridweb.diagnosis.diagnose import diagnose
from gridweb_agent.inspection.sample import ANY, Channel
from support.samples import message, on_one_host, rank


class World:
    def __init__(self, chance):
        self.chance, self.size = chance, chance.randint(2, 5)
        self.programs = [deque() for _ in range(self.size)]
        for _ in range(chance.randint(1, 12)):  # in this order they would all match
            source, target = chance.sample(range(self.size), 2)
            tag = chance.randint(1, 2)
            self.programs[source].append((chance.choice(["MPI_Send", "MPI_Ssend"]), target, tag))
            self.programs[target].append(("MPI_Recv", ANY if chance.random() < 0.15 else source, tag))
        if chance.random() < 0.6:
            chance.shuffle(chance.choice(self.programs))
        self.blocked = {}  # by rank: its call, and its message
        self.wires, self.unexpected = defaultdict(deque), defaultdict(list)
        self.acknowledgements = []
        self.sent, self.arrived, self.begun, self.returned = Counter(), Counter(), Counter(), Counter()

    def run(self, steps):
        for _ in range(steps):
            moves = [(self.call, each) for each in range(self.size) if self.programs[each] and each not in self.blocked]
            moves += [(self.deliver, pair) for pair, wire in self.wires.items() if wire]
            moves += [(self.acknowledge, sender) for sender in self.acknowledgements]
            if not moves:
                return
            move, subject = self.chance.choice(moves)
            move(subject)

    def call(self, own):
        call, peer, tag = self.programs[own].popleft()
        self.begun[own] += 1
        if call == "MPI_Recv":
            self.blocked[own] = call, message(peer, tag, self.begun[own])
            self.match(own)
            return
        self.sent[own, peer] += 1
        self.wires[own, peer].append((message(own, tag, self.sent[own, peer]), call))
        if call == "MPI_Ssend":
            self.blocked[own] = call, message(peer, tag, self.sent[own, peer])

    def deliver(self, pair):
        self.arrived[pair] += 1
        self.unexpected[pair[1]].append(self.wires[pair].popleft())
        self.match(pair[1])

    def match(self, own):
        call, wanted = self.blocked.get(own, (None, None))
        for sent, how in self.unexpected[own] if call == "MPI_Recv" else ():
            if wanted.peer in (ANY, sent.peer) and wanted.tag == sent.tag:
                self.unexpected[own].remove((sent, how))
                self.acknowledgements += [sent.peer] * (how == "MPI_Ssend")
                self.release(own)
                return

    def acknowledge(self, sender):
        self.acknowledgements.remove(sender)
        self.release(sender)

    def release(self, own):
        del self.blocked[own]
        self.returned[own] += 1

    def sample(self):
        processes = []
        for own in self.chance.sample(range(self.size), self.size):
            self.run(self.chance.choice([0, 0, 0, 1]))
            call, pending = self.blocked.get(own, (None, None))
            channels = [Channel(0, peer, self.sent[own, peer], self.arrived[peer, own]) for peer in range(self.size)]
            queues = {"receives" if call == "MPI_Recv" else "sends": [pending] if call else []}
            queues |= {"unexpected": [sent for sent, _ in self.unexpected[own]], "channels": channels}
            finishing = not (call or self.programs[own])
            processes.append(rank(own, call, self.size, activity=self.begun[own], finishing=finishing, **queues))
        return on_one_host(*processes)

    def called_deadlocked(self):
        found = diagnose(self.sample(), self.sample())
        stuck = {each.rank for each in found.ranks if each.state == "deadlocked"}
        assert (found.verdict == "deadlock") == bool(stuck) == any(each.kind == "cycle" for each in found.findings)
        return stuck


@pytest.mark.parametrize("batch", range(3))
def test_only_ranks_that_never_go_on_are_called_deadlocked_and_in_the_end_all_of_them(batch):
    deadlocks = 0
    for seed in range(batch * 200, (batch + 1) * 200):
        world, accused = World(random.Random(seed)), {}
        for _ in range(8):
            world.run(world.chance.randint(0, 4))
            accused = {own: world.returned[own] for own in world.called_deadlocked()} | accused
        world.run(10**6)
        assert {own: world.returned[own] for own in accused} == accused, seed
        assert world.called_deadlocked() == world.blocked.keys() >= accused.keys(), seed
        deadlocks += bool(world.blocked)
    assert 20 < deadlocks < 180
