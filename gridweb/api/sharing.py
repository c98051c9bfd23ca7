"""How the cluster is being shared: quotas, the share tree, reservations and a job's priority."""

from django.http import HttpResponse
from django.urls import path
from rest_framework.request import Request

from gridweb.api.base import Endpoint, query, reply
from gridweb.api.schema import documented
from gridweb.language.errors import Conflict
from gridweb.scheduler.types import ShareNode
from gridweb.services import jobs, sharing
from gridweb.services.quotas import QuotaFilter, QuotaInfo, quotas
from gridweb.services.timeline import Timeline, TimelineQuery, timeline


class Quotas(Endpoint):
    @documented("list_quota_use", list[QuotaInfo], query=QuotaFilter)
    def get(self, request: Request) -> HttpResponse:
        """How much of each resource quota is in use."""
        return reply(quotas(query(request, QuotaFilter)))


class Shares(Endpoint):
    @documented("list_shares", list[ShareNode])
    def get(self, request: Request) -> HttpResponse:
        """The share tree from its root down, each node with its target and what it has had."""
        return reply(sharing.share_tree())


class Usage(Endpoint):
    @documented("clear_share_usage", status=204)
    def delete(self, request: Request) -> HttpResponse:
        """Have the share tree forget what finished jobs have used. For managers."""
        sharing.clear_usage(self.caller)
        return HttpResponse(status=204)


class Reservations(Endpoint):
    @documented("list_reservations", list[sharing.ReservationInfo])
    def get(self, request: Request) -> HttpResponse:
        """The room that is kept for waiting jobs from those behind them."""
        return reply(sharing.reservations())


class HostTimelines(Endpoint):
    @documented("get_timeline", Timeline, query=TimelineQuery)
    def get(self, request: Request) -> HttpResponse:
        """For each host, its running jobs and both kinds of reservation, with their starts and ends."""
        return reply(timeline(query(request, TimelineQuery)))


class Priority(Endpoint):
    @documented("get_priority", sharing.JobPriority)
    def get(self, request: Request, job: int) -> HttpResponse:
        """A job's priority in its parts."""
        if not (priority := sharing.priority_of(jobs.existing_job(job))):
            raise Conflict(f"job {job} has no priority, since it neither runs nor waits for room")
        return reply(priority)


urlpatterns = [
    path("sharing/quotas", Quotas.as_view()),
    path("sharing/tree", Shares.as_view()),
    path("sharing/usage", Usage.as_view()),
    path("sharing/reservations", Reservations.as_view()),
    path("timeline", HostTimelines.as_view()),
    path("jobs/<int:job>/priority", Priority.as_view()),
]
