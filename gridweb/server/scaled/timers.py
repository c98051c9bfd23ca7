"""Celery's timers among several servers.

Every beat sends one tick a second to all workers. The worker that holds the lease then runs the tasks that are due,
so more beats change nothing. When no tick comes, it goes by its own clock.
"""

import logging
import threading
import time

from kombu import Exchange
from kombu.common import Broadcast

from gridweb.celery import TICK, app, timers

EXCHANGE = "gridweb.ticks"
OVERDUE_SECONDS = 1.5


def broadcast_ticks(redis_url: str) -> None:
    """Call before Celery's worker and beat start."""
    fanout = Exchange(EXCHANGE, "fanout", durable=False)  # a sender that has not declared it takes it for direct
    app.conf.update(
        task_queues=[Broadcast(EXCHANGE, exchange=fanout)],
        broker_connection_max_retries=None,
        worker_cancel_long_running_tasks_on_connection_loss=True,
    )
    app.conf.beat_schedule[TICK]["options"] = {"queue": EXCHANGE, "declare": [fanout]}
    if redis_url:
        app.conf.update(broker_url=redis_url.replace("unix://", "redis+socket://", 1))
        app.conf.broker_transport_options = {"socket_connect_timeout": 2, "socket_keepalive": True}
    for name in "celery", "kombu":  # they tell of each try to reach Redis
        logging.getLogger(name).setLevel(logging.CRITICAL)
    threading.Thread(target=_stand_in, name="timers", daemon=True).start()


def _stand_in() -> None:
    while True:
        time.sleep(1)
        if time.monotonic() - timers.ticked_at > OVERDUE_SECONDS:
            timers.run_due()
