"""What runs beside the web server: cycles, Celery's worker and beat, and the watch for silent hosts."""

import logging
import threading
from typing import Any

from celery.beat import Scheduler, Service
from django.conf import settings

from gridweb import wake
from gridweb.celery import app
from gridweb.cluster.current import current
from gridweb.database.fence import lease
from gridweb.dispatch import lost
from gridweb.dispatch.runner import runner
from gridweb.dispatch.vigil import vigil


class Ticker(Scheduler):
    producer: Any = None  # so it takes one from the pool for each tick; its own would stay broken once Redis was away

    def adjust(self, n: float, drift: float = 0) -> float:
        """Beat would wake 10 ms early, and spin until the tick is due."""
        return n


def start(serves: bool = True, may_schedule: bool = True) -> None:
    if settings.DATABASE_URL:
        from gridweb.server.scaled.fellowship import Fellowship

        Fellowship(serves, may_schedule)
    if may_schedule:
        _start_scheduling()
    vigil.start(lambda: lease.act(lost.look))


def _start_scheduling() -> None:
    app.set_default()
    quiet: dict[str, Any] = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True}
    worker = app.WorkController(pool="solo", use_eventloop=False, **quiet)
    beat = Service(app, max_interval=1, scheduler_cls=Ticker)
    for name, target in ("celery-worker", worker.start), ("celery-beat", beat.start):
        threading.Thread(target=target, name=name, daemon=True).start()
    runner.start()


def follow_log_level() -> None:
    def apply() -> None:
        logging.getLogger().setLevel(current().settings.log_level)

    for chatty in "celery", "kombu", "daphne", "asyncio":  # a line for each tick or request
        logging.getLogger(chatty).setLevel(logging.WARNING)
    logging.getLogger("django.request").setLevel(logging.ERROR)  # a refused request is the caller's news
    wake.listen(wake.SETTINGS, apply)
    apply()
