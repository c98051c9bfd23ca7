"""The cluster as the scheduler sees it: configuration with every group and per-host value resolved."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from gridweb.language.configuration.calendars import Calendar
from gridweb.language.values import Complex

DEFAULT_DEPARTMENT = "defaultdepartment"


@dataclass(frozen=True, slots=True)
class Access:
    """Who may come in. An empty set of `users` or `projects` admits all."""

    users: frozenset[str] = frozenset()  # names of access lists
    barred_users: frozenset[str] = frozenset()
    projects: frozenset[str] = frozenset()
    barred_projects: frozenset[str] = frozenset()


@dataclass(frozen=True, slots=True)
class Offer:
    """A complex_values list, by the complexes' full names."""

    values: Mapping[str, float | str] = field(default_factory=dict)  # of a resource map, its count
    ids: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # of each resource map


@dataclass(frozen=True, slots=True)
class Host:
    name: str
    offer: Offer = Offer()
    access: Access = Access()
    load_scaling: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Slotwise:
    """Jobs in these queues are suspended, one by one, while they and their superior run more than `slots` on a host."""

    slots: int
    queues: tuple[tuple[str, int, bool], ...]  # the highest number goes first; then whether the youngest job does


@dataclass(frozen=True, slots=True)
class QueueInstance:
    queue: str
    host: str
    slots: int = 1
    seq_no: int = 0
    batch: bool = True
    interactive: bool = True  # takes -now y jobs
    pes: frozenset[str] = frozenset()
    offer: Offer = Offer()
    access: Access = Access()
    # What a request can be matched against besides the offer: the finite s_* and h_* limits, tmpdir, rerun...
    attributes: Mapping[str, float | str] = field(default_factory=dict)
    load_thresholds: Mapping[str, float | str] = field(default_factory=dict)
    suspend_thresholds: Mapping[str, float | str] = field(default_factory=dict)
    calendar: str | None = None
    subordinates: Mapping[str, int] = field(default_factory=dict)  # the slots in use that suspend each; 0 is all
    slotwise: Slotwise | None = None
    checkpoints: frozenset[str] = frozenset()

    @property
    def name(self) -> str:
        return f"{self.queue}@{self.host}"


@dataclass(frozen=True, slots=True)
class ParallelEnvironment:
    name: str
    slots: int
    allocation_rule: int | Literal["$pe_slots", "$fill_up", "$round_robin"]
    urgency_slots: int | Literal["min", "max", "avg"] = "min"
    access: Access = Access()


@dataclass(frozen=True, slots=True)
class Policy:
    """From the scheduler's configuration and the global one. Times are in seconds; a limit of 0 is none."""

    queue_sort_method: Literal["load", "seqno"] = "load"
    load_formula: tuple[tuple[str | None, float], ...] = (("np_load_avg", 1.0),)  # terms; None is a constant
    load_adjustments: Mapping[str, float] = field(default_factory=dict)
    load_adjustment_decay_time: float = 450
    maxujobs: int = 0
    weight_priority: float = 1
    weight_urgency: float = 0.1
    weight_ticket: float = 0.01
    weight_waiting_time: float = 0
    weight_deadline: float = 3600000
    max_reservation: int = 0  # here 0 means no reservations
    reserve_after: float = math.inf  # how long the first in line waits before it reserves without -R y
    default_duration: float = math.inf


@dataclass(frozen=True, slots=True)
class Scope:
    """A quota rule's filter, with names, patterns, @access_lists or @host_groups."""

    listed: tuple[str, ...] = ()
    barred: tuple[str, ...] = ()
    apart: bool = False  # in braces: each member has the whole quota

    def __str__(self) -> str:
        text = ",".join([*self.listed, *(f"!{entry}" for entry in self.barred)])
        return f"{{{text}}}" if self.apart else text


