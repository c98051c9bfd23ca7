"""Accounting: totals by user, project, queue or day, the runs behind them, and both as CSV."""

import csv
import io
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime
from typing import get_args

from django.http import QueryDict, StreamingHttpResponse
from django.views.decorators.http import require_GET
from msgspec.structs import astuple, replace

from gridweb.accounts.caller import Caller
from gridweb.cluster.current import current
from gridweb.dashboard.live import live_page
from gridweb.dashboard.queries import asked, changed
from gridweb.dashboard.responses import Context, Visit
from gridweb.services import usage
from gridweb.services.jobs import Id
from gridweb.services.usage import Grouping, PastRun, UseFilter, UseTotal

DEFAULT_DAYS, SHOWN_TOTALS, SHOWN_RUNS, EXPORTED_AT_ONCE = 30, 31, 50, 1000
RUN_COLUMNS = "job task attempt name owner project queue host slots started ended fate exit_status cpu max_rss reason"
FORMULA_SIGNS = "=", "+", "-", "@", "\t", "\r"


class HistoryQuery(UseFilter):
    by: Grouping = "owner"
    cursor: Id | None = None
    thorough: bool = False


def _wanted(query: QueryDict) -> HistoryQuery:
    """The last 30 days, unless the query speaks of a first day; a blank one means all time."""
    wanted = asked(query, HistoryQuery)
    first_day = (wanted.last_day or datetime.now(UTC).date()).toordinal() - DEFAULT_DAYS + 1
    return wanted if "first_day" in query else replace(wanted, first_day=date.fromordinal(max(first_day, 1)))


@live_page("history/page.html", "history/live.html", every=10)
def history_page(caller: Caller, query: QueryDict) -> Context:
    wanted = _wanted(query)
    totals = usage.use_by(wanted.by, wanted)
    shown = totals[-SHOWN_TOTALS:] if wanted.by == "day" else totals[:SHOWN_TOTALS]
    ended_after = 0 if wanted.thorough else usage.quick_search_start(wanted)
    runs = usage.past_runs(wanted, wanted.cursor, SHOWN_RUNS + 1, ended_after)
    return {
        "wanted": wanted,
        "groupings": [(grouping, changed(query, by=grouping)) for grouping in get_args(Grouping)],
        "totals": [(use, _narrowed(query, wanted.by, use.of)) for use in shown],
        "hidden_totals": len(totals) - len(shown),
        "sum": UseTotal("", *map(sum, zip(*(astuple(use)[1:] for use in totals), strict=True))) if totals else None,
        "runs": runs[:SHOWN_RUNS],
        "ended_after": ended_after,
        "next": changed(query, cursor=runs[-2].run.id) if len(runs) > SHOWN_RUNS else None,
        "first": changed(query) if wanted.cursor else None,
        "thorough": changed(query, thorough=1),
        "query": changed(query),
        "projects": sorted(current().projects),
        "queues": sorted(current().queues),
    }


def _narrowed(query: QueryDict, by: Grouping, name: str) -> str:
    return changed(query, first_day=name, last_day=name, by=None) if by == "day" else changed(query, **{by: name})


@require_GET
def totals_csv(request: Visit) -> StreamingHttpResponse:
    wanted = _wanted(request.GET)
    totals = map(astuple, usage.use_by(wanted.by, wanted))
    return _download(f"use-by-{wanted.by}", [[(wanted.by, *UseTotal.__struct_fields__[1:])], totals])


@require_GET
def runs_csv(request: Visit) -> StreamingHttpResponse:
    wanted = _wanted(request.GET)

    def batches() -> Iterator[Iterable[Iterable[object]]]:
        yield [RUN_COLUMNS.split()]
        cursor = None
        while runs := usage.past_runs(wanted, cursor, EXPORTED_AT_ONCE):
            yield map(_run_cells, runs)
            cursor = runs[-1].run.id

    return _download("runs", batches())


def _run_cells(past: PastRun) -> Iterable[object]:
    run, outcome, used = past.run, past.run.outcome, past.run.usage
    assert outcome
    times = (
        at and datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds") for at in (run.started_at, run.ended_at)
    )
    which = run.job_id, run.task if past.is_array else None, run.attempt, past.name, past.owner, past.project
    figures = outcome.shell_status, used.get("cpu", 0), int(used.get("ru_maxrss", 0) * 1024)
    return *which, run.queue, run.host, run.grant.slots, *times, outcome.fate, *figures, outcome.reason


def _download(name: str, batches: Iterable[Iterable[Iterable[object]]]) -> StreamingHttpResponse:
    def encoded(rows: Iterable[Iterable[object]]) -> bytes:
        text = io.StringIO()
        csv.writer(text).writerows(map(_cell, row) for row in rows)
        return text.getvalue().encode(errors="replace")

    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return StreamingHttpResponse(map(encoded, batches), "text/csv; charset=utf-8", headers=headers)


def _cell(value: object) -> object:
    """A spreadsheet would run a job's name that looks like a formula."""
    if isinstance(value, str) and value.startswith(FORMULA_SIGNS):
        return f"'{value}"
    return round(value, 3) if isinstance(value, float) else value
