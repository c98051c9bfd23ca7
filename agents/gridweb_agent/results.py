"""The latest results that the server has acknowledged, for a server that is restored from before them."""

import asyncio
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from gridweb_agent.contact import sender
from gridweb_agent.roster import Roster, Run
from gridweb_agent.server import Server
from gridweb_agent.shepherd.messages import line
from gridweb_agent.wire import REPORTS_PATH, Recalled, Reports, RunReport, decode

FILE_BYTES = 32 * 2**20  # two files are kept
BATCH = 200


def recalled(runs: Iterable[Run]) -> Iterator[Recalled]:
    for run in runs:
        if (record := run.record).memo:
            told = Recalled(RunReport(record.run, start=record.start, end=record.end), record.memo)
            if run.wanted == "kill":
                told.ending = "reschedule" if run.runs_again else "delete"
            yield told


class Results:
    def __init__(self, directory: str) -> None:
        self._newer, self._older = os.path.join(directory, "results"), os.path.join(directory, "results.old")

    def keep(self, runs: Iterable[Run]) -> None:
        """Never synced, and a full disk is no reason to stop: the server has them."""
        if text := b"".join(map(line, recalled(runs))):
            with (
                suppress(OSError),
                open(os.open(self._newer, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab") as file,
            ):
                file.write(text)
                if file.tell() > FILE_BYTES:
                    os.replace(self._newer, self._older)

    async def recall(self, server: Server, since: float, roster: Roster) -> None:
        """If this breaks off, the server asks again."""
        results = self._since(since)
        while batch := await asyncio.to_thread(lambda: list(islice(results, BATCH))):
            await server.post(REPORTS_PATH, Reports(recalled=batch, sender=sender(server.instance)))
        held = list(recalled(roster.runs.values()))
        await server.post(
            REPORTS_PATH, Reports(recalled=held, holding=list(roster.runs), sender=sender(server.instance))
        )

    def _since(self, time: float) -> Iterator[Recalled]:
        for path in self._older, self._newer:
            with suppress(FileNotFoundError), open(path, "rb") as file:
                for text in file:
                    with suppress(ValueError):  # a write that was cut short
                        if (end := (result := decode(text, Recalled)).report.end) and end.at >= time:
                            yield result
