"""What Celery beat starts."""

import time

from celery import shared_task

from gridweb.usage import cluster, runs


@shared_task
def record_usage() -> None:
    now = time.time()
    cluster.record(now)
    runs.record(now)
