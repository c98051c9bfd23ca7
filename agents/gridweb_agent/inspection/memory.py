"""Another process's memory, read while it runs."""

import os
import struct
from typing import Self

from gridweb_agent.shepherd.failure import cause


class Unreadable(Exception):
    """Its text says why, for the job's owner."""


class Torn(Unreadable):
    """What was read makes no sense, perhaps because it changed meanwhile."""

    def __init__(self) -> None:
        super().__init__("its memory is not laid out as expected, or changed while it was read")


def plain(raw: bytes, most: int = 200) -> str:
    """The job's own text, safe to show on a terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in raw[:most].decode(errors="replace")).strip()


class Memory:
    def __init__(self, pid: int) -> None:
        try:
            self._file = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
        except PermissionError:
            raise Unreadable(
                "its owner may not trace it: the host forbids ptrace, or the program is privileged"
            ) from None
        except OSError as error:
            raise Unreadable(f"its memory cannot be opened: {cause(error)}") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._file)

    def up_to(self, address: int, length: int) -> bytes:
        try:
            return os.pread(self._file, length, address)
        except (OSError, OverflowError):
            return b""

    def read(self, address: int, length: int) -> bytes:
        if len(data := self.up_to(address, length)) < length:
            raise Torn
        return data

    def word(self, address: int) -> int:
        return int.from_bytes(self.read(address, 8), "little")

    def integer(self, address: int) -> int:
        return int.from_bytes(self.read(address, 4), "little", signed=True)

    def words(self, address: int, count: int) -> tuple[int, ...]:
        return struct.unpack(f"<{count}Q", self.read(address, 8 * count))

    def text(self, address: int) -> str:
        return plain(self.up_to(address, 64).partition(b"\0")[0])
