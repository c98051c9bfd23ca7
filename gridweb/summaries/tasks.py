"""What Celery beat starts."""

from celery import shared_task

from gridweb.summaries.blocks import BLOCKS
from gridweb.summaries.days import DAYS
from gridweb.summaries.sources import SUMMARIES

TALLIES = SUMMARIES, DAYS, BLOCKS


@shared_task
def add_up() -> None:
    for tally in TALLIES:
        tally.add_up()
