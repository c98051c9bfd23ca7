"""The stored advance reservations. One that ends, or is deleted, takes its jobs with it."""

import time
from collections.abc import Collection
from typing import Annotated

import msgspec
from msgspec import Meta

from gridweb import wake
from gridweb.cluster.current import current
from gridweb.database import sql
from gridweb.database.dialect import json_integer
from gridweb.jobs import control, rows, transitions
from gridweb.jobs.changes import changing
from gridweb.language.spec import Parallel
from gridweb.scheduler.types import Grant, Part, Window

IDS, CHANGES = "advance_reservation", "advance_reservations"  # counters
NAMED_JOBS = 10
JUST_BEGUN = 2  # seconds; should no step fall within them, the periodic cycle starts its jobs
ITS_JOBS = f"""
    {rows.UNFINISHED} AND (
        SELECT {json_integer("demand", "advance_reservation")} FROM jobs_category WHERE id = category_id) = %s
"""


class AdvanceReservation(msgspec.Struct):
    id: int
    name: str
    owner: str
    group: str
    account: str
    users: Annotated[list[str], Meta(description="Who may use it; if empty, its owner.")]
    submitted_at: float
    start: float
    end: float
    resources: dict[str, str]
    parallel: Parallel | None
    grant: Annotated[Grant, Meta(description="Its parts (queue, host, slots), its consumables and its PE.")]
    hosts: Annotated[list[str], Meta(description="Of a maintenance window, which has all their slots.")] = []
    in_the_way: Annotated[list[int], Meta(description="Of a maintenance window: jobs that may still run in it.")] = []

    @property
    def warning(self) -> str:
        jobs = ", ".join(map(str, self.in_the_way[:NAMED_JOBS])) + " and more" * (len(self.in_the_way) > NAMED_JOBS)
        return jobs and f"These jobs may still run when it begins, and are not ended: {jobs}."


def stored() -> dict[int, AdvanceReservation]:
    found = sql.select("SELECT id, details FROM dispatch_advancereservation ORDER BY id")
    reservations = {id: msgspec.json.decode(details, type=AdvanceReservation) for id, details in found}
    if maintenance := [each for each in reservations.values() if each.hosts]:
        slots = slots_by_host()
        for each in maintenance:  # queues may have been added or resized since it was granted
            each.grant = all_slots(slots, each.hosts) or each.grant
    return reservations


def slots_by_host() -> dict[str, list[Part]]:
    slots: dict[str, list[Part]] = {}
    for instance in current().cluster.instances:
        if instance.slots:
            slots.setdefault(instance.host, []).append(Part(instance.queue, instance.host, instance.slots))
    return slots


def all_slots(slots: dict[str, list[Part]], hosts: list[str]) -> Grant | None:
    parts = tuple(part for host in hosts for part in slots.get(host, ()))
    return Grant(parts) if parts else None


def windows() -> list[Window]:
    return [Window(each.id, each.grant, each.start, each.end) for each in stored().values()]


def add(reservation: AdvanceReservation) -> None:
    row = reservation.id, reservation.start, reservation.end, msgspec.json.encode(reservation).decode()
    sql.insert("dispatch_advancereservation", ("id", "starts_at", "ends_at", "details"), [row])
    sql.insert("dispatch_advancesubmission", ("id", "submitted_at"), [(reservation.id, reservation.submitted_at)])
    _changed()


def submitted_at(id: int) -> float | None:
    """Also of one that has ended."""
    found = sql.select("SELECT submitted_at FROM dispatch_advancesubmission WHERE id = %s", [id])
    return found[0][0] if found else None


def remove(ids: Collection[int], actor: object, reason: str) -> None:
    with changing(actor) as ledger:
        sql.delete("dispatch_advancereservation", "id", ids)
        jobs = ledger.adopt(job for id in ids for job in rows.jobs_where(ITS_JOBS, id))
        live = rows.live_runs([job.id for job in jobs])
        for job in jobs:
            if job.progress.waiting:
                transitions.withdraw(ledger, job, job.progress.waiting, reason)
            for run in live.get(job.id, ()):
                control.kill(ledger, run, "delete")
        _changed()


def step() -> None:
    """Remove those that have ended, and ask for a cycle when one has just begun."""
    now = time.time()
    times = sql.select("SELECT id, starts_at, ends_at FROM dispatch_advancereservation WHERE starts_at <= %s", [now])
    if over := [id for id, _, end in times if end <= now]:
        remove(over, "", "its advance reservation has ended")
    if any(now - start < JUST_BEGUN for _, start, _ in times):
        wake.now(wake.CYCLE, wake.CLUSTER)


def _changed() -> None:
    sql.advance(CHANGES)
    wake.on_commit(wake.CYCLE, wake.CLUSTER)
