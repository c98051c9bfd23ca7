"""The open alerts, for operators."""

import msgspec
from django.db import transaction

from gridweb import wake
from gridweb.accounts.caller import Caller
from gridweb.alerts.models import Alert
from gridweb.language.errors import NotFound
from gridweb.services.permissions import require_operator


class AlertInfo(msgspec.Struct):
    id: int
    key: str
    message: str
    raised_at: float


def list_alerts(caller: Caller) -> list[AlertInfo]:
    """The newest first."""
    require_operator(caller)
    found = Alert.objects.filter(dismissed=False).order_by("-id").values_list(*AlertInfo.__struct_fields__)
    return [AlertInfo(*row) for row in found]


def dismiss_alerts(caller: Caller, alert_id: int | None = None) -> None:
    """One, or all. An alert comes back only if its cause goes and returns."""
    require_operator(caller)
    with transaction.atomic():
        chosen = Alert.objects.all() if alert_id is None else Alert.objects.filter(id=alert_id)
        if not chosen.update(dismissed=True) and alert_id is not None:
            raise NotFound(f"there is no alert {alert_id}")
        wake.on_commit(wake.CLUSTER)
