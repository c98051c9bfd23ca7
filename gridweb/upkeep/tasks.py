"""What Celery beat starts."""

from celery import shared_task

from gridweb.services import health
from gridweb.upkeep import pruning

PRUNING_SECONDS = 0.3  # the other timers wait meanwhile


@shared_task
def keep_up() -> None:
    health.show_life()
    pruning.prune(PRUNING_SECONDS)
