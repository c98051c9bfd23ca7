"""What the dashboard draws: use over time, an array's tasks and a job's dependencies."""

import msgspec
from django.http import HttpResponse
from django.urls import path
from rest_framework.request import Request

from gridweb.api.base import Endpoint, Page, page, query, reply
from gridweb.api.jobs import Paging
from gridweb.api.schema import documented
from gridweb.services import jobs, overview, structure, usage
from gridweb.services.descriptions import JobSummary, summarise
from gridweb.services.jobs import TaskId
from gridweb.services.usage import Grouping, UseFilter, UseTotal
from gridweb.usage.cluster import ClusterPoint, Period
from gridweb.usage.runs import RunPoint


class PeriodQuery(msgspec.Struct, forbid_unknown_fields=True):
    period: Period = "hour"


class UseQuery(UseFilter):
    by: Grouping = "owner"


class TaskQuery(msgspec.Struct, forbid_unknown_fields=True):
    task: TaskId | None = None


class OwnOverview(msgspec.Struct):
    counts: overview.Counts
    needing_attention: list[JobSummary]


class Overview(Endpoint):
    @documented("get_overview", OwnOverview)
    def get(self, request: Request) -> HttpResponse:
        """How many jobs you have in each state, and those that are stuck or have failed lately."""
        needing = [summarise(glance.job) for glance in overview.needing_attention(self.caller)]
        return reply(OwnOverview(overview.own_counts(self.caller), needing))


class ClusterUse(Endpoint):
    @documented("chart_cluster_use", list[ClusterPoint], query=PeriodQuery)
    def get(self, request: Request) -> HttpResponse:
        """The cluster's slots, those in use and its waiting jobs, over time."""
        return reply(usage.cluster_use(query(request, PeriodQuery).period))


class DailyUse(Endpoint):
    @documented("sum_daily_use", list[UseTotal], query=UseQuery)
    def get(self, request: Request) -> HttpResponse:
        """Totals over whole days. They are kept summed, so this is quick however long the history is."""
        wanted = query(request, UseQuery)
        return reply(usage.use_by(wanted.by, wanted))


class RunUse(Endpoint):
    @documented("chart_job_use", list[RunPoint], query=TaskQuery)
    def get(self, request: Request, job: int) -> HttpResponse:
        """CPU and memory over the last attempt at a task. They are kept for 30 days."""
        return reply(usage.run_use(job, query(request, TaskQuery).task))


class Tasks(Endpoint):
    @documented("list_tasks", Page[structure.TaskState], query=Paging)
    def get(self, request: Request, job: int) -> HttpResponse:
        """The state of each task, in order."""
        wanted = query(request, Paging)
        found = structure.task_states(jobs.existing_job(job), wanted.cursor + 1, wanted.limit)
        return page(found, found[-1].task if found else None, wanted.limit)


class Dependencies(Endpoint):
    @documented("get_dependencies", structure.Graph)
    def get(self, request: Request, job: int) -> HttpResponse:
        """The jobs up to two steps before and after this one."""
        return reply(structure.dependency_graph(job))


urlpatterns = [
    path("overview", Overview.as_view()),
    path("usage/cluster", ClusterUse.as_view()),
    path("usage/daily", DailyUse.as_view()),
    path("jobs/<int:job>/usage", RunUse.as_view()),
    path("jobs/<int:job>/tasks", Tasks.as_view()),
    path("jobs/<int:job>/dependencies", Dependencies.as_view()),
]
