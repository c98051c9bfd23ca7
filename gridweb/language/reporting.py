"""The global configuration's `reporting_params`."""

from collections.abc import Callable
from typing import NamedTuple

from gridweb.language.configuration.lists import parse_parameters
from gridweb.language.errors import Invalid
from gridweb.language.values import parse_bool, parse_time


class Reporting(NamedTuple):
    accounting: bool = True
    reporting: bool = False
    json: bool = False
    joblog: bool = False
    log_consumables: bool = False
    flush_time: float = 15
    accounting_flush_time: float | None = None
    sharelog: float = 0  # kept, with no effect
    directory: str = ""  # within the data directory, unless it is absolute


PARSERS: dict[str, Callable[[str], object]] = {
    **dict.fromkeys(("accounting", "reporting", "json", "joblog", "log_consumables"), parse_bool),
    **dict.fromkeys(("flush_time", "accounting_flush_time", "sharelog"), parse_time),
    "directory": str,
}


def parse_reporting(line: str) -> Reporting:
    values = {}
    for key, text in parse_parameters(line).items():
        if not (name := key.lower()):
            continue
        if name not in PARSERS:
            raise Invalid(f'"{name}" is none of {", ".join(PARSERS)}')
        try:
            values[name] = PARSERS[name](text)
        except Invalid as error:
            raise Invalid(f"{name}: {error.message}") from None
    return Reporting(**values)  # type: ignore[arg-type]
