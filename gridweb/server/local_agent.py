"""The agent of the server's own host. It is restarted if it dies, and leaves when its standard input closes."""

import logging
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

AGENT_STOP_SECONDS, LONGEST_RESTART_PAUSE = 5, 30

log = logging.getLogger(__name__)


class LocalAgent:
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
