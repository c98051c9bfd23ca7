"""The way back from a job to options: for a command line, or written into a script's `#$` lines."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any

from gridweb.language.errors import Invalid
from gridweb.language.option_sources import WORD, Reader, Setting
from gridweb.language.options import VERIFY
from gridweb.language.spec import JobSpec

PREFIX = "#$"
PLAIN_WORD = re.compile(r"""[^\s"'#]+""")
PLAIN_JOB = JobSpec()
SAME_OPTION = {"-cwd": "-wd", "-sc": "-ac", "-dc": "-ac"}  # these set the same field

Remainder = Callable[[Setting], Setting | None]


def _one(value: object) -> list[str]:
    return [str(value)]


def _listed(values: Iterable[object]) -> list[str]:
    return [",".join(map(str, values))]


def _pairs(values: Mapping[str, object]) -> list[str]:
    return _listed(f"{name}='{value}'" if "," in str(value) else f"{name}={value}" for name, value in values.items())


def _answer(value: bool) -> list[str]:
    return ["y" if value else "n"]


# Each field's flag and arguments. Times and variables have none: they do not read the same everywhere.
WRITERS: dict[str, tuple[str, Callable[[Any], list[str]]]] = {
    "name": ("-N", _one),
    "project": ("-P", _one),
    "account": ("-A", _one),
    "queues": ("-q", _listed),
    "master_queues": ("-masterq", _listed),
    "parallel": ("-pe", lambda parallel: [parallel.name, str(parallel.slots)]),
    "binding": ("-binding", str.split),
    "resources": ("-l", _pairs),
    "priority": ("-p", _one),
    "job_share": ("-js", _one),
    "override_tickets": ("-ot", _one),
    "reserve": ("-R", _answer),
    "advance_reservation": ("-ar", _one),
    "interpreter": ("-S", _one),
    "workdir": ("-wd", _one),
    "stdin": ("-i", _one),
    "stdout": ("-o", _one),
    "stderr": ("-e", _one),
    "merge": ("-j", _answer),
    "tasks": ("-t", _one),
    "max_running": ("-tc", _one),
    "hold": ("-h", lambda _: []),
    "after": ("-hold_jid", _listed),
    "after_success": ("-hold_jid_ok", _listed),
    "after_failure": ("-hold_jid_fail", _listed),
    "after_tasks": ("-hold_jid_ad", _listed),
    "immediate": ("-now", _answer),
    "rerun": ("-r", _answer),
    "checkpoint": ("-ckpt", _one),
    "checkpoint_when": ("-c", _one),
    "checkpoint_interval": ("-c", _one),
    "notify": ("-notify", lambda _: []),
    "mail_when": ("-m", _one),
    "mail_to": ("-M", _listed),
    "context": ("-ac", _pairs),
    "verify": ("-w", lambda verify: [letter for letter, name in VERIFY.items() if name == verify]),
    "soft_queues": ("-q", _listed),
    "soft_resources": ("-l", _pairs),
}


def arguments_of(spec: JobSpec, field: str) -> list[str] | None:
    """None if the job does not ask for it."""
    value = getattr(spec, field)
    return None if value == getattr(PLAIN_JOB, field) else WRITERS[field][1](value)


def command_line(spec: JobSpec) -> list[str]:
    words: list[str] = []
    for field, (flag, _) in WRITERS.items():
        if (arguments := arguments_of(spec, field)) is not None:
            words += ["-soft"] * field.startswith("soft_") + [flag, *arguments]
    return words


def with_field(script: str, field: str, arguments: list[str] | None) -> str:
    """The script with that field's option replaced, or removed. All else stays as it was written."""
    flag, soft = WRITERS[field][0], field.startswith("soft_")

    def remainder(setting: Setting) -> Setting | None:
        same = SAME_OPTION.get(setting.flag, setting.flag) == flag
        if same and flag == "-c":  # it stands for two fields
            same = setting.arguments[0].isalpha() == (field == "checkpoint_when")
        return None if same and (setting.soft == soft or flag not in ("-l", "-q")) else setting

    return _rewritten(script, remainder, None if arguments is None else Setting(flag, arguments, soft))


def with_resources(script: str, names: Collection[str], requests: str, others: bool = False) -> str:
    """The script with `requests` in place of its hard requests for these names; with `others`, for all but these."""

    def remainder(setting: Setting) -> Setting | None:
        if setting.flag != "-l" or setting.soft:
            return setting
        entries = setting.arguments[0].replace(",", " ").split()
        kept = [entry for entry in entries if (entry.partition("=")[0] in names) == others]
        return setting if kept == entries else Setting("-l", _listed(kept), False) if kept else None

    return _rewritten(script, remainder, Setting("-l", [requests], False) if requests else None)


def _rewritten(script: str, remainder: Remainder, new: Setting | None) -> str:
    """`new` takes the place of the first setting that changes, or else a line after the last option."""
    lines: list[str | None] = [*script.split("\n")]
    options = _option_lines(script.split("\n"))
    for number, settings in options.items():
        left: list[Setting | None] = []
        for setting in settings:
            left.append(remainder(setting))
            if new and left[-1] != setting:
                left, new = [*left, new], None
        if left != settings:
            words = [word for setting in filter(None, left) for word in (setting.flag, *setting.arguments)]
            lines[number] = _line(words, _comment(lines[number] or "")) if words else None
    if new:
        after_soft = any(setting.flag == "-soft" for settings in options.values() for setting in settings)
        lead = ["-soft"] if new.soft else ["-hard"] if after_soft and new.flag in ("-l", "-q") else []
        place = max(options) + 1 if options else int(script.startswith("#!"))
        lines.insert(place, _line([*lead, new.flag, *new.arguments]))
    return "\n".join(line for line in lines if line is not None)


def _option_lines(lines: list[str]) -> dict[int, list[Setting]]:
    """By line number. A line that cannot be read is left for its author to mend."""
    counts = {}
    for number, line in enumerate(lines):
        if line.startswith(PREFIX) and "-@" not in line:
            with suppress(Invalid):
                counts[number] = len(Reader(str).script(line, PREFIX))
    # Read together, since -soft can reach into the next line.
    settings = iter(Reader(str).script("\n".join(lines[number] for number in counts), PREFIX))
    return {number: [next(settings) for _ in range(count)] for number, count in counts.items()}


def _comment(line: str) -> str:
    return next((line[word.start() :] for word in WORD.finditer(line, len(PREFIX)) if word[0] == "#"), "")


def _line(words: list[str], comment: str = "") -> str:
    return " ".join([PREFIX, *map(_quoted, words), *filter(None, [comment])])


def _quoted(word: str) -> str:
    if "\n" in word or "\r" in word:
        raise Invalid(f"a {PREFIX} line cannot hold the line break in {word[:80]!r}")
    return word if PLAIN_WORD.fullmatch(word) else '"' + word.replace('"', '"\'"\'"') + '"'
