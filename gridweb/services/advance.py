"""Advance reservations: room that is set aside between two times, for the jobs that name it."""

import math
import time
from collections.abc import Callable, Collection
from typing import Annotated

import msgspec
from django.db import transaction
from msgspec import Meta

from gridweb.accounts.caller import Caller
from gridweb.cluster.current import current
from gridweb.database import sql
from gridweb.dispatch import advance
from gridweb.dispatch.advance import AdvanceReservation
from gridweb.dispatch.mirror import Mirror, up_to_date
from gridweb.jobs import rows
from gridweb.jobs.demands import demand_for
from gridweb.language.errors import Conflict, Denied, Invalid, LimitReached, NotFound
from gridweb.language.spec import LAST_TIME, JobSpec, Parallel, Time
from gridweb.language.validation import check_patterns, checked
from gridweb.scheduler.access import is_listed
from gridweb.scheduler.selection import select_hosts
from gridweb.scheduler.types import Demand, Grant
from gridweb.services.jobs import Text
from gridweb.services.permissions import is_manager, is_member, require_manager

MOST_RESERVATIONS = 1000
MOST_IN_THE_WAY = 1000
LATENESS = 60  # seconds by which a start may have passed, since it is often given to the minute
Name = Annotated[str, Meta(max_length=255, pattern=r"^([^\W\d][-\w.+]*)?\Z")]
User = Annotated[str, Meta(max_length=255, pattern=r"^!?@?[-\w.$]+\Z")]


