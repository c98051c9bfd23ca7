from types import SimpleNamespace

import pytest
from django.db import transaction

from gridweb import mailing
from gridweb.alerts import clear_alert, raise_alert, tasks
from gridweb.alerts.models import Alert
from gridweb.language.errors import Denied, NotFound
from gridweb.services.alerts import dismiss_alerts, list_alerts
from support.cluster import ALICE, ROOT
from support.settings import set_global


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


def test_many_alerts_make_one_mail_which_is_tried_again_if_it_fails(played, monkeypatch):
    sent, clock = [], SimpleNamespace(time=lambda: now)

    def send_mail(subject, text, sender, recipients):
        sent.append((subject, len(text.splitlines()), recipients))
        if len(sent) == 1:
            raise OSError("no mail server")

    monkeypatch.setattr(mailing, "send_mail", send_mail)
    monkeypatch.setattr(tasks, "time", clock)
    set_global(administrator_mail="a@example.org,b@example.org")
    with transaction.atomic():
        for host in range(500):
            raise_alert(f"host/{host}", f"host {host} is lost")
    start = Alert.objects.latest("id").raised_at
    for later, tries in (1, 0), (30, 1), (31, 1), (600, 2), (10**6, 2):
        now = start + later
        tasks.mail_alerts()
        assert len(sent) == tries
    assert sent[1] == ("Gridweb: 500 alerts", 500, ("a@example.org", "b@example.org"))
