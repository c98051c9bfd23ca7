"""The scheduler's view of queues and hosts, as qstat, qhost and qselect show it."""

from collections.abc import Iterator, Mapping

import numpy as np
from msgspec.structs import replace

from gridweb.language.values import Complex
from gridweb.scheduler.eligibility import refusals
from gridweb.scheduler.layout import FIRST_HOST, LEVEL_LETTERS, NOWHERE, QUEUE, Mask
from gridweb.scheduler.model import QueueInstance
from gridweb.scheduler.selection import select_names, short_hosts
from gridweb.scheduler.sources import HOLDS, QUEUE_ATTRIBUTES, is_ordered, queue_attribute
from gridweb.scheduler.state import State
from gridweb.scheduler.stock import SCALE
from gridweb.scheduler.types import Available, InstanceStatus, Requests

LOAD_ORDER = (
    *("load_avg", "load_short", "load_medium", "load_long", "arch", "num_proc"),
    *("mem_free", "swap_free", "virtual_free", "mem_total", "swap_total", "virtual_total"),
    *("mem_used", "swap_used", "virtual_used", "cpu", "m_topology", "m_topology_inuse", "m_socket", "m_core"),
    *("m_thread", "np_load_avg", "np_load_short", "np_load_medium", "np_load_long"),
)
LOAD_RANKS = {name: rank for rank, name in enumerate(LOAD_ORDER)}


def instance_status(state: State, now: float) -> list[InstanceStatus]:
    state.adjustments.advance(now)
    load, suspend = state.derived.alarms, state.derived.suspend_alarms
    unheard, alarmed, suspending = state.unheard().tolist(), load.raised().tolist(), over_suspend(state).tolist()
    closures: dict[int, dict[str, str]] = {}
    for letter, instances, why in state.closures.at(now):
        for index in np.flatnonzero(instances).tolist():
            closures.setdefault(index, {})[letter] = why
    reserved: dict[tuple[str, str], int] = {}
    for window in state.advance.windows.values():
        for part in window.grant.parts if window.start <= now else ():
            reserved[part.queue, part.host] = reserved.get((part.queue, part.host), 0) + part.slots
    statuses = []
    for instance in state.cluster.instances:
        index = state.layout.indexes[instance.queue, instance.host]
        used = state.stock.slots.used[state.layout.places[index][QUEUE]] // SCALE
        alarm_reasons = load.reasons(index) if alarmed[index] else ()
        suspend_reasons = suspend.reasons(index) if suspending[index] else ()
        flags = alarmed[index], suspending[index], unheard[index]
        kept = reserved.get((instance.queue, instance.host), 0) if reserved else 0
        closed = tuple(closures[index].items()) if index in closures else ()
        statuses.append(InstanceStatus(instance, used, *flags, alarm_reasons, suspend_reasons, closed, kept))
    return statuses


def over_suspend(state: State) -> Mask:
    """An unheard host's last report is no ground for suspending anything."""
    return state.derived.suspend_alarms.raised() & ~state.unheard()


def resources(state: State, queue: str | None, host: str | None) -> list[Available]:
    """Each attribute once, where it first appears, with the value that binds."""
    found: dict[str, Available] = {}
    for level, place in enumerate(state.layout.locate(queue or "", host or "")):
        if place == NOWHERE:
            continue
        for name, kind, value in _values_at(state, level, place):
            if attribute := state.cluster.complexes.get(name):
                new = Available(attribute, LEVEL_LETTERS[level] + kind, value)
                if name not in found or _overrides(new, found[name]):
                    found[name] = new
    return list(found.values())


def _values_at(state: State, level: int, place: int) -> Iterator[tuple[str, str, float | str]]:
    holder, loads = state.layout.holders[place], state.loads
    if isinstance(holder, QueueInstance):
        for name in QUEUE_ATTRIBUTES | dict(holder.attributes):
            if name == "slots":
                yield name, "c", state.stock.slots.left.item(place)
            elif (value := queue_attribute(holder, name)) is not None:
                yield name, "f", value
    else:
        for name in sorted(loads.statuses[place].load, key=lambda name: LOAD_RANKS.get(name, len(LOAD_RANKS))):
            if (value := loads.value(name, place)) is not None:
                yield name, "l" if loads.scaling(name, place) == 1 else "L", value
    yield from _offered(state, holder.offer.values, place)


def _offered(state: State, values: Mapping[str, float | str], place: int) -> Iterator[tuple[str, str, float | str]]:
    for name, value in values.items():
        pool = state.stock.pools.get(name)
        if pool is None:
            yield name, "f", value
        elif name in state.stock.sharers:
            yield name, "c", 0.0 if pool.used[place] else value
        else:
            yield name, "c", pool.left.item(place)


def _overrides(new: Available, old: Available) -> bool:
    """The tighter value wins. Failing that the higher level does, and on one level the configured value."""
    if is_ordered(new.attribute) and new.value != old.value:
        return bool(HOLDS[new.attribute.relation](new.value, old.value))
    return new.source[0] == old.source[0]


def matching(state: State, hard: Requests, hosts_only: bool) -> set[str]:
    """As in Grid Engine, hosts are chosen by what they have now, and queue instances by what does not change."""
    layout = state.layout
    if not hosts_only:
        passing = ~layout.mask()
        for name, value in hard:
            offering, refusing = _verdicts(state, state.derived.eligibility.attribute(name, value), value, now=False)
            passing &= layout.under(offering) & ~layout.under(refusing)
        return set(layout.names(passing))
    names = {layout.holders[place].name: place for place in (0, *range(FIRST_HOST, layout.first_instance))}
    for name, value in hard:
        if name == "hostname":
            names = {host: names[host] for host in select_names(names, short_hosts(str(value))) if names[host]}
        else:
            offering, refusing = _verdicts(state, state.derived.eligibility.attribute(name, value), value, now=True)
            passing = (offering | offering[0]) & ~(refusing | refusing[0])
            names = {host: place for host, place in names.items() if passing[place]}
    return set(names)


def _verdicts(state: State, attribute: Complex | None, value: float | str, now: bool) -> tuple[Mask, Mask]:
    """The places that have a value for a request, and those whose value does not meet it."""
    sources = [each for each in state.sources.of(attribute) if now or not each.volatile] if attribute else []
    refusing = np.zeros(len(state.layout.holders), bool)
    if attribute:
        for source in sources:
            live = now and source.kind == "c"
            refusing |= refusals(attribute, value, replace(source, base=source.current) if live else source)
    return state.sources.defined(sources), refusing
