"""Resource quota sets. In each set, the first rule that matches a job and a queue instance applies there.

A rule keeps an *account* for each user, project and PE that it counts apart. An account has a pool for each consumable
that is limited. That pool's places are the queues and hosts that are counted apart; place 0 is outside the rule.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gridweb.language.hostnames import host_key
from gridweb.scheduler.access import is_listed
from gridweb.scheduler.layout import Column, Indexes
from gridweb.scheduler.model import Cluster, QuotaLimit, QuotaRule
from gridweb.scheduler.sources import Sources
from gridweb.scheduler.stock import SCALE, Draw, Pool, take, times_charged, to_units
from gridweb.scheduler.types import Demand, Grant, Part, QuotaUse, Use

CACHED = 65536
A_SLOT = Use("slots", 1, "slot")

Charges = list[tuple[Pool, int, str]]  # units, and per what


def covers(cluster: Cluster, rule: QuotaRule, kind: str, name: str | None, groups: Iterable[str] = ()) -> bool:
    """Whether one of the rule's filters lets this user, project, PE, queue or host through."""

    def means(entry: str) -> bool:
        if name is None:
            return False
        if not entry.startswith("@"):
            return fnmatchcase(name, host_key(entry) if kind == "hosts" else entry)
        if kind == "users":
            return is_listed(cluster, [entry[1:]], name, groups)
        return kind == "hosts" and name in cluster.host_groups.get(entry, ())

    scope = rule.scopes.get(kind)
    return not scope or (not any(map(means, scope.barred)) and (not scope.listed or any(map(means, scope.listed))))


class Domain(dict[tuple[str, str], int]):
    """One rule's place for each (queue, host), and its limits there."""

    def __init__(self, rule: QuotaRule, sources: Sources) -> None:
        self.rule = rule
        self.cluster = sources.layout.cluster
        self.numbers: dict[tuple[str, str], int] = {}
        self._indexes = sources.layout.indexes
        self.places: Indexes = np.array([self._find(*key, add=True) for key in self._indexes], np.intp)
        self.limits = {limit: self.work_out(limit, sources) for limit in rule.limits}

    def __missing__(self, instance: tuple[str, str]) -> int:
        index = self._indexes.get(instance)
        place = self[instance] = self._find(*instance, add=False) if index is None else self.places.item(index)
        return place

    def _find(self, queue: str, host: str, add: bool) -> int:
        rule = self.rule
        if not (covers(self.cluster, rule, "queues", queue) and covers(self.cluster, rule, "hosts", host)):
            return 0
        key = rule.member("queues", queue), rule.member("hosts", host)
        return self.numbers.setdefault(key, len(self.numbers) + 1) if add else self.numbers.get(key, 0)

    def work_out(self, limit: QuotaLimit, sources: Sources) -> Column:
        """By place. A host that lacks a value of the formula has no limit."""
        values = np.zeros(len(self.places))
        for name, weight in limit.terms:
            values += weight * (sources.by_instance(self.cluster.complexes[name]) if name else 1)
        column = np.full(len(self.numbers) + 1, np.nan)
        np.fmax.at(column, self.places, values)
        column[0] = np.nan
        return column


@dataclass(eq=False, slots=True)
class Account:
    domain: Domain
    members: dict[str, str]  # by filter: the user, project and PE that are counted apart
    pools: dict[QuotaLimit, Pool]


class Reach(NamedTuple):
    """Where a rule applies to a job: its place for each instance, and 0 where an earlier rule does."""

    places: Indexes
    listed: list[int]  # the same, which is faster to read one by one
    only_place: int  # if all instances have the same
    applies: bool  # anywhere


Accounts = tuple[tuple[Account, ...], ...]  # for each set, those of the rules that match, in order


class Tariff:
    """What the quotas charge for a run. Demands that differ only in what no quota limits share one."""

    def __init__(self, accounts: Accounts, uses: tuple[Use, ...]) -> None:
        def charges(account: Account) -> Charges:
            return [
                (pool, to_units(use.amount), use.per)
                for limit, pool in account.pools.items()
                for use in (A_SLOT, *uses)
                if use.name == limit.attribute.name
            ]

        self._sets = [[(account.domain, charges(account)) for account in in_set] for in_set in accounts]

    def draws(self, parts: tuple[Part, ...]) -> list[Draw]:
        draws: list[Draw] = []
        hosts: set[str] = set()
        for part in parts:
            for rules in self._sets:
                for domain, charges in rules:
                    if place := domain[part.queue, part.host]:
                        for pool, units, per in charges:
                            times = times_charged(per, part.slots, not hosts, part.host not in hosts)
                            draws.append((pool, place, units * times))
                        break
            hosts.add(part.host)
        return draws


