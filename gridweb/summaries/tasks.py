"""What Celery beat starts."""

from celery import shared_task

from gridweb.summaries.days import DAYS
from gridweb.summaries.hours import HOURS
from gridweb.summaries.sources import SUMMARIES


@shared_task
def add_up() -> None:
    SUMMARIES.add_up()
    DAYS.add_up()
    HOURS.add_up()
