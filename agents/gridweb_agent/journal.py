"""The runs that this host holds, on disk: one JSON line for each change, of which a run's last counts."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable

import msgspec

from gridweb_agent.durable import write_durably
from gridweb_agent.shepherd.messages import TokenCommand, line
from gridweb_agent.wire import End, RunKey, Start, Wire, decode

# Lines overwrite zeros that are already on disk. A sync then changes no metadata, so it need not wait for the file
# system's own journal, which the jobs keep busy.
ROOM_BYTES = 2**20
SLOW_SYNC_SECONDS = 0.004


class Record(Wire):
    run: RunKey
    shepherd: str = ""
    owner: str = ""
    tmpdir: str | None = None
    bound: list[int] = []  # the processors of its -binding
    clear_token: TokenCommand | None = None  # for when its shepherd dies
    lease: float | None = None
    memo: str = ""
    start: Start | None = None
    end: End | None = None
    forgotten: bool = False


def read_records(path: str) -> list[Record]:
    if not os.path.exists(path):
        return []
    records = {}
    with open(path, "rb") as file:
        for text in file:
            try:
                record = decode(text, Record)
            except (ValueError, msgspec.ValidationError):  # the zeros, or a write that a crash cut short
                break
            records[record.run] = record
    return [record for record in records.values() if not record.forgotten]


class Journal:
    def __init__(self, path: str, current: Callable[[], Iterable[Record]]) -> None:
        self._path, self._current = path, current
        self._pending: dict[RunKey, Record] = {}
        self._descriptor: int | None = None
        self._offset = self._size = 0
        self._synced = True
        self._sync_seconds = deque([0.0], maxlen=4)

    def is_slow(self) -> bool:
        """By the best of the last syncs, since any one of them may have waited for a processor."""
        return min(self._sync_seconds) > SLOW_SYNC_SECONDS

    def note(self, record: Record) -> None:
        self._pending[record.run] = record

    def save(self, sync: bool) -> None:
        """Write what was noted. Without `sync` it survives the agent, but not the machine."""
        # Ends go first: a shepherd's next run must never be on disk without the end of its last.
        records = sorted(self._pending.values(), key=lambda record: not (record.end or record.forgotten))
        self._pending = {}
        text = b"".join(map(line, records))
        try:
            if self._descriptor is None or self._offset + len(text) > self._size:
                self._rewrite()
                return
            if text:
                self._append(self._descriptor, text)
            if sync and not self._synced:
                began = time.monotonic()
                os.fdatasync(self._descriptor)
                self._sync_seconds.append(time.monotonic() - began)
                self._synced = True
        except OSError:
            self._size = -1  # what the file holds is now unknown, so the next save writes it anew
            raise

    def _append(self, descriptor: int, text: bytes) -> None:
        self._synced = False
        while text:
            written = os.pwrite(descriptor, text, self._offset)
            self._offset += written
            text = text[written:]

    def _rewrite(self) -> None:
        text = b"".join(map(line, self._current()))
        size = 2 * len(text) + ROOM_BYTES
        write_durably(self._path, text.ljust(size, b"\0"))
        previous, self._descriptor = self._descriptor, os.open(self._path, os.O_WRONLY)
        self._offset, self._size, self._synced = len(text), size, True
        if previous is not None:
            os.close(previous)
