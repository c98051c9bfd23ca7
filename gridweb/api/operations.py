"""For monitors, and for `gridweb doctor`."""

import msgspec
from django.http import HttpResponse
from django.urls import path
from rest_framework.request import Request

from gridweb.api.base import Endpoint, OpenEndpoint, query, reply
from gridweb.api.schema import documented
from gridweb.checkup import Fault
from gridweb.services import doctor, health


class HealthQuery(msgspec.Struct, forbid_unknown_fields=True):
    scheduler: bool = True


class Health(OpenEndpoint):
    schema = None

    def get(self, request: Request) -> HttpResponse:
        found = health.check(query(request, HealthQuery).scheduler)
        return reply(found, 503 if found.failing else 200)


class Metrics(Endpoint):
    schema = None

    def get(self, request: Request) -> HttpResponse:
        # A megabyte, which a site without Prometheus is spared.
        from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

        from gridweb.services import metrics

        return HttpResponse(metrics.exposition(), CONTENT_TYPE_PLAIN_0_0_4)


class Diagnosis(Endpoint):
    @documented("diagnose", list[Fault])
    def get(self, request: Request) -> HttpResponse:
        """Operators only: what is wrong with the cluster, and how to mend it."""
        return reply(doctor.diagnose(self.caller))


urlpatterns = [path("diagnosis", Diagnosis.as_view())]
# At the root, where monitors look by default. Like the API, they are served without the pages' middleware.
MONITORS = {"healthz": Health.as_view(), "metrics": Metrics.as_view()}
