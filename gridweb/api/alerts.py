"""Trouble that an admin should hear of."""

from django.http import HttpResponse
from django.urls import path
from rest_framework.request import Request

from gridweb.api.base import Endpoint, reply
from gridweb.api.schema import documented
from gridweb.services import alerts


class Alerts(Endpoint):
    @documented("list_alerts", list[alerts.AlertInfo])
    def get(self, request: Request) -> HttpResponse:
        """The open alerts, such as a lost host or an export that cannot be written. For operators."""
        return reply(alerts.list_alerts(self.caller))

    @documented("dismiss_alerts", status=204)
    def delete(self, request: Request) -> HttpResponse:
        """Dismiss all open alerts."""
        alerts.dismiss_alerts(self.caller)
        return HttpResponse(status=204)


class Alert(Endpoint):
    @documented("dismiss_alert", status=204)
    def delete(self, request: Request, alert_id: int) -> HttpResponse:
        """Dismiss an alert. It comes back only if its cause goes and returns."""
        alerts.dismiss_alerts(self.caller, alert_id)
        return HttpResponse(status=204)


urlpatterns = [path("alerts", Alerts.as_view()), path("alerts/<int:alert_id>", Alert.as_view())]
