"""Override, functional and share tree tickets.

Each user, project, department and leaf of the share tree is a *holder*, whose tickets its jobs divide: a job gets what
it would get if it ran beside those that run. Jobs with the same holders and tickets of their own are a *party*.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping
from functools import lru_cache

import msgspec

from gridweb.scheduler.model import Entitlement, Sharing
from gridweb.scheduler.share_tree import Node, ShareTree
from gridweb.scheduler.types import Demand, ShareNode, Tickets

CACHED_DEMANDS = 65536
POLICIES = "OFS"  # in the order of the fields of Tickets
NOTHING = Entitlement()


class Party(msgspec.Struct, frozen=True, cache_hash=True, gc=False):
    owner: str
    project: str | None
    department: str
    job_share: int
    override_tickets: int


class Source(msgspec.Struct, gc=False):
    """Tickets that a party draws on."""

    policy: str
    amount: float
    holder: Hashable  # None if each job gets them in full
    behind: int = 0  # how many of the holder's jobs are to run before its next
    lead: float | None = None  # of a leaf that has had too little: what puts its first job before any other leaf's


class Holders:
    """What lasts between passes: the share tree with its usage, and how many jobs each party runs."""

    def __init__(self, sharing: Sharing) -> None:
        self.sharing = sharing
        self.tree = ShareTree(sharing)
        entitled = (sharing.other_users, *sharing.users.values(), *sharing.projects.values())
        overriding = any(each.oticket for each in (*entitled, *sharing.departments.values()))
        self.in_force = bool(overriding or sharing.functional_tickets or sharing.tree)
        self.running: dict[Party, int] = {}
        self._one_party = lru_cache(CACHED_DEMANDS)(Party)  # the same object is found fastest
        self.party = lru_cache(CACHED_DEMANDS)(self._party)

    def _party(self, demand: Demand) -> Party:
        department = self.sharing.department_of(demand.owner, demand.groups)
        return self._one_party(demand.owner, demand.project, department, demand.job_share, demand.override_tickets)

    def post(self, demand: Demand, sign: int) -> None:
        party = self.party(demand)
        if count := self.running.pop(party, 0) + sign:
            self.running[party] = count

    def entitlements(self, party: Party) -> Iterator[tuple[str, Hashable, Entitlement]]:
        sharing = self.sharing
        yield "user", party.owner, sharing.users.get(party.owner, sharing.other_users)
        yield "project", party.project, sharing.projects.get(party.project or "", NOTHING)
        yield "department", party.department, sharing.departments.get(party.department, NOTHING)

    def leaves(self, parties: Collection[Party]) -> dict[Party, Node]:
        return {party: leaf for party in parties if (leaf := self.tree.leaf(party.owner, party.project))}

    def describe_tree(self, waiting: Collection[Party]) -> list[ShareNode]:
        running: Counter[Node] = Counter()
        for party, leaf in self.leaves(self.running).items():
            running[leaf] += self.running[party]
        return self.tree.describe(running, self.leaves(waiting).values())


class Draw:
    """The tickets of the running jobs; or, given the waiting parties, those of each one's next job."""

    def __init__(self, holders: Holders, waiting: Collection[Party] = ()) -> None:
        self.holders = holders
        self.sharing = holders.sharing
        self._next = int(bool(waiting))
        jobs = Counter(holders.running) + Counter(dict.fromkeys(waiting, 1))
        self._sources: dict[Party, list[Source]] = {party: [] for party in jobs}
        for party, source in (*self._override(jobs), *self._functional(jobs), *self._shared(jobs)):
            if source.amount:
                self._sources[party].append(source)
        self._holders = {party: {each.holder for each in own} - {None} for party, own in self._sources.items()}
        self._jobs: defaultdict[Hashable, int] = defaultdict(int)
        for party, count in holders.running.items():
            self.count(party, count)
        for position, policy in enumerate(self.sharing.hierarchy[1:], 1):
            self._line_up(waiting, policy, self.sharing.hierarchy[:position])

    def count(self, party: Party, jobs: int = 1) -> None:
        for holder in self._holders[party]:
            self._jobs[holder] += jobs

    def independent(self, parties: Collection[Party]) -> set[Party]:
        """Those whose tickets do not change when another of them starts a job."""
        sharers = Counter(holder for party in parties for holder in self._holders[party])
        return {party for party in parties if all(sharers[holder] == 1 for holder in self._holders[party])}

    def total(self, party: Party, policies: str = POLICIES) -> float:
        total, jobs = 0.0, self._jobs
        for source in self._sources[party]:
            if source.policy not in policies:
                continue
            if not source.holder:
                total += source.amount
                continue
            if (count := jobs[source.holder]) < source.behind:
                count = source.behind
            if source.lead is None:
                total += source.amount / (count + self._next)
            else:
                total += source.amount / count if count else source.amount + source.lead
        return total

    def tickets(self, party: Party) -> Tickets:
        return Tickets(*(self.total(party, policy) for policy in POLICIES)) if party in self._sources else Tickets()

    def _override(self, parties: Collection[Party]) -> Iterator[tuple[Party, Source]]:
        divided = self.sharing.divide_override_tickets
        for party in parties:
            yield party, Source("O", party.override_tickets, None)
            for kind, name, entitlement in self.holders.entitlements(party):
                yield party, Source("O", entitlement.oticket, (kind, name) if divided else None)

    def _functional(self, jobs: Mapping[Party, int]) -> Iterator[tuple[Party, Source]]:
        sharing = self.sharing
        if not sharing.functional_tickets:
            return
        shares = {(kind, name): each.fshare for party in jobs for kind, name, each in self.holders.entitlements(party)}
        totals = Counter(job=sum(party.job_share * count for party, count in jobs.items()))
        for (kind, _), share in shares.items():
            totals[kind] += share
        # Running jobs get the whole pool between them, even if some kinds of holder have no shares.
        weights = {kind: weight for kind, weight in sharing.weights.items() if self._next or totals[kind]}
        per_weight = sharing.functional_tickets / (sum(weights.values()) or 1)
        rates = {kind: per_weight * weights.get(kind, 0) / (total or 1) for kind, total in totals.items()}
        for party in jobs:
            yield party, Source("F", rates["job"] * party.job_share, None)
            for kind, name, entitlement in self.holders.entitlements(party):
                holder = (kind, name) if sharing.divide_functional_shares else None
                yield party, Source("F", rates[kind] * entitlement.fshare, holder)

    def _shared(self, parties: Collection[Party]) -> Iterator[tuple[Party, Source]]:
        """Slots come whole. If every leaf's part were rounded down, use would settle in favour of large shares."""
        pool = self.sharing.share_tickets
        leaves = self.holders.leaves(parties) if pool else {}
        dues = self.holders.tree.dues(leaves.values())
        lead = pool * max((dues[leaf].short_term for leaf in leaves.values() if not dues[leaf].is_behind), default=0)
        for party, leaf in leaves.items():
            due = dues[leaf]
            yield party, Source("S", pool * due.short_term, leaf, lead=lead if self._next and due.is_behind else None)

    def _line_up(self, waiting: Collection[Party], policy: str, earlier: str) -> None:
        """Among one holder's waiting parties, those with more tickets from the earlier policies go first."""
        tickets = {party: self.total(party, earlier) for party in waiting}
        rivals: defaultdict[Hashable, list[float]] = defaultdict(list)
        for party in sorted(waiting, key=tickets.__getitem__):
            for source in self._sources[party]:
                if source.policy == policy:
                    rivals[source.holder].append(tickets[party])
        for party in waiting:
            for source in self._sources[party]:
                if source.policy == policy:
                    ahead = len(rivals[source.holder]) - bisect_right(rivals[source.holder], tickets[party])
                    source.behind = self._jobs[source.holder] + ahead
