import pytest
from django.db import transaction

from gridweb.alerts import clear_alert, raise_alert
from gridweb.language.errors import Denied, NotFound
from gridweb.services.alerts import dismiss_alerts, list_alerts
from support.cluster import ALICE, ROOT


def messages():
    return [alert.message for alert in list_alerts(ROOT)]


def test_an_alert_is_open_once_for_its_key_until_it_is_cleared(played):
    raise_alert("disk", "nearly full")
    with transaction.atomic():
        raise_alert("disk", "full: \udcff")
    assert messages() == ["full: \\udcff"]
    clear_alert("disk")
    clear_alert("disk")
    assert messages() == []


def test_a_dismissed_alert_comes_back_only_when_its_cause_does(played):
    raise_alert("disk", "full")
    dismiss_alerts(ROOT, list_alerts(ROOT)[0].id)
    raise_alert("disk", "still full")
    assert messages() == []
    clear_alert("disk")
    raise_alert("disk", "full again")
    assert messages() == ["full again"]
    with pytest.raises(NotFound):
        dismiss_alerts(ROOT, 10**30)


def test_alerts_are_for_operators(played):
    for service in list_alerts, dismiss_alerts:
        with pytest.raises(Denied):
            service(ALICE)
