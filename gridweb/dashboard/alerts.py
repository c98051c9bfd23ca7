"""The open alerts, which operators see on the overview."""

from django.http import HttpResponse
from django.views.decorators.http import require_POST

from gridweb.accounts.caller import Caller
from gridweb.dashboard.responses import Context, Visit, toast
from gridweb.services import alerts
from gridweb.services.permissions import is_operator

LISTED = 10


def open_alerts(caller: Caller) -> Context:
    """For overview/alerts.html."""
    found = alerts.list_alerts(caller) if is_operator(caller) else []
    return {"alerts": found[:LISTED], "more_alerts": len(found[LISTED:])}


@require_POST
def dismiss(request: Visit, alert_id: int | None = None) -> HttpResponse:
    alerts.dismiss_alerts(request.caller, alert_id)
    return toast("Dismissed.")
