"""Celery's timers among several servers.

Every beat sends one tick a second to all workers. The worker that holds the lease then runs the tasks that are due,
so more beats change nothing. When no tick comes, it goes by its own clock.
"""

import logging
import threading
import time

from kombu import Exchange
from kombu.common import Broadcast

from gridweb.celery import TICKS, app
from gridweb.database.fence import lease

TICK, EXCHANGE = "gridweb.tick", "gridweb.ticks"
EARLY_SECONDS = 0.2  # by which a tick may come too soon and still count
OVERDUE_SECONDS = 1.5

log = logging.getLogger(__name__)


class Timers:
    def __init__(self) -> None:
        self._running = threading.Lock()
        self._ticked_at = time.monotonic()
        self._ran_at = dict.fromkeys(TICKS, self._ticked_at)

    def start(self, redis_url: str) -> None:
        """Call before Celery's worker and beat start."""

        @app.task(name=TICK)
        def tick() -> None:
            self._ticked_at = time.monotonic()
            self._run_due()

        fanout = Exchange(EXCHANGE, "fanout", durable=False)  # a sender that has not declared it takes it for direct
        app.conf.update(
            task_queues=[Broadcast(EXCHANGE, exchange=fanout)],
            beat_schedule={TICK: {"task": TICK, "schedule": 1, "options": {"queue": EXCHANGE, "declare": [fanout]}}},
            broker_connection_max_retries=None,
            worker_cancel_long_running_tasks_on_connection_loss=True,
        )
        if redis_url:
            app.conf.update(broker_url=redis_url.replace("unix://", "redis+socket://", 1))
            app.conf.broker_transport_options = {"socket_connect_timeout": 2, "socket_keepalive": True}
        for name in "celery", "kombu":  # they tell of each try to reach Redis
            logging.getLogger(name).setLevel(logging.CRITICAL)
        threading.Thread(target=self._stand_in, name="timers", daemon=True).start()

    def _stand_in(self) -> None:
        while True:
            time.sleep(1)
            if time.monotonic() - self._ticked_at > OVERDUE_SECONDS:
                self._run_due()

    def _run_due(self) -> None:
        with self._running:
            for name, seconds in TICKS.items():
                if lease.is_held and (now := time.monotonic()) - self._ran_at[name] > seconds - EARLY_SECONDS:
                    self._ran_at[name] = now
                    try:
                        lease.act(app.tasks[name].run)
                    except Exception:
                        log.exception("%s failed", name)
