"""What runs beside the web server: cycles, Celery's worker and beat, and the local agent."""

import logging
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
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

AGENT_STOP_SECONDS, LONGEST_RESTART_PAUSE = 5, 30

log = logging.getLogger(__name__)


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


class LocalAgent:
    """The agent of the server's own host. It is restarted if it dies, and leaves when its standard input closes."""

    def __init__(self, data: Path, socket_path: Path, token: str) -> None:
        start = "from gridweb_agent.main import main; main()"
        self._command = [sys.executable, "-P", "-c", start, "--data", str(data), "--server-socket", str(socket_path)]
        self._environment = os.environ | {"GRIDWEB_JOIN_TOKEN": token, "DATABASE_URL": "", "REDIS_URL": ""}
        self._input, self._lifeline = os.pipe()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._keep_running, name="local-agent", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        os.close(self._lifeline)
        with suppress(RuntimeError):  # it was never started
            self._thread.join(AGENT_STOP_SECONDS)

    def _keep_running(self) -> None:
        pause = 0.5
        while True:
            began = time.monotonic()
            status = subprocess.call(self._command, stdin=self._input, env=self._environment, start_new_session=True)
            pause = 0.5 if time.monotonic() - began > LONGEST_RESTART_PAUSE else min(2 * pause, LONGEST_RESTART_PAUSE)
            if self._stopping.is_set():
                return
            log.warning("the local agent ended with status %d, and will be started again", status)
            if self._stopping.wait(pause):
                return
