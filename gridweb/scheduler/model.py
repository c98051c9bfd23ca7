"""The cluster as the scheduler sees it: configuration with every group and per-host value resolved."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from gridweb.language.values import Complex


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
    queues: Mapping[str, Mapping[str, QueueInstance]] = field(init=False, repr=False, compare=False)  # then by host

    def __post_init__(self) -> None:
        queues: dict[str, dict[str, QueueInstance]] = {}
        for instance in self.instances:
            queues.setdefault(instance.queue, {})[instance.host] = instance
        object.__setattr__(self, "queues", queues)
