"""Appends to an export's file so that a crash or a full disk neither loses nor doubles a line.

Where a write begins is committed before it, and the cursor after it. A write that was never confirmed is cut off
and done again.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from django.db import transaction

from gridweb.exports.models import Cursor
from gridweb_agent.durable import sync


class Mark(msgspec.Struct):
    path: str
    inode: int
    size: int


def append(cursor: Cursor, path: Path, heading: bytes, lines: bytes, last_event: int) -> None:
    """The file is opened anew each time, so it can be rotated by moving it away."""
    _cut_unfinished(cursor)
    if lines:
        # Not O_APPEND: a paused server that has been replaced then writes the same lines over its successor's.
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666), "wb", buffering=0) as file:
            before = os.fstat(file.fileno())
            file.seek(before.st_size)
            _save(cursor, cursor.event, Mark(str(path), before.st_ino, before.st_size))
            try:
                left = memoryview(lines if before.st_size else heading + lines)
                while left:
                    left = left[file.write(left) :]
                os.fsync(file.fileno())
                if not before.st_size:
                    sync(str(path.parent))
            except OSError:
                with suppress(OSError):  # then the next try cuts it
                    file.truncate(before.st_size)
                raise
    if cursor.unfinished or last_event != cursor.event:
        _save(cursor, last_event, None)


def _cut_unfinished(cursor: Cursor) -> None:
    if cursor.unfinished:
        mark = msgspec.json.decode(cursor.unfinished, type=Mark)
        _save(cursor, cursor.event, mark)  # fails for a server that was replaced: the write may be its successor's
        for path in _candidates(Path(mark.path)):
            with suppress(FileNotFoundError):
                if (found := path.stat()).st_ino == mark.inode:
                    if found.st_size > mark.size:
                        os.truncate(path, mark.size)
                        sync(str(path))
                    return


def _candidates(path: Path) -> Iterator[Path]:
    """It may have been rotated since."""
    yield path
    yield from path.parent.glob(f"{path.name}?*")


def _save(cursor: Cursor, event: int, unfinished: Mark | None) -> None:
    cursor.event, cursor.unfinished = event, msgspec.json.encode(unfinished).decode() if unfinished else ""
    with transaction.atomic():
        cursor.save()