class AdvanceRequest(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """Give `end` or `duration`. The room is asked for as a job would ask for it."""

    name: Name = ""
    start: Annotated[Time | None, Meta(description="By default now.")] = None
    end: Time | None = None
    duration: Annotated[Time | None, Meta(description="In seconds.")] = None
    users: Annotated[list[User], Meta(description="Names and `@access_lists`; `!` bars one.", max_length=1000)] = []
    account: str = "sge"
    resources: dict[str, str] = {}
    queues: list[str] = []
    master_queues: list[str] = []
    parallel: Parallel | None = None
    hosts: Annotated[list[Text], Meta(description="For maintenance: all slots of these.", max_length=10_000)] = []


def may_reserve(caller: Caller) -> bool:
    return is_manager(caller) or is_member(caller, "arusers")


def reserve(caller: Caller, wanted: AdvanceRequest) -> AdvanceReservation:
    if not may_reserve(caller):
        raise Denied(f'denied: "{caller.name}" must be manager or in userset "arusers"')
    most = min(current().settings.max_advance_reservations or MOST_RESERVATIONS, MOST_RESERVATIONS)
    if len(advance.stored()) >= most:
        raise LimitReached(f"there may be at most {most} advance reservations")
    now = time.time()
    start, end = _window(wanted, now)
    fields = {name: getattr(wanted, name) for name in ("account", "resources", "queues", "master_queues", "parallel")}
    demand = demand_for(current(), caller.account, checked(JobSpec(command="reservation", **fields)))
    hosts = _hosts_named(caller, wanted) if wanted.hosts else []
    with up_to_date() as mirror, transaction.atomic():  # no cycle gives the room away before this has committed
        mirror.catch_up(sql.counters())  # with another server's
        grant = _whole_hosts(hosts, start, end) if hosts else mirror.scheduler.find_room(demand, start, end, now)
        if grant:
            in_the_way = _outlasting(mirror, set(hosts), start, now) if hosts else []
            reservation = AdvanceReservation(
                id=sql.advance(advance.IDS)[0],
                name=wanted.name,
                owner=caller.name,
                group=caller.account.group,
                account=wanted.account,
                users=wanted.users,
                submitted_at=now,
                start=start,
                end=end,
                resources=wanted.resources,
                parallel=wanted.parallel,
                grant=grant,
                hosts=hosts,
                in_the_way=in_the_way,
            )
            advance.add(reservation)
            return reservation
    raise Conflict("advance_reservation: no suitable queues")


def _hosts_named(caller: Caller, wanted: AdvanceRequest) -> list[str]:
    require_manager(caller)
    if wanted.resources or wanted.queues or wanted.master_queues or wanted.parallel:
        raise Invalid("a maintenance window takes whole hosts, so it names no resources, queues or PE", "hosts")
    check_patterns(wanted.hosts, "hosts")
    cluster, hosts = current().cluster, set[str]()
    for pattern in wanted.hosts:
        if not (named := select_hosts(cluster, pattern)):
            raise Invalid(f'"{pattern}" names no execution host', "hosts")
        hosts.update(named)
    return sorted(hosts)


def _whole_hosts(hosts: list[str], start: float, end: float) -> Grant:
    """A maintenance window is granted whatever runs there, and whether or not the queues are open."""
    wanted = set(hosts)
    for other in advance.stored().values():
        if other.start < end and start < other.end and (both := wanted & {part.host for part in other.grant.parts}):
            raise Conflict(f"advance reservation {other.id} has room on {min(both)} in that time", "hosts")
    if not (grant := advance.all_slots(advance.slots_by_host(), hosts)):
        raise Invalid("no queue has slots on these hosts", "hosts")
    return grant


def _outlasting(mirror: Mirror, hosts: set[str], start: float, now: float) -> list[int]:
    """The jobs on these hosts that may still run then."""
    end_of = mirror.scheduler.expected_end
    there = ((id, run) for id, run in mirror.live.items() if any(part.host in hosts for part in run[1].parts))
    runs = [id for id, run in there if (end_of(run, now) or math.inf) > start]
    return sorted({run.job_id for run in rows.runs_by_id(runs).values()})[:MOST_IN_THE_WAY]


def _window(wanted: AdvanceRequest, now: float) -> tuple[float, float]:
    end, duration = wanted.end, wanted.duration
    start = (
        wanted.start if wanted.start is not None else int(now) if end is None or duration is None else end - duration
    )
    if end is None:
        if duration is None:
            raise Invalid("an end time or a duration is needed", "end")
        end = start + duration
    if start < now - LATENESS:
        raise Invalid("start time is in the past", "start")
    if not max(start, now) < end <= LAST_TIME:
        raise Invalid("start time is later than end time" if end < start else "the end time is out of range", "end")
    if duration is not None and abs(end - start - duration) >= 1:
        raise Invalid("difference between end and start time does not correspond to duration", "duration")
    return start, end


def reservations() -> list[AdvanceReservation]:
    return list(advance.stored().values())


def may_delete(caller: Caller) -> Callable[[AdvanceReservation], bool]:
    manager = is_manager(caller)
    return lambda reservation: manager or reservation.owner == caller.name


def delete(caller: Caller, ids: Collection[int]) -> None:
    """Their jobs are deleted too."""
    stored, allowed = advance.stored(), may_delete(caller)
    for id in ids:
        if id not in stored:
            raise NotFound(f'denied: advance_reservation "{id}" does not exist')
        if not allowed(stored[id]):
            raise Denied(f'denied: "{caller.name}" must be the owner of advance_reservation {id}, or a manager')
    advance.remove(ids, caller, "its advance reservation was deleted")


def admit(demand: Demand, id: int) -> None:
    """Refuse a job that could never run in the reservation that it names."""
    check_terms(demand, id)
    with up_to_date() as mirror:
        explanation = mirror.scheduler.explain(demand, time.time())
    if explanation.standing == "never":
        raise Invalid(f"error: no suitable queues. {explanation.summary}", "advance_reservation")


def check_terms(demand: Demand, id: int) -> None:
    field = "advance_reservation"
    if not (reservation := advance.stored().get(id)):
        raise Invalid(f"the advance reservation id {id} is invalid", field)
    if not _may_use(reservation, demand):
        raise Denied(f'user "{demand.owner}" has no access to the advance reservation id {id}', field)
    hard = dict(demand.hard)
    if any(float(hard.get(name, 0)) > reservation.end - reservation.start for name in ("h_rt", "s_rt")):
        raise Invalid(f"the job duration is longer than duration of the advance reservation id {id}", field)


def _may_use(reservation: AdvanceReservation, demand: Demand) -> bool:
    def means(entry: str) -> bool:
        in_list = entry.startswith("@") and is_listed(current().cluster, [entry[1:]], demand.owner, demand.groups)
        return in_list or entry == demand.owner

    listed = [entry for entry in reservation.users if not entry.startswith("!")] or [reservation.owner]
    return any(map(means, listed)) and not any(means(entry[1:]) for entry in reservation.users if entry[0] == "!")
