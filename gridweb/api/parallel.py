"""The tasks of parallel jobs."""

from django.http import HttpResponse
from django.urls import path
from rest_framework.request import Request

from gridweb.api.base import Endpoint, Page, page, query
from gridweb.api.jobs import Paging
from gridweb.api.schema import documented
from gridweb.services import pe_tasks
from gridweb.services.jobs import existing_job
from gridweb.services.pe_tasks import TaskInfo


class Tasks(Endpoint):
    @documented("list_parallel_tasks", Page[TaskInfo], query=Paging)
    def get(self, request: Request, job: int) -> HttpResponse:
        """The tasks that `qrsh -inherit` has started in a job."""
        wanted = query(request, Paging)
        tasks = pe_tasks.tasks_of(existing_job(job).id, wanted.cursor, wanted.limit)
        return page(tasks, tasks[-1].id if tasks else None, wanted.limit)


urlpatterns = [path("jobs/<int:job>/parallel-tasks", Tasks.as_view())]
