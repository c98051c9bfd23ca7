"""The first page: one's own jobs, and how busy the cluster is."""

from typing import get_args

import msgspec
from django.http import QueryDict
from msgspec.structs import asdict

from gridweb import wake
from gridweb.accounts.caller import Caller
from gridweb.dashboard.charts import Series, chart
from gridweb.dashboard.live import live_page
from gridweb.dashboard.queries import asked
from gridweb.dashboard.responses import Context
from gridweb.jobs.progress import JobState
from gridweb.services import jobs, overview, usage
from gridweb.services.jobs import JobFilter
from gridweb.services.overview import Glance
from gridweb.usage.cluster import Period

LISTED, NEEDING = 8, 5


class OverviewQuery(msgspec.Struct, forbid_unknown_fields=True):
    period: Period = "hour"


@live_page("overview/page.html", "overview/live.html", wake.JOBS, every=5)
def overview_page(caller: Caller, query: QueryDict) -> Context:
    def newest(*states: JobState) -> list[Glance]:
        return overview.glances(jobs.find_jobs(JobFilter(caller.name, list(states), limit=LISTED)))

    period, attention = asked(query, OverviewQuery).period, overview.needing_attention(caller)
    points = usage.cluster_use(period)
    times = [point.at for point in points]
    used = Series("In use", "busy", [point.used for point in points])
    slots = Series("All slots", "off", [point.slots for point in points], is_limit=True)
    return {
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
