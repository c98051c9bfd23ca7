"""What goes into a scheduling pass, and what comes out."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

import msgspec

from gridweb.language.values import Complex
from gridweb.scheduler.model import QueueInstance, QuotaLimit, QuotaRule

Requests = tuple[tuple[str, float | str], ...]  # full complex names in order, with parsed values or text expressions
Standing = Literal["runnable", "held", "dependent", "deferred", "error", "busy", "limited", "unavailable", "never"]


class Demand(msgspec.Struct, frozen=True, omit_defaults=True, cache_hash=True):
    """All that decides where a job may run and how it ranks. Jobs with equal demands form a category."""

    owner: str
    groups: tuple[str, ...] = ()
    project: str | None = None
    priority: int = 0
    hard: Requests = ()  # `slots` here asks for that many on one queue instance
    soft: Requests = ()
    queues: tuple[str, ...] = ()
    soft_queues: tuple[str, ...] = ()
    master_queues: tuple[str, ...] = ()
    pe: str | None = None  # perhaps a pattern
    pe_slots: tuple[tuple[int, int], ...] = ()  # inclusive ranges, in rising order
    immediate: bool = False
    reserve: bool = False
    job_share: int = 0
    override_tickets: int = 0
    deadline: float | None = None
    advance_reservation: int | None = None
    checkpoint: str | None = None
    role_withheld: bool = False  # on an admin host it would get a role that its submitter could not prove


class WaitingJob(msgspec.Struct, frozen=True, gc=False):
    id: int
    submitted: float
    tasks: int  # how many may start now


class Waiter(msgspec.Struct, gc=False):
    """A waiting job in a forecast."""

    id: int
    submitted: float
    tasks: int  # all that need nothing but room; the forecast counts them down
    most_live: int = 0  # 0 is no limit


class Line(NamedTuple):
    """One category's jobs, first come first. A pass reads no further than the first that does not fit."""

    category: int
    demand: Demand
    jobs: Iterable[WaitingJob]  # no iterator, since each pass begins anew


class HostStatus(NamedTuple):
    load: Mapping[str, float | str]  # as last reported and unscaled; numbers are parsed
    heard: bool = True
    only_user: str | None = None  # its agent has no root, and runs this user's jobs alone


class Part(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    queue: str
    host: str
    slots: int
    ids: tuple[tuple[str, tuple[str, ...]], ...] = ()  # from each resource map


class Use(msgspec.Struct, frozen=True, array_like=True, gc=False, cache_hash=True):
    name: str
    amount: float
    per: Literal["slot", "job", "host"]


class Grant(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """What one run holds. All use of queues, hosts, PEs and consumables is the sum of the live runs' grants."""

    parts: tuple[Part, ...]  # the master first
    uses: tuple[Use, ...] = ()  # consumables other than slots, defaults included
    pe: str | None = None

    @property
    def slots(self) -> int:
        return self.parts[0].slots if len(self.parts) == 1 else sum(part.slots for part in self.parts)

    def slots_on(self, host: str) -> int:
        return sum(part.slots for part in self.parts if part.host == host)


Booking = tuple[Demand, Grant, float]  # a live run, with its start


class Reservation(NamedTuple):
    job: int
    demand: Demand
    grant: Grant
    start: float | None  # None if it waits for runs whose end is unknown


class Window(NamedTuple):
    """An advance reservation."""

    id: int
    grant: Grant
    start: float
    end: float


class Outlook(NamedTuple):
    """What the last pass reserved."""

    reservations: list[Reservation]
    behind: dict[Demand, int]  # for a demand that then found no room, how many of them came before it
    bundles_behind: list[tuple[Demand, int]]  # the same, and for all that ask for more


class Placement(msgspec.Struct, gc=False):
    """Start the job's next task."""

    job: int
    category: int
    grant: Grant
    why: str  # it went there: a short sentence, stored with the run


class Plan(NamedTuple):
    placements: list[Placement]  # in order of rank; already booked
    broken: dict[int, str]  # job: what matching it raised
    complete: bool  # False if the pass stopped at its limit


class Prospects(NamedTuple):
    """What a forecast found."""

    made_at: float
    places: dict[int, int]  # in line, by job
    all_placed: bool  # or else those further back have none
    starts: dict[int, float]  # by job
    reservations: list[Reservation]  # all that a pass could make now
    endless: dict[str, int]  # by queue instance: a job that runs there, or will, with no known end
    exact_until: float
    horizon: float | None  # where it ran out of time, if it did


class Sooner(msgspec.Struct):
    option: str  # as qsub takes it
    text: str


class Cause(msgspec.Struct):
    """Queue instances that are out for one reason."""

    text: str  # with the arithmetic
    instances: list[str]  # empty if it is the whole cluster's


class Explanation(msgspec.Struct):
    standing: Standing
    summary: str  # one plain sentence
    causes: list[Cause] = []
    candidates: list[str] = []  # the queue instances where it could run once they have room


class Priority(NamedTuple):
    """A job's rank and its parts, under the names of qstat's columns."""

    value: float
    nurg: float  # urgency, scaled from 0 to 1 over all jobs
    urg: float
    rrcontr: float  # urgency from what it requests
    wtcontr: float  # and from how long it has waited
    npprior: float  # qsub -p, scaled
    ntckts: float  # tickets, scaled
    dlcontr: float = 0  # urgency from its deadline
    tckts: float = 0
    otckt: float = 0
    ftckt: float = 0
    stckt: float = 0
    share: float = 0  # its part of the tickets of all running jobs, or of all waiting ones


class Tickets(NamedTuple):
    otckt: float = 0  # override
    ftckt: float = 0  # functional
    stckt: float = 0  # share tree


class ShareNode(msgspec.Struct):
    """A node of the share tree. `target`, `actual` and `due` are parts of the whole cluster, from 0 to 1."""

    name: str
    depth: int
    shares: int
    usage: float
    running: int  # jobs
    target: float | None  # by shares; None for `default`, which only stands for users
    actual: float  # by usage
    due: float | None  # what the scheduler now aims for; None if the node has no jobs


class QuotaUse(NamedTuple):
    rule: QuotaRule
    limit: QuotaLimit
    members: Mapping[str, str]  # by filter; empty for those that the rule counts together
    used: float
    allowed: float  # NaN if a formula lacks a value


class InstanceStatus(NamedTuple):
    instance: QueueInstance
    used: int
    alarm: bool  # a: past a load threshold
    suspend_alarm: bool  # A: past a suspend threshold
    unheard: bool  # u
    alarm_reasons: tuple[str, ...] = ()
    suspend_reasons: tuple[str, ...] = ()
    closures: tuple[tuple[str, str], ...] = ()  # C, D or S, with the reason
    reserved: int = 0  # slots, by the advance reservations that have begun


class Available(NamedTuple):
    """The value that a request would be held against."""

    attribute: Complex
    source: str  # g(lobal), h(ost) or q(ueue); then f(ixed), l(oad), L (scaled load) or c(onsumable)
    value: float | str
