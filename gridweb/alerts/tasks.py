"""Mails new alerts to `administrator_mail`, all in one mail."""

import time

from celery import shared_task
from django.db import transaction

from gridweb.alerts.models import Alert
from gridweb.cluster.current import current
from gridweb.database import sql
from gridweb.mailing import try_mail

# Hosts that fail together are noticed one by one, so the mail waits for a pause, though not for ever.
PAUSE_SECONDS, LONGEST_WAIT_SECONDS = 10, 120
MAX_SUBJECT = 120


@shared_task
def mail_alerts() -> None:
    now = time.time()
    alerts = list(Alert.objects.filter(mail_due_at__lte=now, dismissed=False).order_by("id"))
    if not alerts or (now - alerts[-1].raised_at < PAUSE_SECONDS and now - alerts[0].raised_at < LONGEST_WAIT_SECONDS):
        return
    messages, tries = [alert.message for alert in alerts], min(alert.mail_tries for alert in alerts)
    news = " ".join(messages[0].split())[:MAX_SUBJECT] if len(alerts) == 1 else f"{len(alerts)} alerts"
    again = try_mail(f"Gridweb: {news}", messages, current().settings.administrator_mail, tries)
    ids = [alert.id for alert in alerts]
    with transaction.atomic():
        for start in range(0, len(ids), sql.MAX_VALUES):
            mailed = Alert.objects.filter(id__in=ids[start : start + sql.MAX_VALUES])
            mailed.update(mail_due_at=again, mail_tries=tries + 1)
