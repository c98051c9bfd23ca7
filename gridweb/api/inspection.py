"""A look inside a running job."""

from django.http import HttpResponse
from django.urls import path
from rest_framework.request import Request

from gridweb.api.base import Endpoint, query, reply
from gridweb.api.insight import TaskQuery
from gridweb.api.schema import documented
from gridweb.diagnosis.report import Inspection
from gridweb.services import inspection


class JobInspection(Endpoint):
    @documented("inspect_job", Inspection, query=TaskQuery)
    def get(self, request: Request, job: int) -> HttpResponse:
        """A running job's processes, their stacks, and its MPI ranks' message queues. It takes a second or more."""
        return reply(inspection.inspect(self.caller, job, query(request, TaskQuery).task))


urlpatterns = [path("jobs/<int:job>/inspection", JobInspection.as_view())]
