"""Reading a long file of one record a line, perhaps gzipped, with a progress bar."""

import gzip
import re
import stat
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from io import TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import TypeVar

from gridweb.language.errors import Invalid
from gridweb.moving.progress import progress

Parsed = TypeVar("Parsed")
LONGEST_LINE = 2**20
GLANCE = 4096  # enough of a line to tell its format
FAULTS_NAMED = 10
HOPELESS = 1000  # bad lines before any good one
COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")  # as grep and pagers leave them


class LineFile:
    def __init__(self, path: Path) -> None:
        if not stat.S_ISREG(path.stat().st_mode):
            raise Invalid(f"{path} is no regular file, and it must be read twice")
        self.path = path
        self._faults: list[str] = []
        self._bad = 0

    def first_lines(self) -> list[str]:
        """That are no comments; as many as may be bad before a good one."""
        with closing(self._lines(lambda _: None)) as lines:
            return list(islice((line[:GLANCE] for _, line in lines if line[0] not in "#;"), HOPELESS))

    def records(
        self, parse: Callable[[str], Parsed], label: str, on_comment: Callable[[str], None] | None = None
    ) -> Iterator[Parsed]:
        """Lines that cannot be read are left for `notes`, unless there are no others."""
        self._faults, self._bad, any_good = [], 0, False
        with progress(f"{label} {self.path.name}", self.path.stat().st_size) as advance:
            for number, line in self._lines(advance):
                if line[0] in "#;":
                    if on_comment:
                        on_comment(line)
                    continue
                try:
                    parsed, any_good = parse(line), True
                except Invalid as refusal:
                    self._bad += 1
                    if self._bad <= FAULTS_NAMED:
                        self._faults.append(f"{self.path}, line {number}: {refusal.message}")
                    if self._bad == HOPELESS and not any_good:
                        break
                else:
                    yield parsed
        if self._bad and not any_good:
            raise Invalid(self._faults[0])

    def notes(self) -> list[str]:
        more = self._bad - len(self._faults)
        named = [f"left out {fault}" for fault in self._faults]
        return named + [f"left out {more} more lines of {self.path}"] * bool(more)

    def _lines(self, advance: Callable[[int], None]) -> Generator[tuple[int, str], None, None]:
        with self.path.open("rb") as raw:
            text = TextIOWrapper(
                gzip.GzipFile(fileobj=raw) if self.path.suffix == ".gz" else raw, "utf-8-sig", "replace"
            )
            done = 0
            try:
                for number, line in enumerate(iter(lambda: text.readline(LONGEST_LINE), ""), 1):
                    if len(line) == LONGEST_LINE:
                        raise Invalid(f"{self.path}, line {number}: it is longer than {LONGEST_LINE >> 20} MiB")
                    if number % 1000 == 0:
                        advance(raw.tell() - done)
                        done = raw.tell()
                    if line := COLOUR.sub("", line).strip():
                        yield number, line
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise Invalid(f"{self.path} cannot be unpacked: {error}") from None
            advance(raw.tell() - done)