class Quotas:
    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.cluster = sources.layout.cluster
        self.sets = [[Domain(rule, sources) for rule in rules] for rules in self.cluster.quota_sets]
        self._domains = {domain.rule: domain for domains in self.sets for domain in domains}
        self._accounts: dict[QuotaRule, dict[tuple[str, ...], Account]] = {rule: {} for rule in self._domains}
        self._matching = lru_cache(CACHED)(self._find_matching)
        self.limited = {limit.attribute.name for rule in self._domains for limit in rule.limits}
        self._tariff = lru_cache(CACHED)(self._find_tariff)
        self._shared_tariff = lru_cache(CACHED)(Tariff)
        self._remembered_draws = lru_cache(CACHED)(Tariff.draws)
        self._reach: Callable[..., Reach] = lru_cache(1024)(self._find_reach)

    def accounts(self, demand: Demand, pe: str | None) -> Accounts:
        exempt = not self.sets or demand.advance_reservation
        return () if exempt else self._matching(demand.owner, demand.groups, demand.project, pe)

    def reaches(self, accounts: Accounts) -> Iterator[tuple[Account, Reach]]:
        for in_set in accounts:
            for count, account in enumerate(in_set, 1):
                reach = self._reach(*(each.domain.rule for each in in_set[:count]))
                if reach.applies:
                    yield account, reach

    def _find_reach(self, *rules: QuotaRule) -> Reach:
        places = self._domains[rules[-1]].places.copy()
        for earlier in rules[:-1]:
            places[self._domains[earlier].places > 0] = 0
        listed = places.tolist()
        return Reach(places, listed, listed[0] if len(set(listed)) == 1 else 0, any(listed))

    def _find_matching(self, owner: str, groups: tuple[str, ...], project: str | None, pe: str | None) -> Accounts:
        names = {"users": owner, "projects": project, "pes": pe}
        return tuple(
            tuple(
                self._account(domain, {kind: domain.rule.member(kind, name or "") for kind, name in names.items()})
                for domain in domains
                if all(covers(self.cluster, domain.rule, kind, name, groups) for kind, name in names.items())
            )
            for domains in self.sets
        )

    def _account(self, domain: Domain, members: dict[str, str]) -> Account:
        accounts, key = self._accounts[domain.rule], tuple(members.values())
        if key not in accounts:
            pools = {limit: Pool(column, (), limit) for limit, column in domain.limits.items() if limit.is_consumed}
            accounts[key] = Account(domain, members, pools)
        return accounts[key]

    def _find_tariff(self, demand: Demand, pe: str | None, uses: tuple[Use, ...]) -> Tariff:
        return self._shared_tariff(self.accounts(demand, pe), tuple(use for use in uses if use.name in self.limited))

    def draws(self, demand: Demand, grant: Grant) -> list[Draw]:
        tariff = self._tariff(demand, grant.pe, grant.uses)
        return self._remembered_draws(tariff, grant.parts) if len(grant.parts) == 1 else tariff.draws(grant.parts)

    def post(self, demand: Demand, grant: Grant, sign: int) -> list[Draw]:
        take(draws := self.draws(demand, grant), sign)
        return draws

    def follow_reports(self) -> None:
        """Work out anew the limits that are formulas."""
        for rule, domain in self._domains.items():
            for limit in (limit for limit in rule.limits if limit.is_formula):
                old, new = domain.limits[limit], domain.work_out(limit, self.sources)
                for place in np.flatnonzero(~np.isclose(old, new, 0, 0, equal_nan=True)).tolist():
                    old[place] = new[place]
                    for account in self._accounts[rule].values() if limit.is_consumed else ():
                        account.pools[limit].resize(place, new.item(place))

    def in_use(self) -> Iterator[QuotaUse]:
        for rule, domain in self._domains.items():
            for account in self._accounts[rule].values():
                for limit, pool in account.pools.items():
                    for (queue, host), place in domain.numbers.items():
                        if pool.used[place]:
                            members = account.members | {"queues": queue, "hosts": host}
                            yield QuotaUse(rule, limit, members, pool.used[place] / SCALE, pool.capacity.item(place))
