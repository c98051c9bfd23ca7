"""Configuration objects as the text that qconf shows and loads."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gridweb.cluster.description import Kind, Values
from gridweb.cluster.kinds.hosts import COMPLEX, HOST
from gridweb.cluster.kinds.people import ACCESS_LIST
from gridweb.cluster.kinds.queues import CALENDAR, CHECKPOINT, PE, QUEUE
from gridweb.cluster.kinds.settings import GLOBAL, HOST_CONFIGURATION, SCHEDULER
from gridweb.cluster.kinds.sharing import QUOTA_SET, SHARE_TREE
from gridweb.language.configuration.files import logical_lines, read_settings
from gridweb.language.configuration.quotas import read_quota_sets
from gridweb.language.configuration.share_tree import read_tree, show_tree
from gridweb.language.errors import Invalid

Given = dict[str, Any]  # settings that are not yet checked

KEY_WIDTHS = {
    QUEUE: 21,
    HOST: 21,
    PE: 18,
    CHECKPOINT: 18,
    CALENDAR: 16,
    ACCESS_LIST: 7,
    GLOBAL: 28,
    HOST_CONFIGURATION: 28,
    SCHEDULER: 33,
}
CONFIGURATIONS = (GLOBAL, HOST_CONFIGURATION)  # their files may leave any setting out
REPORTED = ("load_values", "processors")  # qconf -se shows them, but they are not settings
# Files from older Grid Engines lack these.
LATER_FIELDS = {"qsort_args", "accounting_summary", "report_variables", "description", "enabled"}
COMPLEX_FOOTER = "# >#< starts a comment but comments are not saved across edits --------"
COMPLEX_SPELLINGS = {"y": "YES", "n": "NO", "f": "FORCED", "j": "JOB"}


def settings_of(kind: Kind, name: str, values: Values) -> dict[str, str]:
    heading = {kind.name_key: name} if kind.name_key else {}
    return heading | {key: kind.by_name[key].show(values) for key in values if key in kind.by_name}


def aligned(kind: Kind, settings: Mapping[str, str]) -> list[str]:
    return [f"{key:{KEY_WIDTHS.get(kind, 1)}} {value}" for key, value in settings.items()]


def show(kind: Kind, objects: Mapping[str, Values]) -> list[str]:
    """Lines that are not yet folded."""
    if kind is COMPLEX:
        return list(_show_complexes(objects))
    lines: list[str] = []
    for name, values in objects.items():
        if kind is QUOTA_SET:
            lines += _show_quota_set(name, values)
        elif kind is SHARE_TREE:
            lines += show_tree(values)
        else:
            settings = aligned(kind, settings_of(kind, name, values))
            lines += [""] if lines else []
            lines += [f"#{name}:", *settings, ""] if kind in CONFIGURATIONS else settings
    return lines


def read(kind: Kind, text: str, name: str = "", whole: bool = True) -> dict[str, Given]:
    """The objects in a file, by name. `name` is for the kinds whose text has none. Unless `whole`, any keys pass."""
    if kind is not HOST_CONFIGURATION and not any(logical_lines(text)):  # as a failed export leaves it
        raise Invalid("the file is empty")
    if kind is SHARE_TREE:
        return {name: read_tree(text)}
    found: Sequence[Given]
    if kind is COMPLEX:
        found = [_read_complex(line) for line in logical_lines(text)]
    else:
        found = list(read_quota_sets(text)) if kind is QUOTA_SET else [read_settings(text)]
    objects = {}
    for given in found:
        if whole or (kind.name_key and kind.name_key not in given):
            _require_fields(kind, given)
        name = kind.parse_name(given.pop(kind.name_key)) if kind.name_key else name
        if name in objects:
            raise Invalid(f'{kind.noun} "{name}" appears more than once')
        objects[name] = {key: value for key, value in given.items() if kind is not HOST or key not in REPORTED}
    return objects


def _require_fields(kind: Kind, given: Given) -> None:
    """A line that was lost must not quietly reset its setting."""
    for key in given:
        if key != kind.name_key and key not in REPORTED:
            kind.field(key)
    for key in [kind.name_key] if kind.name_key and kind.name_key not in given else missing(kind, given):
        raise Invalid(f'required attribute "{key}" is missing', key)


def missing(kind: Kind, given: Given) -> list[str]:
    required = () if kind in CONFIGURATIONS else kind.by_name
    return [key for key in required if key not in LATER_FIELDS and given.get(key, []) == []]


def _show_quota_set(name: str, values: Values) -> list[str]:
    settings = settings_of(QUOTA_SET, name, values)
    del settings["limit"]
    rows = [*settings.items(), *(("limit", rule) for rule in values["limit"])]
    return ["{", *(f"   {key:12} {value}" for key, value in rows), "}"]


def _show_complexes(objects: Mapping[str, Values]) -> Iterator[str]:
    titles = ["#name", *COMPLEX.by_name]
    rows = [list(settings_of(COMPLEX, name, values).values()) for name, values in objects.items()]
    widths = [max(len(title) + 1, *(len(row[i]) + 4 for row in rows)) for i, title in enumerate(titles)]
    yield "".join(map(str.ljust, titles, widths))
    yield "#".ljust(sum(widths), "-")
    for row in rows:
        yield "".join(map(str.ljust, row, widths)).rstrip()
    yield COMPLEX_FOOTER


def _read_complex(line: str) -> Given:
    columns, words = ["name", *COMPLEX.by_name], line.partition("#")[0].split()
    if len(words) != len(columns):
        raise Invalid(f'"{line}" does not have the columns {", ".join(columns)}')
    given = dict(zip(columns, words, strict=True))
    return given | {key: COMPLEX_SPELLINGS.get(given[key].lower(), given[key]) for key in ("requestable", "consumable")}
