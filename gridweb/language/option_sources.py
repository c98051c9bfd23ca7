"""Reads submit options from a command line, a script or a request file, and lays one source over another."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from gridweb.language.errors import Invalid
from gridweb.language.options import OPTIONS, UNSUPPORTED, Option, Request, Surroundings
from gridweb.language.validation import unix_text

MAX_FILES = 32  # read through -@, which also ends a file that names itself
MAX_OPTIONS = 20_000
# As in Grid Engine: no escapes, a # outside quotes starts a comment, and a quote left open ends with its line.
WORD = re.compile(r"""(?:[^ \t\r"'#]+|"[^"]*"?|'[^']*'?)+|#""")
QUOTED = re.compile(r""""([^"]*)"?|'([^']*)'?""")
OPTIONAL = re.compile(r"\[([a-z|]+)\]")  # a first argument that may be left out, as in -binding


class BadOption(Invalid):
    """An option that does not exist, or that lacks its argument."""


class BadValue(Invalid):
    """An option's argument makes no sense."""


class Setting(NamedTuple):
    flag: str
    arguments: list[str]
    soft: bool


class Reader:
    """Turns words into settings, with the files of -@ read in their place."""

    def __init__(self, read_file: Callable[[str], str], options: Mapping[str, Option] = OPTIONS) -> None:
        self._read_file, self._options = read_file, options
        self._files = self._count = 0

    def command_line(self, words: deque[str], soft: bool = False) -> list[Setting]:
        """Takes options from the front of `words`, up to the first word that is none."""
        settings = []
        while words and words[0].startswith("-") and words[0] not in ("-", "--"):
            flag = words.popleft()
            arguments = self._arguments(flag, words)
            if flag in ("-hard", "-soft"):
                soft = flag == "-soft"
            settings += self.file(self._include(*arguments)) if flag == "-@" else [Setting(flag, arguments, soft)]
        return settings

    def file(self, text: str) -> list[Setting]:
        return self._lines(text, "")

    def script(self, text: str, prefix: str) -> list[Setting]:
        """Option lines may stand anywhere in a script."""
        return self._lines(text, prefix) if prefix and prefix in text else []

    def _lines(self, text: str, prefix: str) -> list[Setting]:
        """-soft holds for the rest of its line; at the end of a line it holds for the lines that follow."""
        settings, soft = [], False
        for line in re.findall(rf"^{re.escape(prefix)}[ \t]*([^#\s].*)", unix_text(text), re.MULTILINE):
            words = deque(split_words(line))
            found = self.command_line(words, soft)
            if words:
                raise BadOption(f'invalid option argument "{words[0][:80]}" in the line "{line.strip()[:200]}"')
            if found and (found[-1].flag == "-soft" or any(setting.flag == "-hard" for setting in found)):
                soft = found[-1].flag == "-soft"
            settings += found
        return settings

    def _arguments(self, flag: str, words: deque[str]) -> list[str]:
        self._count += 1
        if self._count > MAX_OPTIONS:
            raise BadOption(f"there are more than {MAX_OPTIONS} options")
        if flag in UNSUPPORTED and flag not in self._options:
            raise BadOption(f"{flag} is not supported: {UNSUPPORTED[flag]}")
        if flag not in self._options:
            raise BadOption(f'invalid option argument "{flag[:80]}"')
        wanted = self._options[flag].arguments.split()
        if wanted and (choices := OPTIONAL.fullmatch(wanted[0])) and not (words and words[0] in choices[1].split("|")):
            del wanted[0]
        if len(words) < len(wanted):
            raise BadOption(f"{flag} option must have argument")
        return [words.popleft() for _ in wanted]

    def _include(self, path: str) -> str:
        self._files += 1
        if self._files > MAX_FILES:
            raise BadOption(f"-@ {path}: more than {MAX_FILES} files of options, or one that names itself")
        return self._read_file(path)


def split_words(line: str) -> Iterator[str]:
    for word in WORD.finditer(line.rstrip("\r")):
        if word[0] == "#":
            return
        yield QUOTED.sub(r"\1\2", word[0])


def gather(
    sources: Iterable[list[Setting]], surroundings: Surroundings, fields: dict[str, Any] | None = None
) -> Request:
    """Later settings win. Within a source -q adds up, and a source with -q drops the queues of those before it."""
    request = Request(surroundings, fields or {})
    for settings in sources:
        if any(setting.flag == "-q" for setting in settings):
            request.fields.pop("queues", None)
            request.fields.pop("soft_queues", None)
        for flag, arguments, soft in settings:
            if flag == "-clear":
                request = Request(surroundings)
            elif apply := OPTIONS[flag].apply:
                request.soft = soft
                try:
                    apply(request, *arguments)
                except Invalid as error:
                    given = " ".join([flag, *arguments])[:200]
                    raise BadValue(f'invalid option argument "{given}": {error.message}') from None
    return request
