"""The lines of qconf's files: comments, continued lines, and the folding of long ones."""

import re
from collections.abc import Iterator

from gridweb.language.errors import Invalid

WIDTH = 80
LINE_END = re.compile(r"\r*\n|\r")
KEY = re.compile(r"\S*\s*")
BREAK = re.compile(r"[ ,]")


def logical_lines(text: str) -> Iterator[str]:
    """Without comments and blank lines, and with each continued line made one."""
    parts: list[str] = []
    for line in LINE_END.split(text):
        line = line.strip()
        if line.startswith("#") or (not line and not parts):
            continue
        if line.endswith("\\"):
            parts.append(line[:-2] if line.endswith(", \\") else line[:-1])  # folding puts that blank after a comma
        else:
            if joined := "".join([*parts, line]).strip():
                yield joined
            parts = []
    if joined := "".join(parts).strip():
        yield joined


def key_and_value(line: str) -> tuple[str, str]:
    key, *value = line.split(maxsplit=1)
    return key.lower(), "".join(value)


def read_settings(text: str) -> dict[str, str]:
    settings = {}
    for key, value in map(key_and_value, logical_lines(text)):
        if key in settings:
            raise Invalid(f'attribute "{key}" appears more than once', key)
        settings[key] = value
    return settings


def fold(line: str) -> Iterator[str]:
    """Broken after a blank or a comma to fit the width, where it can be, and indented to where its value starts."""
    indent = KEY.match(line).end()  # type: ignore[union-attr]  # it matches any text
    start, margin = 0, ""
    while len(margin) + len(line) - start > WIDTH:
        first, last = max(start, indent), start + WIDTH - len(margin) - 2
        end = max(line.rfind(" ", first, last + 1), line.rfind(",", first, last))
        if end < 0:
            later = BREAK.search(line, max(first, last))
            end = later.start() if later else len(line)
        if not line[end + 1 : end + WIDTH].strip():
            break
        yield margin + line[start : end + 1] + (" \\" if line[end] == "," else "\\")
        start, margin = end + 1, " " * indent
    yield margin + line[start:]