@dataclass(frozen=True, slots=True, eq=False)
class QuotaLimit:
    attribute: Complex
    text: str
    terms: tuple[tuple[str | None, float], ...]  # None is a constant. There are none for a text attribute

    @property
    def is_consumed(self) -> bool:
        """Otherwise it only bounds what one job may ask for."""
        return self.attribute.consumable != "NO" or self.attribute.name == "slots"

    @property
    def is_formula(self) -> bool:
        return any(name for name, _ in self.terms)


@dataclass(frozen=True, slots=True, eq=False)
class QuotaRule:
    name: str  # the set's, a slash, and its own name or number
    scopes: Mapping[str, Scope]  # by filter: users, projects, pes, queues, hosts
    limits: tuple[QuotaLimit, ...]

    def member(self, kind: str, name: str) -> str:
        """The name, if the rule counts it apart."""
        return name if kind in self.scopes and self.scopes[kind].apart else ""

    def filters(self, members: Mapping[str, str]) -> dict[str, str]:
        """As they were written, but with the members that are counted apart."""
        return {kind: members.get(kind) or str(scope) for kind, scope in self.scopes.items()}

    @property
    def is_personal(self) -> bool:
        """Whether it tells users or projects from each other."""
        return any(self.scopes.get(kind, EVERYONE) != EVERYONE for kind in ("users", "projects"))


EVERYONE = Scope(("*",))


def filter_text(filters: Mapping[str, str]) -> str:
    return " ".join(f"{kind} {scope}" for kind, scope in filters.items())


@dataclass(frozen=True, slots=True)
class Entitlement:
    oticket: int = 0
    fshare: int = 0


@dataclass(frozen=True, slots=True)
class Sharing:
    """The ticket policies."""

    users: Mapping[str, Entitlement] = field(default_factory=dict)
    other_users: Entitlement = Entitlement()
    projects: Mapping[str, Entitlement] = field(default_factory=dict)
    departments: Mapping[str, Entitlement] = field(default_factory=dict)
    members: Mapping[str, str] = field(default_factory=dict)  # the department of each user or "@group"
    functional_tickets: int = 0
    weights: Mapping[str, float] = field(default_factory=dict)  # of the shares of a user, project, department and job
    divide_functional_shares: bool = True
    divide_override_tickets: bool = True
    share_tickets: int = 0
    tree: Mapping[str, int] = field(default_factory=dict)  # shares by path
    tree_root: str = "Root"
    tree_projects: frozenset[str] = frozenset()  # paths
    compensation_factor: float = 5
    hierarchy: str = "OFS"
    ranked_jobs: int = 200  # how many waiting jobs are shown with tickets by their place in line
    ranked_tasks: int = 50  # and how many tasks of an array count in that

    def department_of(self, user: str, groups: Iterable[str]) -> str:
        names = user, *(f"@{group}" for group in groups)
        return next((self.members[name] for name in names if name in self.members), DEFAULT_DEPARTMENT)


@dataclass(frozen=True, slots=True)
class Cluster:
    complexes: Mapping[str, Complex]  # by full name
    global_host: Host
    hosts: Mapping[str, Host]
    instances: tuple[QueueInstance, ...]  # by queue, then by host
    host_groups: Mapping[str, frozenset[str]] = field(default_factory=dict)  # "@name": all hosts, nested ones too
    pes: Mapping[str, ParallelEnvironment] = field(default_factory=dict)
    access_lists: Mapping[str, frozenset[str]] = field(default_factory=dict)  # users, and "@group" for Unix groups
    policy: Policy = Policy()
    quota_sets: tuple[tuple[QuotaRule, ...], ...] = ()  # those that are enabled
    calendars: Mapping[str, Calendar] = field(default_factory=dict)
    sharing: Sharing = Sharing()
    admin_hosts: frozenset[str] = frozenset()
    queues: Mapping[str, Mapping[str, QueueInstance]] = field(init=False, repr=False, compare=False)  # then by host

    def __post_init__(self) -> None:
        queues: dict[str, dict[str, QueueInstance]] = {}
        for instance in self.instances:
            queues.setdefault(instance.queue, {})[instance.host] = instance
        object.__setattr__(self, "queues", queues)
