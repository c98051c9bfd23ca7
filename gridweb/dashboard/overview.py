"""The first page: one's own jobs, and how busy the cluster is."""

from typing import get_args

import msgspec
from django.http import HttpResponse, QueryDict
from django.views.decorators.http import require_POST
from msgspec.structs import asdict

from gridweb import wake
from gridweb.accounts.caller import Caller
from gridweb.dashboard.charts import Series, chart
from gridweb.dashboard.live import live_page
from gridweb.dashboard.queries import asked
from gridweb.dashboard.responses import Context, Visit, redirect
from gridweb.jobs.progress import JobState
from gridweb.services import alerts, jobs, overview, usage
from gridweb.services.jobs import JobFilter
from gridweb.services.overview import Glance
from gridweb.services.permissions import is_operator
from gridweb.usage.cluster import Period

LISTED, NEEDING = 8, 5


class OverviewQuery(msgspec.Struct, forbid_unknown_fields=True):
    period: Period = "hour"


@live_page("overview/page.html", "overview/live.html", wake.JOBS, every=5)
def overview_page(caller: Caller, query: QueryDict) -> Context:
    def newest(*states: JobState) -> list[Glance]:
        return overview.glances(jobs.find_jobs(JobFilter(caller.name, list(states), limit=LISTED)).jobs)

    period, attention = asked(query, OverviewQuery).period, overview.needing_attention(caller)
    open_alerts = alerts.list_alerts(caller) if is_operator(caller) else []
    points = usage.cluster_use(period)
    times = [point.at for point in points]
    used = Series("In use", "busy", [point.used for point in points])
    slots = Series("All slots", "off", [point.slots for point in points], is_limit=True)
    return {
        "alerts": open_alerts[:NEEDING],
        "more_alerts": len(open_alerts[NEEDING:]),
        "counts": asdict(overview.own_counts(caller)),
        "most_counted": overview.MOST_COUNTED,
        "attention": attention[:NEEDING],
        "more_attention": len(attention[NEEDING:]),
        "active": (newest("running") + newest("waiting", "held", "error"))[:LISTED],
        "finished": newest("succeeded", "failed", "deleted"),
        "period": period,
        "periods": get_args(Period),
        "latest": points[-1] if points else None,
        "slots_chart": chart(times, used, slots),
        "waiting_chart": chart(times, Series("Waiting", "wait", [point.waiting for point in points])),
    }


@require_POST
def dismiss(request: Visit, alert_id: int | None = None) -> HttpResponse:
    alerts.dismiss_alerts(request.caller, alert_id)
    return redirect(request, "/", "Dismissed. An alert comes back only if its cause goes and returns.")
