"""Load sensors: programs that answer each line on their input with "begin", "host:name:value" lines and "end"."""

import asyncio
import logging
import os
import signal
import subprocess
from collections.abc import Iterable
from contextlib import suppress

from gridweb_agent.background import on_own_thread
from gridweb_agent.probes import indirectly

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 1  # a load report waits this long; a later answer goes with the next one
HUNG_SECONDS = 120
QUIT_SECONDS = 1
MOST_LINES = 10_000
GLOBAL = "global"

Readings = list[tuple[str, str, str]]  # host, name, value


class Sensor:
    def __init__(self, path: str, env: dict[str, str]) -> None:
        self.readings: Readings = []
        self._path, self._env = path, env
        self._process: asyncio.subprocess.Process | None = None
        self._modified = 0
        self._asking: asyncio.Task[None] | None = None
        self._looking: asyncio.Future[os.stat_result] | None = None
        self._complaint = ""

    def ask(self) -> asyncio.Task[None]:
        if not self._asking or self._asking.done():
            self._asking = asyncio.create_task(self._measure())
        return self._asking

    async def close(self) -> None:
        if self._asking:
            self._asking.cancel()
        await self._stop()

    async def _measure(self) -> None:
        try:
            async with asyncio.timeout(HUNG_SECONDS):
                self.readings = await self._converse(await self._running())
            self._complaint = ""
        except (OSError, EOFError, ValueError) as error:
            self.readings = []
            if (complaint := str(error) or "it does not answer") != self._complaint:
                self._complaint = complaint
                log.warning("load sensor %s: %s", self._path, complaint)
            await self._stop()

    async def _running(self) -> asyncio.subprocess.Process:
        """Start it if it is not running, or if its file has been edited since."""
        if not self._looking or self._looking.done():  # a dead mount keeps the thread
            self._looking = on_own_thread(os.stat, self._path)
        modified = (await asyncio.shield(self._looking)).st_mtime_ns
        if not self._process or self._process.returncode is not None or modified != self._modified:
            await self._stop()
            self._modified = modified
            self._process = await asyncio.create_subprocess_exec(
                *indirectly([self._path]),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=self._env,
                cwd="/",
                start_new_session=True,
            )
        return self._process

    @staticmethod
    async def _converse(process: asyncio.subprocess.Process) -> Readings:
        assert process.stdin and process.stdout
        process.stdin.write(b"\n")
        readings: Readings = []
        for _ in range(MOST_LINES):
            if not (row := await process.stdout.readline()):
                raise EOFError("it has exited")
            match [part.strip() for part in row.decode(errors="replace").split(":", 2)]:
                case [word] if word.lower() == "end":
                    return readings
                case [host, name, value]:
                    readings.append((host, name, value))
        raise ValueError(f'it wrote {MOST_LINES} lines without "end"')

    async def _stop(self) -> None:
        process, self._process = self._process, None
        if not process or not process.stdin:
            return
        process.stdin.write(b"quit\n")
        process.stdin.close()
        if process.returncode is None:
            try:
                await asyncio.wait_for(process.wait(), QUIT_SECONDS)
            except TimeoutError:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await asyncio.sleep(0.01)  # for the loop to see its pipes close


def _short(host: str) -> str:
    return host.partition(".")[0].lower()


class Sensors:
    def __init__(self, host_names: Iterable[str], env: dict[str, str]) -> None:
        self._names = {_short(name) for name in host_names}
        self._env = env
        self._sensors: dict[str, Sensor] = {}

    async def use(self, paths: Iterable[str]) -> None:
        before = self._sensors
        self._sensors = {path: before.get(path) or Sensor(path, self._env) for path in paths}
        await asyncio.gather(*(before[path].close() for path in before.keys() - self._sensors))

    async def measure(self) -> None:
        if self._sensors:
            await asyncio.wait([sensor.ask() for sensor in self._sensors.values()], timeout=PATIENCE_SECONDS)

    def host_values(self) -> dict[str, str]:
        return self._values(self._names)

    def global_values(self) -> dict[str, str]:
        return self._values({GLOBAL})

    def _values(self, hosts: set[str]) -> dict[str, str]:
        readings = (reading for sensor in self._sensors.values() for reading in sensor.readings)
        return {name: value for host, name, value in readings if _short(host) in hosts}
