"""A live Grid Engine, asked through its own commands. Nothing there is changed. No Django."""

import os
import re
import shutil
import subprocess
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from gridweb.language.configuration.layout import GLOBAL_FILE, LAYOUT, PLACEHOLDER, Files, path_of
from gridweb.language.errors import Invalid, Unavailable
from gridweb.language.option_sources import WORD
from gridweb.moving import folders
from gridweb.moving.progress import progress
from gridweb_agent import launchers

PATIENCE_SECONDS = 120
WITH_GLOBAL = "configurations", "execution"  # their lists leave it out
NONE_DEFINED = re.compile(r"no .*(defined|element|found)", re.IGNORECASE)
DEFAULT_OPTIONS = "sge_request", "sge_qstat"  # files there, and settings here
ALIASES = "sge_aliases", "host_aliases"


class Source(NamedTuple):
    files: Files
    accounting: Path
    last_job: int  # as far as it is known beside the accounting file
    notes: list[str]


def saved(directory: Path) -> Source:
    files, notes = folders.read(directory)
    counter = directory / "jobseqnum"
    numbers = re.findall("[0-9]{1,10}", counter.read_text(errors="replace")) if counter.exists() else []
    cell = directory / "cell"
    return Source(files, cell / "accounting", max(map(int, numbers), default=0), notes + _take_cell(cell, files))


def live(qconf: str | None) -> Source:
    program = _find(qconf)
    common = Path(os.environ.get("SGE_ROOT", "/var/lib/gridengine"), os.environ.get("SGE_CELL", "default"), "common")
    files = _configuration(program)
    notes = _take_cell(common, files)
    jobs = _numbers(_ask(program.with_name("qstat"), "-u", "*"))
    for what, numbers in (
        ("unfinished jobs", jobs),
        ("advance reservations", _numbers(_ask(program.with_name("qrstat"), "-u", "*"))),
    ):
        if numbers:
            notes.append(f"{what} stay with Grid Engine: {_some(numbers)}")
    for state, word in ("d", "disabled"), ("s", "suspended"):
        if closed := _ask(program.with_name("qselect"), "-qs", state, may_fail=True).split():
            notes.append(f"queue instances that are {word} there will be open here: {_some(closed)}")
    return Source(files, common / "accounting", max(map(int, jobs), default=0), notes)


def _find(qconf: str | None) -> Path:
    candidates = [shutil.which(qconf or "qconf", path=directory) for directory in os.get_exec_path()]
    for found in map(Path, filter(None, candidates)):
        if qconf or not launchers.is_ours(found):
            return found.absolute()
    raise Invalid(f"{qconf} is no program" if qconf else "Grid Engine's qconf is not in PATH: name it with --qconf")


def _configuration(qconf: Path) -> Files:
    files: Files = {}
    questions: dict[str, list[str]] = {}
    for entry, place in LAYOUT.items():
        if not place.names:
            questions[entry] = [place.show]
            continue
        files[f"{entry}/{PLACEHOLDER}"] = ""
        for name in _ask(qconf, place.names).split() + ["global"] * (entry in WITH_GLOBAL):
            questions[path_of(entry, name)] = [place.show, name]
    with progress("Asking qconf", len(questions)) as advance:
        for path, arguments in questions.items():
            files[path] = _ask(qconf, *arguments)
            advance(1)
    return files


def _ask(program: Path, *arguments: str, may_fail: bool = False) -> str:
    asked, env = " ".join([str(program), *arguments]), os.environ | {"SGE_SINGLE_LINE": "1", "LC_ALL": "C"}
    try:
        done = subprocess.run(
            [program, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=env,
            encoding="utf-8",
            errors="surrogateescape",
            timeout=PATIENCE_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise Unavailable(f"{asked} did not answer in {PATIENCE_SECONDS} s") from None
    said = (done.stderr + done.stdout).strip()
    if NONE_DEFINED.fullmatch(said) or (done.returncode and may_fail):
        return ""
    if done.returncode:
        raise Unavailable(f"{asked} failed: {said}")
    return done.stdout


def _numbers(listing: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"(?m)^ *([0-9]{1,10}) ", listing)))


def _some(names: list[str]) -> str:
    return ", ".join(names[:10]) + f" and {len(names) - 10} more" * (len(names) > 10)


def _take_cell(common: Path, files: Files) -> list[str]:
    """Adds the default options to the global configuration. Returns notes on the rest."""
    for name in DEFAULT_OPTIONS:
        if GLOBAL_FILE in files and (words := _words(common / name)):
            files[GLOBAL_FILE] += f"\n{name} {' '.join(words)}\n"
    return [f"{common / name} is not carried over" for name in ALIASES if _words(common / name)]


def _words(path: Path) -> list[str]:
    lines = path.read_text("utf-8-sig", "surrogateescape").splitlines() if path.is_file() else []
    return [word for line in lines for word in takewhile("#".__ne__, (found[0] for found in WORD.finditer(line)))]
