"""One run of a q-command: what its front end sent, and what it is told.

The front end holds no logic. A command that lacks a file, the standard input, an edit or a verifier's answer raises
`Need`; the front end fetches that and sends the whole call again. So a command gathers all its input before it
changes anything.
"""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, timedelta, timezone, tzinfo
from functools import cached_property
from itertools import islice
from typing import Literal
from zoneinfo import ZoneInfo

import msgspec

from gridweb.accounts.caller import Caller
from gridweb.language.errors import Invalid

LINES_AT_ONCE = 500


class Unreadable(msgspec.Struct):
    error: str  # as strerror gives it


class Edit(msgspec.Struct):
    text: str  # what the user saved
    note: str  # what the command left for itself


class Verdict(msgspec.Struct):
    """A client JSV's `Answer`."""

    lines: list[str]
    complaints: str
    failure: str


class Invocation(msgspec.Struct):
    """Bytes that are not UTF-8 travel as surrogates."""

    argv: list[str]  # without the command's name
    key: str = ""  # the same in every repeat of this run, so that it takes effect once
    cwd: str = ""
    env: dict[str, str] = {}  # HOME, LOGNAME, PATH, SHELL, MAIL, TZ, TERM, JOB_ID, QRSH_WRAPPER and SGE_*...
    whole_env: bool = False  # ...unless all of it was asked for
    zone: str = ""
    utc_offset: int = 0
    terminal: bool = False  # standard error is one
    # By the name asked for. Unasked come the .sge_request or .sge_qstat files, and what looks like qsub's script.
    files: dict[str, str | Unreadable] = {}
    stdin: str | None = None
    edit: Edit | None = None
    verdicts: list[Verdict] = []  # in the order in which they were asked for
    resume: str | None = None
    interrupted: bool = False  # by Ctrl-C or SIGTERM, while it waited


class Attach(msgspec.Struct):
    """Has the front end join its standard streams to a process, and exit as that does."""

    stream: tuple[int, int, int, int]
    stdin: bool
    terminal: bool


class Need(Exception):
    def __init__(self, what: Literal["file", "stdin", "env", "edit", "jsv"], text: str = "", note: str = "") -> None:
        self.what, self.text, self.note = what, text, note


@dataclass
class Call:
    caller: Caller
    sent: Invocation
    stdout: list[str] = field(default_factory=list)
    stderr: list[str] = field(default_factory=list)
    status: int = 0
    resume: str | None = None
    topic: str | None = None
    attach: Attach | None = None

    def say(self, line: str) -> None:
        self.stdout.append(line)

    def say_all(self, lines: Iterable[str]) -> None:
        """Joined as they come: a great many small strings would leave the server larger for good."""
        rest = iter(lines)
        while some := list(islice(rest, LINES_AT_ONCE)):
            self.say("\n".join(some))

    def warn(self, line: str) -> None:
        self.stderr.append(line)

    def fail(self, line: str, status: int = 1) -> None:
        self.stderr.append(line)
        self.status = status

    def come_back(self, resume: str, topic: str) -> None:
        """Have the front end print what was said and call again with `resume`, for as long as it takes.

        If nothing was said, the answer is held until `topic` is woken, and the command is then run again.
        """
        self.resume, self.topic = resume, topic

    def file(self, path: str) -> str:
        """A file that the user named, relative to their directory, without its byte order mark."""
        content = self.sent.files.get(path)
        if content is None:
            raise Need("file", path)
        if isinstance(content, Unreadable):
            raise Invalid(f"error opening {path}: {content.error}")
        return content.removeprefix("\ufeff")

    def defaults(self, path: str) -> str:
        """One of the files that the front end sends unasked; empty if there is none."""
        return self.file(path) if path in self.sent.files else ""

    def stdin(self) -> str:
        if self.sent.stdin is None:
            raise Need("stdin")
        return self.sent.stdin

    def environment(self) -> dict[str, str]:
        if not self.sent.whole_env:
            raise Need("env")
        return self.sent.env

    def edited(self, text: str, note: str = "") -> Edit:
        """What the user made of `text` in their editor, with the `note` given when it was opened."""
        if self.sent.edit is None:
            raise Need("edit", text, note)
        return self.sent.edit

    def verdict(self, turn: int, path: str, parameters: list[str], variables: list[str]) -> Verdict:
        """Of the verifier that the user named, which the front end runs as that user."""
        if turn >= len(self.sent.verdicts):
            raise Need("jsv", path, json.dumps([parameters, variables]))
        return self.sent.verdicts[turn]

    @cached_property
    def zone(self) -> tzinfo:
        """The user's time zone. TZ may hold a POSIX rule and no name, and then the present offset serves."""
        with suppress(KeyError, ValueError, OSError):
            return ZoneInfo(self.sent.zone)
        return timezone(timedelta(seconds=self.sent.utc_offset)) if abs(self.sent.utc_offset) < 86400 else UTC
