"""What quotas and reservations say to a waiting job."""

import math
from datetime import UTC, datetime
from typing import TypeVar

from gridweb.scheduler.lines import asks_no_less
from gridweb.scheduler.model import filter_text
from gridweb.scheduler.shapes import Cap
from gridweb.scheduler.state import State
from gridweb.scheduler.types import Demand, Reservation, Window
from gridweb.scheduler.wording import amount_needed, counted, show

MOST_NAMED = 3
Keeping = TypeVar("Keeping", Reservation, Window)


def cap_words(cap: Cap, demand: Demand, instances: list[int], slots: int, empty: bool) -> str:
    """It speaks of the place, among those of these instances, where the quota leaves the least."""
    need, domain, attribute = cap.need, cap.account.domain, cap.limit.attribute
    places = {cap.reach.listed[index] for index in instances} - {0} or {max(cap.reach.listed)}
    place = min(places, key=need.source.current.item)
    queue, host = list(domain.numbers)[place - 1]
    filters = filter_text(domain.rule.filters(cap.account.members | {"queues": queue, "hosts": host}))
    quota = f"the quota {domain.rule.name}" + f" ({filters})" * bool(filters)
    allowed = show(attribute, need.source.base.item(place)) if cap.limit.terms else cap.limit.text
    if need.per is None:
        asked = show(attribute, dict(demand.hard)[attribute.name])
        return f"it asks for {attribute.name}={asked}, and {quota} allows {allowed}"
    needs = f"it needs {amount_needed(attribute, need.amount, slots if need.per == 'slot' else 1)}"
    used = need.source.base.item(place) - need.source.current.item(place)
    in_use = "" if empty or not used else f", with {show(attribute, used)} in use"
    return f"{needs}, and {quota} allows {allowed}{in_use}"


def reservations_ahead(state: State, demand: Demand) -> list[Reservation]:
    """Those that the last pass had made when it found no room for this."""
    reservations, behind, bundles_behind = state.outlook
    in_bundles = (count for least, count in bundles_behind if asks_no_less(demand, least, state.cluster.complexes))
    return reservations[: behind.get(demand) or next(in_bundles, 0)]


def kept_for(state: State, ahead: list[Reservation], demand: Demand, now: float, hosts: set[str]) -> str | None:
    """Of a job that would fit: the reservations that kept it out in the last pass."""
    end = state.endings.end(demand, now)
    overlapping = [each for each in ahead if (each.start or now) < end]
    if not (overlapping := _on(hosts, overlapping)):
        return None
    named = _named("job", list(dict.fromkeys(each.job for each in overlapping)))
    start = min(each.start or now for each in overlapping)
    if start == now:
        return f"what is free is reserved for {named}, whose start could come at any time"
    return f"what is free is reserved for {named} {_too_long(start, end)}"


def kept_in_advance(state: State, demand: Demand, now: float, hosts: set[str]) -> str:
    end = state.endings.end(demand, now)
    overlapping = [each for each in state.advance.windows.values() if each.start < end and now < each.end]
    windows = sorted((each.start, each.id) for each in _on(hosts, overlapping))
    kept = f"what is free is kept for {_named('advance reservation', [id for _, id in windows])}"
    return kept if windows[0][0] <= now else f"{kept} {_too_long(windows[0][0], end)}"


def _on(hosts: set[str], keeping: list[Keeping]) -> list[Keeping]:
    """Those on the hosts where the job would fit. If there are none, they keep something that hosts share."""
    return [each for each in keeping if any(part.host in hosts for part in each.grant.parts)] or keeping


def _named(noun: str, ids: list[int]) -> str:
    named = ", ".join(f"{noun} {id}" for id in ids[:MOST_NAMED])
    return f"{named} and {counted(len(ids) - MOST_NAMED, 'other')}" if len(ids) > MOST_NAMED else named


def _too_long(start: float, end: float) -> str:
    length = "it gives no h_rt to show that it would end" if end == math.inf else "it might not end"
    return f"from {moment(start)}, and {length} by then"


def own_reservation(state: State, demand: Demand) -> str:
    for job, reserving, _, start in state.outlook.reservations:
        if reserving == demand:
            when = f"from {moment(start)} at the latest" if start else "for when jobs with no known run time have ended"
            return f". Room is reserved for job {job} {when}"
    return ""


def moment(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S} UTC"
