"""Celery's application. Its worker and beat run as threads of the server, and its messages only say "tick"."""

import logging
import threading
import time
from importlib import import_module

from celery import Celery

from gridweb.database.fence import lease

TICK = "gridweb.tick"
EARLY_SECONDS = 0.5  # by which a tick may come too soon and still count
PERIODS = {  # seconds
    "gridweb.dispatch.tasks.schedule": 1,
    "gridweb.dispatch.tasks.sweep_deadlines": 1,
    "gridweb.dispatch.tasks.send_mail": 5,
    "gridweb.usage.tasks.record_usage": 5,
    "gridweb.alerts.tasks.mail_alerts": 5,
    "gridweb.summaries.tasks.add_up": 5,
    "gridweb.exports.tasks.write_exports": 1,
    "gridweb.upkeep.tasks.keep_up": 5,
}

log = logging.getLogger(__name__)
app = Celery("gridweb", broker="memory://localhost/", fixups=[])
app.conf.update(
    task_ignore_result=True,
    worker_enable_remote_control=False,
    broker_transport_options={"polling_interval": 0.25},
    # One message a second, whatever is due: sending and taking it costs more than an idle cluster's timers.
    beat_schedule={TICK: {"task": TICK, "schedule": 1, "options": {"expires": 2}}},
)


def import_tasks() -> None:
    """Celery's own loader would put the current directory first on the path, whoever may write there."""
    for name in PERIODS:
        import_module(name.rpartition(".")[0])


class Timers:
    """At each tick, the holder of the lease runs the tasks that are due."""

    def __init__(self) -> None:
        self._running = threading.Lock()
        self.ticked_at = time.monotonic()
        self._ran_at = dict.fromkeys(PERIODS, self.ticked_at)

    def run_due(self) -> None:
        with self._running:
            for name, seconds in PERIODS.items():
                if lease.is_held and (now := time.monotonic()) - self._ran_at[name] > seconds - EARLY_SECONDS:
                    self._ran_at[name] = now
                    try:
                        lease.act(app.tasks[name].run)
                    except Exception:
                        log.exception("%s failed", name)


timers = Timers()


@app.task(name=TICK)
def tick() -> None:
    timers.ticked_at = time.monotonic()
    timers.run_due()
