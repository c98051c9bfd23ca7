"""What waits and why, and what the latest cycles decided."""

from collections import Counter
from itertools import islice
from typing import Annotated, NamedTuple

import msgspec
from django.http import HttpResponse, QueryDict
from django.views.decorators.http import require_GET
from msgspec import Meta

from gridweb import wake
from gridweb.accounts.caller import Caller
from gridweb.dashboard.live import live_page
from gridweb.dashboard.paging import paged
from gridweb.dashboard.queries import asked
from gridweb.dashboard.responses import Context, Visit, page
from gridweb.dispatch.monitor import KEPT_CYCLES, CycleRecord
from gridweb.language.errors import NotFound
from gridweb.services import backlog, scheduling
from gridweb.services.overview import MOST_COUNTED, MOST_EXPLAINED
from gridweb.services.permissions import is_operator

SHOWN_CYCLES, SHOWN_DECISIONS = 10, 6
PHASE_TONES = "off", "wait", "busy", "good", "warn"
STANDINGS = {
    "runnable": ("Starting", "good"),
    "busy": ("Busy", "wait"),
    "limited": ("Limited", "warn"),
    "unavailable": ("Unavailable", "warn"),
    "never": ("Can never run", "bad"),
}


class Phase(NamedTuple):
    name: str
    milliseconds: float
    tone: str


class Cycle(NamedTuple):
    record: CycleRecord
    key: int
    milliseconds: float
    phases: list[Phase]

    @classmethod
    def of(cls, record: CycleRecord) -> "Cycle":
        return cls(record, round(record.at * 1e6), sum(record.milliseconds.values()), _phases(record.milliseconds))


class BacklogQuery(msgspec.Struct):
    page: Annotated[int, Meta(ge=1)] = 1


def _phases(milliseconds: dict[str, float]) -> list[Phase]:
    return [Phase(*phase, PHASE_TONES[index % len(PHASE_TONES)]) for index, phase in enumerate(milliseconds.items())]


@live_page("admin/scheduler.html", "admin/scheduler_live.html", wake.JOBS, wake.CLUSTER, every=5)
def scheduler_page(caller: Caller, query: QueryDict) -> Context:
    waiting = backlog.waiting_categories((asked(query, BacklogQuery).page - 1) * MOST_EXPLAINED)
    context = {
        "waiting": [(category, STANDINGS[category.standing]) for category in waiting.categories],
        "pager": paged(range(waiting.total), query, MOST_EXPLAINED)[1],
        "most_counted": MOST_COUNTED,
    }
    return context | _cycles(scheduling.recent_cycles(caller)) if is_operator(caller) else context


def _cycles(records: list[CycleRecord]) -> dict[str, object]:
    spent: Counter[str] = Counter()
    for record in records:
        spent.update(record.milliseconds)
    decisions = (decision for record in records for decision in record.decisions)
    return {
        "sees_cycles": True,
        "cycle_count": len(records),
        "cycles": [Cycle.of(record) for record in records[:SHOWN_CYCLES]],
        "slowest": max(map(Cycle.of, records), key=lambda cycle: cycle.milliseconds, default=None),
        "mean_phases": _phases({phase: total / len(records) for phase, total in spent.items()}),
        "mean": sum(spent.values()) / max(len(records), 1),
        "decisions": list(islice(decisions, SHOWN_DECISIONS)),
    }


@require_GET
def cycle_page(request: Visit, microseconds: int) -> HttpResponse:
    for cycle in map(Cycle.of, scheduling.recent_cycles(request.caller)):
        if cycle.key == microseconds:
            return page(request, "admin/cycle.html", {"cycle": cycle})
    raise NotFound(f"that cycle is no longer among the last {KEPT_CYCLES}, which are kept")
