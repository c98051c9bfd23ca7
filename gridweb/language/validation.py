"""The checks on a job that need no knowledge of the cluster."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from gridweb.language.binding import binding_text
from gridweb.language.errors import Invalid
from gridweb.language.paths import parse_paths
from gridweb.language.patterns import is_literal
from gridweb.language.spec import JobSpec

MAX_SCRIPT = 4 * 2**20
MAX_STRING = 128 * 2**10 - 1  # Linux's own limit on one argument or variable
MAX_ENVIRONMENT = 2**20  # all arguments and variables together
MAX_NAME = 511
MAX_PATH = 4096
MAX_REQUESTS = 1000  # entries in one list of resources, queues, addresses or context
MAX_PREDECESSORS = 100_000
MAX_PATTERNS = 100  # in one list of jobs, since each is held against every unfinished job
OPEN_END = 9_999_999  # of a slot range

NOT_IN_NAMES = {"/": "Slash", ":": "Colon", "@": "At", "\\": "Backslash", "*": "Asterisk", "?": "Question mark"}
UNPRINTABLE = r"\s\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff"
BAD_IN_NAME = re.compile(rf"[{re.escape(''.join(NOT_IN_NAMES))}{UNPRINTABLE}]")
KEYWORDS = frozenset({"NONE", "ALL", "TEMPLATE"})
NOT_TEXT = re.compile(r"[\x00\ud800-\udc7f\udd00-\udfff]")  # other surrogates stand for bytes
WORD = re.compile(rf"[^{UNPRINTABLE}]{{1,{MAX_PATH}}}")
ADDRESS = re.compile(r"[\w.+=%'-]{1,64}(@[\w.-]{1,255})?", re.ASCII)
SLOT_RANGE = re.compile(r"([0-9]{0,7})(-?)([0-9]{0,7})")


def checked(spec: JobSpec) -> JobSpec:
    """The job as it will be stored: named, and with its script as it would have been saved on Unix."""
    if (spec.script is None) == (spec.command is None):
        raise Invalid("give either a script or a command", "script")
    _check_texts(spec)
    _check_paths(spec)
    _check_lists(spec)
    _check_combinations(spec)
    _check_name(spec.account, "account")
    if spec.name is not None:
        _check_name(spec.name, "name")
        if spec.name[0].isdigit():
            raise Invalid(f'denied: "{spec.name}" is not a valid object name (cannot start with a digit)', "name")
    if spec.binding is not None:
        spec = replace(spec, binding=binding_text(spec.binding))
    return replace(spec, name=spec.name or default_name(spec), script=spec.script and unix_text(spec.script))


def unix_text(script: str) -> str:
    """The first line tells a Windows file from one whose data holds carriage returns on purpose."""
    script = script.removeprefix("\ufeff")
    if script.endswith("\r") and "\n" not in script:
        return script.replace("\r", "\n")
    return script.replace("\r\n", "\n") if script[: script.find("\n") + 1].endswith("\r\n") else script


def default_name(spec: JobSpec) -> str:
    source = spec.command.split()[0] if spec.command else spec.script_name
    name = BAD_IN_NAME.sub("_", source.rpartition("/")[2])[: MAX_NAME // 4]
    return f"_{name}" if not name or name[0].isdigit() or name.upper() in KEYWORDS else name


def parse_slots(text: str) -> tuple[tuple[int, int], ...]:
    """The slot ranges of -pe: `4`, `2-8`, `2-`, `-8`, `1,2,4`."""
    ranges: list[tuple[int, int]] = []
    for piece in text.split(",")[: MAX_REQUESTS + 1]:
        match = SLOT_RANGE.fullmatch(piece.strip())
        if not match or not (match[1] or match[3]) or (match[3] and not match[2]) or len(ranges) == MAX_REQUESTS:
            raise Invalid(f'"{piece}" is not a slot range such as 4, 2-8 or 2-', "parallel")
        low, high = sorted((int(match[1] or 1), int(match[3] or OPEN_END) if match[2] else int(match[1])))
        if low == 0:
            raise Invalid("job rejected: pe range must be greater than 0", "parallel")
        ranges.append((low, high))
    return tuple(sorted(ranges))


def slots_text(ranges: Iterable[tuple[int, int]]) -> str:
    """As a user would write them."""
    return ",".join(f"{low}" if low == high else f"{low}-{high if high < OPEN_END else ''}" for low, high in ranges)


def check_patterns(references: Iterable[str], field: str) -> None:
    if sum(not is_literal(reference) for reference in references) > MAX_PATTERNS:
        raise Invalid(f"a list of jobs may hold at most {MAX_PATTERNS} patterns", field)


def _check_name(name: str, field: str) -> None:
    if bad := BAD_IN_NAME.search(name):
        what = f"{NOT_IN_NAMES[bad[0]]} ('{bad[0]}')" if bad[0] in NOT_IN_NAMES else f"The character {bad[0]!a}"
        raise Invalid(f"{what} not allowed in objectname", field)
    if name.upper() in KEYWORDS:
        raise Invalid(f'Keyword ("{name.upper()}") not allowed as objectname', field)
    if not 0 < len(name) <= MAX_NAME:
        raise Invalid(f"the {field} must have 1 to {MAX_NAME} characters", field)


def _check_texts(spec: JobSpec) -> None:
    if not (spec.script or spec.command or "").strip():
        raise Invalid("the script is empty" if spec.command is None else "the command is empty", "script")
    if spec.script and _size(spec.script, "script") > MAX_SCRIPT:
        raise Invalid(f"the script is larger than {MAX_SCRIPT // 2**20} MiB", "script")
    for name in (*spec.env, *spec.submit_env):
        if not name or "=" in name:
            raise Invalid(f"{name!r} is not a variable's name", "env")
    size = _total("command", [spec.command or "", spec.script_name]) + _total("args", spec.args)
    for field, values in ("env", spec.env), ("submit_env", spec.submit_env), ("context", spec.context):
        size += _total(field, map("=".join, values.items()))
    if size > MAX_ENVIRONMENT:
        raise Invalid(f"the arguments and variables are larger than {MAX_ENVIRONMENT // 2**20} MiB in all", "env")


def _total(field: str, texts: Iterable[str]) -> int:
    total = 0
    for text in texts:
        size = _size(text, field)
        if size > MAX_STRING or "\0" in text:
            raise Invalid(
                f"{text[:40]!r} has a NUL byte, or is longer than the {MAX_STRING} bytes that Linux takes", field
            )
        total += size + 1
    return total


def _size(text: str, field: str) -> int:
    try:
        return len(text.encode(errors="surrogateescape"))
    except UnicodeEncodeError:
        raise Invalid(f"the {field} holds half of a surrogate pair", field) from None


def _check_paths(spec: JobSpec) -> None:
    for field in "workdir", "stdin", "stdout", "stderr", "interpreter":
        if (text := getattr(spec, field)) is None:
            continue
        if not 0 < len(text) <= MAX_PATH or NOT_TEXT.search(text):
            raise Invalid(f"the {field} must be a path of 1 to {MAX_PATH} characters, with no NUL", field)
        try:
            if field != "workdir":
                parse_paths(text)
        except Invalid as error:
            raise Invalid(error.message, field) from None


def _check_lists(spec: JobSpec) -> None:
    for field in "resources", "soft_resources", "queues", "soft_queues", "master_queues", "mail_to", "context":
        if len(getattr(spec, field)) > MAX_REQUESTS:
            raise Invalid(f"{field} has more than {MAX_REQUESTS} entries", field)
    for field in "after", "after_success", "after_failure", "after_tasks":
        if len(getattr(spec, field)) > MAX_PREDECESSORS:
            raise Invalid(f"{field} has more than {MAX_PREDECESSORS} entries", field)
    for field in "queues", "soft_queues", "master_queues", "after", "after_tasks":
        for entry in getattr(spec, field):
            if not WORD.fullmatch(str(entry)):
                raise Invalid(f"{str(entry)[:80]!r} is not a name", field)
    for field in "after", "after_tasks":
        check_patterns(map(str, getattr(spec, field)), field)
    for address in spec.mail_to:
        if not ADDRESS.fullmatch(address):
            raise Invalid(f"{address[:80]!r} is not a mail address", "mail_to")


def _check_combinations(spec: JobSpec) -> None:
    if spec.max_running and not spec.tasks:
        raise Invalid('invalid "task concurrency" value in job request: -tc is for arrays', "max_running")
    if spec.master_queues and not spec.parallel:
        raise Invalid(
            "job rejected: specification of master queue is not allowed for non-parallel jobs", "master_queues"
        )
    if spec.attachment and (spec.script or spec.tasks or spec.stdin):
        raise Invalid("an interactive job has no script, no tasks and no input file", "attachment")
    if (spec.checkpoint_when or spec.checkpoint_interval) and not spec.checkpoint:
        raise Invalid("checkpointing denied: -c needs a checkpoint environment, given with -ckpt", "checkpoint")
    if spec.attachment and spec.checkpoint:
        raise Invalid("an interactive job cannot start again, so it takes no -ckpt", "checkpoint")
    if spec.immediate and (spec.hold or spec.start_after or spec.max_running or spec.has_predecessors):
        raise Invalid("-now y cannot go with a hold, a start time, a dependency or -tc", "immediate")
