"""The cluster's present state, and its accounting."""

from typing import Annotated

import msgspec
from django.http import HttpResponse
from django.urls import path
from msgspec import Meta
from rest_framework.request import Request

from gridweb.api.base import Endpoint, Page, body, query, reply
from gridweb.api.schema import documented
from gridweb.dispatch.monitor import CycleRecord
from gridweb.services import accounting, agents, backlog, occupancy, queues, scheduling
from gridweb.services.accounting import Dimension, RecordFilter, RecordInfo, Total
from gridweb.services.jobs import Id, PageSize
from gridweb.services.overview import MOST_EXPLAINED


class QueueChange(msgspec.Struct, forbid_unknown_fields=True):
    action: queues.QueueAction
    queues: Annotated[list[str], Meta(min_length=1, description="Patterns such as `all.q`, `*@node1`, `*@@rack1`.")]
    reason: Annotated[str, Meta(description="Needed to drain.")] = ""


class QueuesChanged(msgspec.Struct):
    changed: list[str]
    unchanged: list[str]


class JobsQuery(msgspec.Struct, forbid_unknown_fields=True):
    limit: Annotated[PageSize, Meta(description="How many running jobs are named; all are counted.")] = 100


class BacklogQuery(msgspec.Struct, forbid_unknown_fields=True):
    offset: Id = 0
    limit: Annotated[int, Meta(ge=1, le=MOST_EXPLAINED)] = MOST_EXPLAINED


class Joiner(msgspec.Struct, forbid_unknown_fields=True):
    host: Annotated[
        str | None, Meta(description="The only host that may use it. An admin host needs such a token.")
    ] = None
    days: Annotated[int, Meta(ge=1, le=agents.MOST_JOIN_DAYS, description="Until it expires.")] = 1


class RecordQuery(RecordFilter):
    cursor: Id = 0
    limit: PageSize = 1000
    thorough: Annotated[bool, Meta(description="Fill the page, however many records that has to read.")] = False


class TotalQuery(RecordFilter):
    by: list[Dimension] = []


class Queues(Endpoint):
    @documented("list_queue_instances", list[queues.QueueInfo])
    def get(self, request: Request) -> HttpResponse:
        """Each queue instance, with its used slots and its state."""
        return reply(queues.queue_instances())


class QueueActions(Endpoint):
    @documented("act_on_queues", QueuesChanged, QueueChange)
    def post(self, request: Request) -> HttpResponse:
        """Drain, disable, enable, suspend or resume queue instances, or clear their error state."""
        wanted = body(request, QueueChange)
        changes = queues.change_state(self.caller, wanted.queues, wanted.action, wanted.reason)
        return reply(
            QueuesChanged(*([name for name, changed in changes if changed is which] for which in (True, False)))
        )


class Drains(Endpoint):
    @documented("list_drains", list[occupancy.Drain], query=JobsQuery)
    def get(self, request: Request) -> HttpResponse:
        """The disabled queue instances by who disabled them and why, with the jobs that remain. Newest first."""
        return reply(occupancy.drains(queues.queue_instances(), query(request, JobsQuery).limit))


class Hosts(Endpoint):
    @documented("list_host_states", list[queues.HostInfo])
    def get(self, request: Request) -> HttpResponse:
        """Each execution host, with its last load report."""
        return reply(queues.execution_hosts())


class Host(Endpoint):
    @documented("get_host", occupancy.HostDetail, query=JobsQuery)
    def get(self, request: Request, name: str) -> HttpResponse:
        """Its load, its queue instances, what its consumables have left, and what runs there."""
        return reply(occupancy.host_detail(name, query(request, JobsQuery).limit))


class JoinTokens(Endpoint):
    @documented("create_join_token", agents.JoinOffer, Joiner, status=201)
    def post(self, request: Request) -> HttpResponse:
        """Managers only: a token with which any number of hosts can join until it expires."""
        wanted = body(request, Joiner)
        return reply(agents.create_join_token(self.caller, wanted.host, wanted.days), 201)


class Cycles(Endpoint):
    @documented("list_cycles", list[CycleRecord])
    def get(self, request: Request) -> HttpResponse:
        """Operators only: the latest scheduling cycles, with their decisions and the time of each phase."""
        return reply(scheduling.recent_cycles(self.caller))


class Backlog(Endpoint):
    @documented("get_backlog", backlog.Backlog, query=BacklogQuery)
    def get(self, request: Request) -> HttpResponse:
        """What waits for room and why, by category of jobs with equal requests. The oldest come first."""
        wanted = query(request, BacklogQuery)
        return reply(backlog.waiting_categories(wanted.offset, wanted.limit))


class Records(Endpoint):
    @documented("list_accounting_records", Page[RecordInfo], query=RecordQuery)
    def get(self, request: Request) -> HttpResponse:
        """One record for each finished run."""
        wanted = query(request, RecordQuery)
        found, cursor = accounting.search(wanted, wanted.cursor, wanted.limit, wanted.thorough)
        return reply(Page([accounting.describe_record(record) for record in found], cursor))


class Totals(Endpoint):
    @documented("sum_usage", list[Total], query=TotalQuery)
    def get(self, request: Request) -> HttpResponse:
        """Usage summed over finished runs."""
        wanted = query(request, TotalQuery)
        return reply(accounting.totals(wanted, list(dict.fromkeys(wanted.by))))


urlpatterns = [
    path("queues", Queues.as_view()),
    path("queues/actions", QueueActions.as_view()),
    path("queues/drains", Drains.as_view()),
    path("hosts", Hosts.as_view()),
    path("hosts/join-tokens", JoinTokens.as_view()),
    path("hosts/<str:name>", Host.as_view()),
    path("scheduler/backlog", Backlog.as_view()),
    path("scheduler/cycles", Cycles.as_view()),
    path("accounting", Records.as_view()),
    path("accounting/totals", Totals.as_view()),
]
