"""Programs that the agent runs to learn about its host: the admin's health check, and nvidia-smi."""

import asyncio
import logging
import os
import shutil
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from gridweb_agent.background import on_own_thread
from gridweb_agent.shepherd.failure import cause, ending, words_of
from gridweb_agent.wire import HealthCheck

log = logging.getLogger(__name__)

GPU_QUERY = "nvidia-smi", "--query-gpu=index,uuid", "--format=csv,noheader"
GPU_SECONDS = 60
MOST_BYTES = 65536


class Complaint(Exception):
    pass


def indirectly(argv: Sequence[str]) -> list[str]:
    """Starting a process waits for its exec, and a program on a dead mount must not stop the agent."""
    return ["/bin/sh", "-c", 'exec "$@"', "gridweb-agent", *argv]


async def output_of(argv: Sequence[str], env: Mapping[str, str], seconds: float) -> bytes:
    """What a program that succeeds has written. Whatever it leaves running is killed."""
    # A file, since a pipe would be held open by a child that is stuck on a dead mount.
    with open(os.memfd_create("probe"), "rb") as output:
        try:
            process = await asyncio.create_subprocess_exec(
                *indirectly(argv),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=env,
                cwd="/",
                start_new_session=True,
            )
        except OSError as error:
            raise Complaint(f'can\'t execute "{argv[0]}": {cause(error)}') from None
        try:
            code = await asyncio.wait_for(process.wait(), seconds)
        except TimeoutError:
            raise Complaint(f'"{argv[0]}" did not end within {seconds:g} s') from None
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        said = os.pread(output.fileno(), MOST_BYTES, 0)
    if code:
        raise Complaint(words_of(said) or f'"{argv[0]}" {ending(code)}')
    return said


async def find_gpus() -> list[str]:
    """Their indexes; only those in the agent's own CUDA_VISIBLE_DEVICES, if it has that."""
    if not await on_own_thread(shutil.which, GPU_QUERY[0]):
        return []
    try:
        rows = os.fsdecode(await output_of(GPU_QUERY, os.environ, GPU_SECONDS)).splitlines()
    except Complaint as complaint:
        log.warning("no GPU is offered: %s", complaint)
        return []
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    found = (row.replace(" ", "").split(",") for row in rows)
    return [ids[0] for ids in found if ids[0].isdecimal() and (visible is None or set(ids) & set(visible.split(",")))]


class Health:
    def __init__(self, env: Mapping[str, str], on_change: Callable[[], None]) -> None:
        self.complaint: str | None = None  # empty if the host is well; None until that is known
        self._env, self._on_change = env, on_change
        self._check: HealthCheck | None = None
        self._checking: asyncio.Task[None] | None = None

    def use(self, check: HealthCheck | None) -> None:
        if check != self._check:
            if self._checking:
                self._checking.cancel()
            self._check = check
            self._checking = asyncio.create_task(self._keep_checking(check)) if check else None
        if not check:
            self._find("")

    async def _keep_checking(self, check: HealthCheck) -> None:
        while True:
            try:
                await output_of(check.argv, self._env, check.timeout)
                self._find("")
            except (Complaint, OSError) as complaint:
                self._find(str(complaint))
            await asyncio.sleep(check.interval)

    def _find(self, complaint: str) -> None:
        if complaint != self.complaint:
            if complaint:
                log.warning("the health check fails: %s", complaint)
            self.complaint = complaint
            self._on_change()
