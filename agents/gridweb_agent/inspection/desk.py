"""The agent's side of an inspection: it has a reader take each sample, and hands that out in pieces."""

import asyncio
from contextlib import suppress

from gridweb_agent.inspection.sample import Layout, Sample, SampleName
from gridweb_agent.shepherd.errands import LOOK_SECONDS
from gridweb_agent.shepherd.messages import Errand, Look, Sight
from gridweb_agent.supervisor import Supervisor
from gridweb_agent.wire import FileReply, FileRequest, RunKey, decode, encode

ANSWER_SECONDS = 1  # after which the server is told to ask again
KEPT_SECONDS = 120


class Desk:
    def __init__(self, host: str, supervisor: Supervisor) -> None:
        self._host, self._supervisor = host, supervisor
        self._samples: dict[tuple[str, str], asyncio.Task[bytes | str]] = {}  # a str says why there is none
        self._turns: dict[str, asyncio.Lock] = {}  # a thread can have one tracer at a time
        self._layouts: dict[str, dict[str, Layout]] = {}  # by user, as each has only their own library's word

    async def read(self, request: FileRequest) -> FileReply:
        name, key = SampleName.parse(request.path), (request.user, request.path)
        if name.host != self._host:
            return FileReply(request.id, error=f"this is not {name.host}")
        if key not in self._samples:
            self._samples[key] = asyncio.create_task(self._take(request.user, name.run))
            asyncio.get_running_loop().call_later(KEPT_SECONDS, self._samples.pop, key, None)
        taking = self._samples[key]
        if not (await asyncio.wait([taking], timeout=ANSWER_SECONDS))[0]:
            return FileReply(request.id)
        if isinstance(sample := taking.result(), str):
            return FileReply(request.id, error=sample)
        if (end := request.offset + request.length) >= len(sample):
            self._samples.pop(key, None)
        return FileReply(request.id, sample[request.offset : end], request.offset, len(sample))

    async def _take(self, user: str, run: RunKey) -> bytes | str:
        async with self._turns.setdefault(user, asyncio.Lock()):
            look, answer = Look(user, self._shepherds(user, run), self._layouts.get(user, {})), b""
            with suppress(OSError):  # a timeout too
                async with asyncio.timeout(LOOK_SECONDS):
                    answer = await self._supervisor.pool.zygote.run(Errand(look=look))
        if not answer.endswith(b"\n"):
            return "the reader was killed, or took too long"
        sight = decode(answer, Sight)
        if not sight.sample:
            return sight.error
        self._layouts[user] = sight.layouts
        # A shepherd whose task has ended meanwhile may have had another job's processes.
        lasting = set(self._shepherds(user, run).values())
        return encode(
            Sample([each for each in sight.sample.processes if each.member in lasting], sight.sample.left_out)
        )

    def _shepherds(self, user: str, run: RunKey) -> dict[int, int]:
        runs = self._supervisor.roster.runs
        return {
            shepherd.status.pid: key.member
            for shepherd in self._supervisor.pool.shepherds.values()
            if (key := shepherd.run)
            and shepherd.status
            and key.with_member(0) == run
            and runs[key].record.owner == user
        }
