"""The tasks of parallel jobs, and qrsh's streams."""

from django.http import HttpResponse
from django.urls import path
from rest_framework.request import Request

from gridweb.accounts.caller import Caller
from gridweb.api.base import Endpoint, Page, body, page, query, reply
from gridweb.api.jobs import Paging
from gridweb.api.schema import documented
from gridweb.parking import park
from gridweb.services import pe_tasks, streams
from gridweb.services.jobs import existing_job
from gridweb.services.pe_tasks import TaskInfo
from gridweb_agent.wire import POLL_SECONDS


class Tasks(Endpoint):
    @documented("list_parallel_tasks", Page[TaskInfo], query=Paging)
    def get(self, request: Request, job: int) -> HttpResponse:
        """The tasks that `qrsh -inherit` has started in a job."""
        wanted = query(request, Paging)
        tasks = pe_tasks.tasks_of(existing_job(job).id, wanted.cursor, wanted.limit)
        return page(tasks, tasks[-1].id if tasks else None, wanted.limit)


class Stream(Endpoint):
    schema = None

    def post(self, request: Request) -> HttpResponse:
        return exchange(self.caller, request)


def exchange(caller: Caller, request: Request) -> HttpResponse:
    news, topics = streams.exchange(caller, body(request, streams.Exchange))
    if topics and (parked := park(request, POLL_SECONDS, *topics)):
        return parked
    return reply(news)


urlpatterns = [
    path("jobs/<int:job>/parallel-tasks", Tasks.as_view()),
    path("commands/gridweb/stream", Stream.as_view()),  # where the front end of qrsh asks
]
