"""The state of queue instances and hosts, and opening and closing them."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import Literal, NamedTuple

import msgspec

from gridweb.accounts.caller import Caller
from gridweb.cluster.current import current, current_state
from gridweb.cluster.kinds.queues import QUEUE
from gridweb.dispatch import hosts, queue_states, simulation
from gridweb.dispatch.mirror import up_to_date
from gridweb.dispatch.models import HostState, QueueState
from gridweb.dispatch.queue_states import Letter
from gridweb.jobs.changes import changing
from gridweb.jobs.demands import parse_requests
from gridweb.language.errors import Denied, Invalid, NotFound
from gridweb.scheduler.selection import select_instances
from gridweb.scheduler.types import Available, InstanceStatus
from gridweb.services.configuration import get_object
from gridweb.services.permissions import is_operator

QueueAction = Literal["drain", "disable", "enable", "suspend", "resume", "clear"]
ACTIONS: dict[QueueAction, tuple[Letter, bool]] = {
    "drain": (Letter.DISABLED, True),
    "disable": (Letter.DISABLED, True),
    "enable": (Letter.DISABLED, False),
    "suspend": (Letter.SUSPENDED, True),
    "resume": (Letter.SUSPENDED, False),
    "clear": (Letter.ERROR, False),
}
STATE_WORDS = {
    "a": "overloaded",
    "A": "past a suspend threshold",
    "C": "suspended by a calendar",
    "D": "disabled by a calendar",
    "d": "disabled",
    "s": "suspended",
    "S": "suspended by a superior queue",
    "u": "unheard",
    "E": "in error",
    "o": "orphaned",
}
MAX_REASON = 1000


class QueueCondition(msgspec.Struct):
    letter: str
    state: str
    reason: str = ""
    actor: str = ""
    since: float | None = None


class QueueInfo(msgspec.Struct):
    """A queue instance. An orphaned one has left its queue, and stays until its jobs have ended."""

    queue: str
    host: str
    type: str  # B(atch), I(nteractive), P(arallel)
    seq_no: int
    slots: int
    used: int
    letters: str
    conditions: list[QueueCondition]
    reserved: int = 0  # by advance reservations

    @property
    def name(self) -> str:
        return f"{self.queue}@{self.host}"


class HostInfo(msgspec.Struct):
    name: str
    heard: bool
    heard_at: float | None
    simulated: bool
    only_user: str | None
    load: dict[str, float | str]


class StateChange(NamedTuple):
    instance: str
    changed: bool


def queue_instances() -> list[QueueInfo]:
    """By queue, then by host."""
    orphans: Counter[queue_states.Instance] = Counter()
    with up_to_date() as mirror:
        statuses = mirror.scheduler.instance_status(time.time())
        for _, grant, _ in mirror.live.values():
            for part in grant.parts:
                if (part.queue, part.host) not in mirror.configuration.queue_settings:
                    orphans[part.queue, part.host] += part.slots
    stored: dict[queue_states.Instance, list[QueueCondition]] = {}
    for state in QueueState.objects.all():
        condition = QueueCondition(state.letter, STATE_WORDS[state.letter], state.reason, state.actor, state.since)
        stored.setdefault((state.queue, state.host), []).append(condition)
    found = [_describe(status, stored.get((status.instance.queue, status.instance.host), [])) for status in statuses]
    for (queue, host), used in orphans.items():
        slots = _slots_of_orphan(queue, host)
        found.append(QueueInfo(queue, host, "BI", 0, slots, used, "o", [QueueCondition("o", STATE_WORDS["o"])]))
    return sorted(found, key=lambda info: (info.queue, info.host)) if orphans else found


def instances_of(queue: str) -> list[QueueInfo]:
    get_object(QUEUE, queue)  # refuses an unknown one
    return [info for info in queue_instances() if info.queue == queue]


def _slots_of_orphan(queue: str, host: str) -> int:
    """What the queue would give the host, were it still among its hosts."""
    inventory, configuration = current_state()
    values = stored.values if (stored := inventory[QUEUE].get(queue)) else QUEUE.defaults()
    rows, groups = QUEUE.field("slots").overrides(values), configuration.cluster.host_groups
    of_groups = (slots for where, slots in rows.items() if host in groups.get(where, ()))
    return int(rows.get(host, next(of_groups, values["slots"])))


def _describe(status: InstanceStatus, stored: list[QueueCondition]) -> QueueInfo:
    observed = (
        ("a", status.alarm, status.alarm_reasons),
        ("A", status.suspend_alarm, status.suspend_reasons),
        ("u", status.unheard, ()),
        *((letter, True, (why,)) for letter, why in status.closures),
    )
    conditions = stored + [
        QueueCondition(letter, STATE_WORDS[letter], "; ".join(why)) for letter, on, why in observed if on
    ]
    conditions.sort(key=lambda condition: list(STATE_WORDS).index(condition.letter))
    instance, letters = status.instance, "".join(condition.letter for condition in conditions)
    kind = (
        "B" * instance.batch + "I" * instance.interactive + "P" * bool(instance.pes) + "C" * bool(instance.checkpoints)
    )
    return QueueInfo(
        instance.queue,
        instance.host,
        kind or "N",
        instance.seq_no,
        instance.slots,
        status.used,
        letters,
        conditions,
        status.reserved,
    )


def execution_hosts(names: Sequence[str] | None = None) -> list[HostInfo]:
    """All of them, or only these."""
    configuration = current()
    states, simulated = HostState.objects.in_bulk(names), simulation.statuses(configuration)
    found = []
    for name in sorted(configuration.cluster.hosts) if names is None else names:
        if state := states.get(name):
            load = hosts.read_load(state.load, configuration)
            found.append(HostInfo(name, state.heard, state.heard_at or None, False, state.only_user or None, load))
        else:
            load = dict(simulated[name].load) if name in simulated else {}
            found.append(HostInfo(name, name in simulated, None, name in simulated, None, load))
    return found


def resources(places: Sequence[tuple[str | None, str | None]]) -> list[list[Available]]:
    """What is left at each (queue, host). With no queue it is the host's, and with neither the global host's."""
    with up_to_date() as mirror:
        known = mirror.configuration.queue_settings
        return [mirror.scheduler.resources(queue if (queue, host) in known else None, host) for queue, host in places]


def offering(requests: dict[str, str], hosts_only: bool = False) -> set[str]:
    """The names of the queue instances, or of the hosts, that offer these resources."""
    hard = parse_requests(current(), requests, "resources")
    with up_to_date() as mirror:
        return mirror.scheduler.matching(hard, hosts_only)


def admitting(user: str, groups: Collection[str] = ()) -> set[str]:
    with up_to_date() as mirror:
        return mirror.scheduler.admitting(user, groups)


def change_state(caller: Caller, patterns: Sequence[str], action: QueueAction, reason: str = "") -> list[StateChange]:
    """For operators, and for the owners of these queues. Disabling leaves running jobs alone.

    Draining is disabling with a reason, which replaces that of an instance that is disabled already.
    """
    if len(reason) > MAX_REASON or not reason.isprintable():
        raise Invalid(f"a reason is one line of up to {MAX_REASON} characters", "reason")
    if action == "drain" and not reason.strip():
        raise Invalid("draining needs a reason", "reason")
    letter, on = ACTIONS[action]
    with changing(caller) as ledger:
        chosen, before = _owned_instances(caller, patterns), queue_states.closed()
        changed = {instance for instance in chosen if (letter in before.get(instance, "")) != on}
        if action == "drain":
            changed = set(chosen)
            queue_states.reopen(ledger, changed, letter)
        if on:
            queue_states.close(ledger, changed, letter, reason)
        else:
            queue_states.reopen(ledger, changed, letter)
    return [StateChange("@".join(instance), instance in changed) for instance in chosen]


def may_control(caller: Caller) -> Callable[[str, str], bool]:
    """Tells of a queue and a host whether the caller may change the state of that instance."""
    settings, privileged = current().queue_settings, is_operator(caller)
    return lambda queue, host: (queue, host) in settings and (privileged or caller.name in settings[queue, host].owners)


def _owned_instances(caller: Caller, patterns: Sequence[str]) -> list[queue_states.Instance]:
    configuration, allowed = current(), may_control(caller)
    chosen: dict[queue_states.Instance, None] = {}
    for pattern in patterns:
        instances = select_instances(configuration.cluster, pattern)
        if not instances:
            raise NotFound(f'invalid queue "{pattern}"', "queues")
        for instance in instances:
            if not allowed(instance.queue, instance.host):
                raise Denied(f'{caller.name} - you have no permission to modify queue "{instance.name}"')
            chosen[instance.queue, instance.host] = None
    return list(chosen)
