"""The *rules* that keep a job out of queue instances whatever runs there: names, types, access, fixed values."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Literal, NamedTuple

import numpy as np

from gridweb.language.patterns import compile_expression, is_literal
from gridweb.language.values import TEXT_TYPES, Complex
from gridweb.scheduler.access import admits, admits_project, admits_user
from gridweb.scheduler.layout import Mask
from gridweb.scheduler.model import Access, ParallelEnvironment
from gridweb.scheduler.selection import select_instances, select_pes, short_hosts
from gridweb.scheduler.sources import FAILS, Source, Sources, is_ordered
from gridweb.scheduler.types import Demand
from gridweb.scheduler.wording import LEVEL_NAMES, notation, show

CACHED_MASKS = 1024
VALUES_SHOWN = 3


class Rule(NamedTuple):
    out: Mask
    words: str | Callable[[Mask], str]  # given the instances that it is to speak of
    role: Literal["any", "master", "slave"] = "any"  # the part of a parallel job that it binds


class Eligibility:
    """Holds until a report changes a value that is taken for steady."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.layout = layout = sources.layout
        self.cluster = layout.cluster
        self.everywhere = ~layout.mask()
        self._all_batch = bool(layout.batch.all())
        self._accesses: dict[Access, int] = {}
        numbers = [self._accesses.setdefault(holder.access, len(self._accesses)) for holder in layout.holders]
        self._access_numbers = np.array(numbers)
        self._private_hosts = {
            place: status.only_user for place, status in enumerate(sources.loads.statuses) if status.only_user
        }
        self._forced = {
            name: Rule(self._offering(name), f"it does not ask for {name}, which is forced there")
            for name, each in self.cluster.complexes.items()
            if each.requestable == "FORCED" and name != "slots"
        }
        self.user_rules = lru_cache(CACHED_MASKS)(self._user_rules)
        self.request_rules = lru_cache(CACHED_MASKS)(self._request_rules)
        self.outside = lru_cache(CACHED_MASKS)(self._outside)
        self._lacking = lru_cache(CACHED_MASKS)(self._find_lacking)
        self._checkpoint_rule = lru_cache(CACHED_MASKS)(self._make_checkpoint_rule)

    def rules(self, demand: Demand) -> Iterator[Rule]:
        if demand.queues:
            words = f"it asks only for the queues {','.join(demand.queues)}"
            yield Rule(self.outside(demand.queues), words, "slave" if demand.master_queues else "any")
        if demand.master_queues:
            words = f"its master asks only for the queues {','.join(demand.master_queues)}"
            yield Rule(self.outside(demand.master_queues), words, "master")
        if demand.role_withheld:
            words = "it would have its owner's role on this admin host, and came from a host that is none"
            barred = (index for (_, host), index in self.layout.indexes.items() if host in self.cluster.admin_hosts)
            yield Rule(self.layout.mask(barred), words)
        yield from self._type_rules(demand)
        if demand.checkpoint:
            yield self._checkpoint_rule(demand.checkpoint)
        yield from self.user_rules(demand.owner, demand.groups, demand.project)
        for name, value in demand.hard:
            yield from self.request_rules(name, value)
        for name, rule in self._forced.items():
            if name not in dict(demand.hard):
                yield rule

    def pes(self, demand: Demand) -> list[ParallelEnvironment]:
        """Those that the job asks for and may use."""
        named = select_pes(self.cluster, demand.pe) if demand.pe else []
        return [pe for pe in named if admits(self.cluster, pe.access, demand.owner, demand.groups, demand.project)]

    def attribute(self, name: str, value: float | str) -> Complex | None:
        """None if it was deleted, or changed between text and number, after the request was made."""
        found = self.cluster.complexes.get(name)
        return found if found and isinstance(value, str) == (found.type in TEXT_TYPES) else None

    def _type_rules(self, demand: Demand) -> Iterator[Rule]:
        if demand.immediate:
            yield Rule(~self.layout.interactive, "it is to start at once, and the queue is not interactive")
        if demand.pe:
            offering = self.layout.mask()
            pes = self.pes(demand)
            for pe in pes:
                offering |= self.layout.pe_masks[pe.name]
            if pes:
                yield Rule(~offering, f'the queue does not offer the parallel environment "{demand.pe}"')
            else:
                yield Rule(~offering, f'there is no parallel environment "{demand.pe}" that it may use')
        elif not (demand.immediate or demand.checkpoint or self._all_batch):
            yield Rule(~self.layout.batch, "the queue takes no batch jobs")

    def _make_checkpoint_rule(self, name: str) -> Rule:
        lacking = np.array([name not in each.checkpoints for each in self.layout.instances], bool)
        return Rule(lacking, f'the checkpoint environment "{name}" is not in the queue\'s ckpt_list')

    def closed_to(self, admitted: Callable[[Access], bool]) -> Mask:
        return self.layout.under(np.array([not admitted(access) for access in self._accesses])[self._access_numbers])

    def _user_rules(self, owner: str, groups: tuple[str, ...], project: str | None) -> list[Rule]:
        private = (place for place, user in self._private_hosts.items() if user != owner)
        rules = [
            Rule(
                self.closed_to(lambda access: admits_user(self.cluster, access, owner, groups)),
                f"the access lists do not admit {owner}",
            ),
            Rule(
                self.closed_to(lambda access: admits_project(access, project)),
                f'the project "{project}" is not admitted' if project else "only jobs of certain projects are admitted",
            ),
            Rule(
                self.layout.mask(index for place in private for index in self.layout.on_host[place]),
                "the host's agent has no root, and runs only another user's jobs",
            ),
        ]
        return [rule for rule in rules if rule.out.any()]

    def _outside(self, patterns: tuple[str, ...]) -> Mask:
        chosen = (instance for pattern in patterns for instance in select_instances(self.cluster, pattern))
        return ~self.layout.mask(self.layout.indexes[each.queue, each.host] for each in chosen)

    def _offering(self, name: str) -> Mask:
        return self.layout.under(self.sources.defined(self.sources.of(self.cluster.complexes[name])))

    def _find_lacking(self, name: str) -> Mask | None:
        lacking = ~self._offering(name)
        return lacking if lacking.any() else None

    def _request_rules(self, name: str, value: float | str) -> list[Rule]:
        """What is left of consumables, and load that comes and goes, are not rules but needs."""
        attribute = self.attribute(name, value)
        if attribute is None:
            return [Rule(self.everywhere, f"it asks for {name}, which is no longer defined that way")]
        role: Literal["any", "master"] = "master" if attribute.consumable == "JOB" else "any"
        lacking = self._lacking(name)
        rules = [] if lacking is None else [Rule(lacking, f"it asks for {name}, which is not offered", role)]
        for source in self.sources.of(attribute):
            if source.kind != "c" and not source.volatile and not _all_meet(attribute, value, source):
                out = self.layout.under(refusals(attribute, value, source))
                rules.append(Rule(out, partial(self._describe, attribute, value, source), role))
        return rules

    def _describe(self, attribute: Complex, value: float | str, source: Source, instances: Mask) -> str:
        refusing = refusals(attribute, value, source)
        by_level = ((level, self.layout.places_at[level][instances]) for level in source.levels)
        level, places = next((level, places) for level, places in by_level if refusing[places].any())
        offered = np.unique(source.base[places[refusing[places]]]).tolist()
        asked = f"it asks for {attribute.name}={show(attribute, value)}"
        if attribute.name in ("hostname", "qname"):
            return f"{asked}, which does not match"
        if is_ordered(attribute):
            bound, nearest = ("most", offered[-1]) if "<" in attribute.relation else ("least", offered[0])
            has = f"at {bound} {show(attribute, nearest)} ({notation(attribute, source, level, nearest)})"
        else:
            has = ", ".join(notation(attribute, source, level, each) for each in offered[:VALUES_SHOWN])
            has += " and others" if len(offered) > VALUES_SHOWN else ""
        return f"{asked}, and the {LEVEL_NAMES[level]} offers {has}"


def _all_meet(attribute: Complex, value: float | str, source: Source) -> bool:
    """Spares a look at every place, which counts when all jobs ask for different amounts."""
    fails = FAILS[attribute.relation]
    return is_ordered(attribute) and not isinstance(value, str) and not any(fails(value, end) for end in source.ends)


def refusals(attribute: Complex, value: float | str, source: Source) -> Mask:
    """The places whose value, with nothing booked, does not meet a request."""
    if attribute.relation == "EXCL" and not value:
        return np.zeros(len(source.base), bool)
    if not isinstance(value, str):
        failing: Mask = FAILS[attribute.relation](value, source.base)
        return failing
    expression = short_hosts(value) if attribute.type == "HOST" else value
    if attribute.type == "CSTRING":
        expression = expression.lower()
    if is_literal(expression):
        matching = source.base == source.words.get(expression, -1)
    else:
        wanted = compile_expression(expression)
        matching = np.isin(source.base, [number for word, number in source.words.items() if wanted(word)])
    refusing: Mask = matching if attribute.relation == "!=" else ~matching & ~np.isnan(source.base)
    return refusing
