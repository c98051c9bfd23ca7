"""The timeline: a lane for each host, as high as its slots, and one for all the chosen hosts together."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Annotated, NamedTuple

import msgspec
from django.http import QueryDict
from django.utils.html import format_html_join
from msgspec import Meta

from gridweb import wake
from gridweb.accounts.caller import Caller
from gridweb.dashboard.live import live_page
from gridweb.dashboard.paging import paged
from gridweb.dashboard.queries import asked
from gridweb.dashboard.responses import Context
from gridweb.dashboard.templatetags.dashboard import duration
from gridweb.scheduler.wording import counted
from gridweb.services.advance import may_reserve
from gridweb.services.jobs import Text
from gridweb.services.timeline import (
    HOLDERS,
    HOURS,
    STEPS,
    HostTimeline,
    Hours,
    Span,
    Timeline,
    TimelineQuery,
    timeline,
)

SHOWN_HOSTS, LISTED_SPANS, TICKS = 25, 12, 4
COLUMNS = 200  # running jobs that end within the same one are drawn as one bar
LABELLED = 0.24  # the least part of a lane's height that holds a label
BAR = '<a href="{}" class="span {}" style="left:{}%;width:{}%;bottom:{}%;height:{}%" title="{}" tabindex="-1">{}</a>'


class Choice(msgspec.Struct, forbid_unknown_fields=True):
    hosts: Text = "*"
    reserved: bool = False
    hours: Hours | None = None
    page: Annotated[int, Meta(ge=1, le=10**6)] = 1


class Bar(NamedTuple):
    spans: list[Span]
    first: int  # columns
    last: int
    bottom: int  # slots
    slots: int


class Lane(NamedTuple):
    host: str
    slots: int
    used: int
    reserved: int  # how many reservations of both kinds
    bars: str
    listed: list[tuple[Span, str, str]]  # with a link and a name
    unlisted: int


@live_page("timeline/page.html", "timeline/live.html", wake.JOBS, wake.CLUSTER, every=15)
def timeline_page(caller: Caller, query: QueryDict) -> Context:
    choice = asked(query, Choice)
    offset = (choice.page - 1) * SHOWN_HOSTS
    found = timeline(TimelineQuery(choice.hosts, choice.reserved, choice.hours, offset, SHOWN_HOSTS))
    return {
        "may_reserve": may_reserve(caller),
        "matching": found.matching,
        "slots": found.slots,
        "used": found.totals["running"][0],
        "totals": list(_totals(found)),
        "ticks": [duration(found.hours * 3600 * tick / TICKS) for tick in range(1, TICKS + 1)],
        "choices": [(str(hours), duration(hours * 3600)) for hours in HOURS],
        "lanes": [_lane(host, found) for host in found.hosts],
        "pager": paged(range(found.matching), query, SHOWN_HOSTS)[1],
    }


def _totals(found: Timeline) -> Iterator[tuple[str, str]]:
    """For each kind, the outline of its area. Running jobs rise from the bottom, and reservations hang from the top."""
    most, hanging = max(found.slots, *found.totals["running"], 1), [0] * STEPS
    for kind in reversed(HOLDERS):
        if kind == "running":
            edges = [most - slots for slots in found.totals[kind]], [most] * STEPS
        else:
            edges = hanging, (hanging := [sum(pair) for pair in zip(hanging, found.totals[kind], strict=True)])
        upper, lower = (list(_outline(edge, most)) for edge in edges)
        yield kind, ",".join([*upper, *reversed(lower)])


def _outline(levels: list[int], most: int) -> Iterator[str]:
    step = 0
    for level, equal in groupby(levels):
        for each in step, (step := step + len(list(equal))):
            yield f"{100 * each / STEPS:.1f}% {100 * min(level / most, 1):.1f}%"


def _lane(host: HostTimeline, found: Timeline) -> Lane:
    def column(moment: float) -> int:
        return min(max(round((moment - found.now) / (found.hours * 3600) * COLUMNS), 0), COLUMNS)

    running = sorted((each for each in host.spans if each.kind == "running"), key=lambda each: each.end or math.inf)
    reserved = sorted((each for each in host.spans if each.kind != "running"), key=lambda each: each.start or 0)
    used = sum(each.slots for each in running)
    height, bars = max(host.slots, used, 1), list[Bar]()
    for each in reserved:
        if (first := column(each.start or 0)) < COLUMNS:
            last, slots = max(column(each.end), first + 1) if each.end else COLUMNS, min(each.slots, height)
            bars.append(Bar([each], first, last, _highest_gap(bars, first, slots, height), slots))
    together: defaultdict[tuple[int, int], list[Span]] = defaultdict(list)
    for each in reversed(running):
        apart = each.id if each.slots >= LABELLED * height else 0
        together[max(column(each.end), 1) if each.end else COLUMNS + 1, apart].append(each)
    bottom = 0
    for (last, _), spans in together.items():
        bars.append(Bar(spans, 0, min(last, COLUMNS), bottom, slots := sum(each.slots for each in spans)))
        bottom += slots
    drawn = format_html_join("", BAR, (_drawn(bar, host.name, height) for bar in bars))
    listed = [(each, _link(each), _name(each)) for each in (*reserved[: LISTED_SPANS // 2], *running)[:LISTED_SPANS]]
    return Lane(host.name, host.slots, used, len(reserved), drawn, listed, len(host.spans) - len(listed))


def _highest_gap(earlier: list[Bar], first: int, slots: int, height: int) -> int:
    """Where a reservation's bar has its bottom, among those that began before it."""
    top = height
    for bar in sorted((bar for bar in earlier if bar.last > first), key=lambda bar: -bar.bottom):
        if bar.bottom + bar.slots > top - slots:
            top = min(top, bar.bottom)
    return max(top - slots, 0)


def _drawn(bar: Bar, host: str, height: int) -> tuple[object, ...]:
    span, jobs = bar.spans[0], len({each.id for each in bar.spans})
    link, name = (_link(span), f"{_name(span)} of {span.owner}") if jobs == 1 else (f"/hosts/{host}", f"{jobs} jobs")
    across = (f"{100 * columns / COLUMNS:g}" for columns in (bar.first, bar.last - bar.first))
    upward = (f"{100 * slots / height:.1f}" for slots in (bar.bottom, bar.slots))
    kind = span.kind + " endless" * (span.kind == "running" and span.end is None)
    return (
        link,
        kind,
        *across,
        *upward,
        f"{name}: {counted(bar.slots, 'slot')}",
        name * (bar.slots >= LABELLED * height),
    )


def _link(span: Span) -> str:
    return f"/sharing#window-{span.id}" if span.kind == "advance" else f"/jobs/{span.id}"


def _name(span: Span) -> str:
    names = {"running": "Job", "reservation": "Reserved for job", "advance": "Advance reservation"}
    return f"{names[span.kind]} {span.id}"
