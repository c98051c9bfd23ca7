"""How much of each resource quota is in use."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cache
from typing import Annotated

import msgspec
from msgspec import Meta

from gridweb.cluster.resolved import Configuration
from gridweb.dispatch.mirror import up_to_date
from gridweb.language.configuration.quotas import FILTERS
from gridweb.language.errors import Invalid
from gridweb.language.patterns import compile_expression, is_literal
from gridweb.language.validation import check_patterns
from gridweb.scheduler.model import QuotaLimit, QuotaRule
from gridweb.scheduler.quotas import covers
from gridweb.scheduler.selection import select_names, short_hosts
from gridweb.scheduler.types import QuotaUse
from gridweb.services.listing import groups_of


class QuotaFilter(msgspec.Struct, forbid_unknown_fields=True):
    """Names or patterns. A quota must apply to one entry of every list that is given."""

    users: list[str] = []
    projects: list[str] = []
    pes: list[str] = []
    queues: list[str] = []
    hosts: Annotated[list[str], Meta(description="Also `@groups`.")] = []
    resources: list[str] = []
    unused: Annotated[bool, Meta(description="Also list the quotas of which nothing is in use.")] = False


class QuotaInfo(msgspec.Struct):
    rule: Annotated[str, Meta(description="The set, a slash, and the rule's name or number.")]
    resource: str
    filters: Annotated[dict[str, str], Meta(description="As written, but with the member that is counted apart.")]
    limit: Annotated[str, Meta(description="As written.")]
    allowed: Annotated[float | None, Meta(description="Null for text, infinity and a formula with no host.")]
    used: Annotated[float | None, Meta(description="Null if the limit only bounds what a job may ask for.")]


class Choice:
    def __init__(self, configuration: Configuration, wanted: QuotaFilter) -> None:
        self.cluster = cluster = configuration.cluster
        self.patterns = {kind: patterns for kind in FILTERS if (patterns := getattr(wanted, kind))}
        for kind, patterns in self.patterns.items():
            check_patterns(patterns, kind)
        if hosts := self.patterns.get("hosts"):
            groups = (name for each in hosts if each[:1] == "@" for name in select_names(cluster.host_groups, each))
            members = [host for group in groups for host in cluster.host_groups[group]]
            self.patterns["hosts"] = members + [short_hosts(each) for each in hosts if each[:1] != "@"]
        users = {name for members in cluster.access_lists.values() for name in members}
        self.known: dict[str, Collection[str]] = {"users": users, "projects": configuration.projects}
        self.known |= {"pes": cluster.pes, "queues": cluster.queues, "hosts": cluster.hosts}
        self.passes = cache(self._passes)

    def _passes(self, rule: QuotaRule, kind: str, member: str) -> bool:
        patterns = self.patterns[kind]
        if member:
            return member in patterns or any(compile_expression(pattern)(member) for pattern in patterns)
        if "*" in patterns or kind not in rule.scopes:
            return True
        known = {*self.known[kind], *rule.scopes[kind].listed}
        names = (name for pattern in patterns for name in select_names(known, pattern) or [pattern])
        return any(covers(self.cluster, rule, kind, name, groups_of(name) if kind == "users" else ()) for name in names)

    def has(self, use: QuotaUse) -> bool:
        return all(self.passes(use.rule, kind, use.members.get(kind, "")) for kind in self.patterns)

    def hides_later_rules(self, rule: QuotaRule) -> bool:
        """Whether it takes every job of the one user who is asked about."""
        users = self.patterns.get("users", ["*"])
        return (
            len(users) == 1 and is_literal(users[0]) and {*rule.scopes} <= {"users"} and self.passes(rule, "users", "")
        )


def quotas(wanted: QuotaFilter) -> list[QuotaInfo]:
    """In the order of the sets, their rules and their limits."""
    with up_to_date() as mirror:
        configuration, in_use = mirror.configuration, mirror.scheduler.quota_use()
    if unknown := set(wanted.resources) - configuration.attributes.keys():
        raise Invalid(f'unknown resource "{min(unknown)}"', "resources")
    resources, choice = (
        {configuration.attributes[name].name for name in wanted.resources},
        Choice(configuration, wanted),
    )
    by_limit: defaultdict[QuotaLimit, list[QuotaUse]] = defaultdict(list)
    for use in sorted(filter(choice.has, in_use), key=lambda use: tuple(use.members.values())):
        by_limit[use.limit].append(use)
    found = (
        use for rules in configuration.cluster.quota_sets for use in _of_set(rules, by_limit, choice, wanted.unused)
    )
    return [_describe(use) for use in found if not resources or use.limit.attribute.name in resources]


def _of_set(
    rules: tuple[QuotaRule, ...], in_use: dict[QuotaLimit, list[QuotaUse]], choice: Choice, unused: bool
) -> Iterator[QuotaUse]:
    for rule in rules:
        for limit in rule.limits:
            allowed = math.nan if limit.is_formula or not limit.terms else sum(weight for _, weight in limit.terms)
            if limit in in_use:
                yield from in_use[limit]
            elif (unused or not limit.is_consumed) and choice.has(idle := QuotaUse(rule, limit, {}, 0, allowed)):
                yield idle
        if unused and choice.hides_later_rules(rule):
            return


def _describe(use: QuotaUse) -> QuotaInfo:
    rule, limit, members, used, allowed = use
    return QuotaInfo(
        rule.name,
        limit.attribute.name,
        rule.filters(members),
        limit.text,
        allowed if math.isfinite(allowed) else None,
        used if limit.is_consumed else None,
    )
