"""The submit options, and what each does to a job. qsub, qalter, qresub, `#$` lines and request files share them."""

import posixpath
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import Any, NamedTuple

from gridweb.language.binding import binding_text
from gridweb.language.checkpoints import NEVER, OCCASIONS
from gridweb.language.errors import Invalid
from gridweb.language.option_values import (
    parse_answer,
    parse_integer,
    parse_list,
    parse_moment,
    parse_resources,
    parse_variables,
)
from gridweb.language.paths import parse_paths
from gridweb.language.spec import Parallel
from gridweb.language.validation import parse_slots
from gridweb.language.values import parse_time

VERIFY = {"n": "none", "w": "warn", "e": "error", "p": "poke", "v": "verify"}
MAIL_OCCASIONS = "abes"
MAX_VERIFIERS = 16


class Surroundings(NamedTuple):
    """What the options may ask about the submitter."""

    directory: str | None  # None stands for the home
    zone: tzinfo | None
    environment: Callable[[], Mapping[str, str]]
    read_file: Callable[[str], str]


@dataclass
class Request:
    """What the options so far ask for."""

    surroundings: Surroundings
    fields: dict[str, Any] = field(default_factory=dict)  # of a JobSpec; only those that were asked for
    soft: bool = False  # whether the option in hand stands after -soft
    binary: bool = False
    prefix: str = "#$"
    export_all: bool = False
    sync: bool = False
    terse: bool = False
    show_only: bool = False
    verifiers: list[str] = field(default_factory=list)


class Option(NamedTuple):
    flag: str
    arguments: str  # one word for each
    help: str
    apply: Callable[..., None] | None = None  # None for those that steer the reading of the others


def _set(name: str, parse: Callable[[str], object] = str) -> Callable[[Request, str], None]:
    return lambda request, text: request.fields.update({name: parse(text)})


def _turn_on(name: str) -> Callable[[Request], None]:
    return lambda request: request.fields.update({name: True})


def _prefer(name: str, parse: Callable[[str], object] = parse_answer) -> Callable[..., None]:
    """For what steers qsub itself, and is no part of the job."""
    return lambda request, text="y": setattr(request, name, parse(text))


def _extend(name: str, parse: Callable[[str], object] = str) -> Callable[[Request, str], None]:
    def apply(request: Request, text: str) -> None:
        if text.upper() == "NONE":
            request.fields[name] = []
        else:
            request.fields.setdefault(name, []).extend(map(parse, parse_list(text)))

    return apply


def _only(usual: object, parse: Callable[[str], object], feature: str) -> Callable[[Request, str], None]:
    """For an option that is accepted where it asks for what happens anyway."""

    def apply(request: Request, text: str) -> None:
        if parse(text) != usual:
            raise Invalid(f"Gridweb has no {feature}")

    return apply


def _count(text: str) -> int:
    return parse_integer(text, 0, 2**31 - 1)


def _job_id(text: str) -> int:
    return parse_integer(text, 1, 10**10 - 1)


def _job_reference(text: str) -> str:
    return str(_job_id(text)) if text[0].isdigit() else text


def _unless_none(text: str) -> str | None:
    return None if text == "NONE" else text


def _name(text: str) -> str:
    if "/" in text:
        raise Invalid("a name must not contain /")
    return text


def _paths(text: str) -> str:
    parse_paths(text)
    return text


def _verification(text: str) -> str:
    if text not in VERIFY:
        raise Invalid(f"give one of {', '.join(VERIFY)}")
    return VERIFY[text]


def _moment(name: str) -> Callable[[Request, str], None]:
    return lambda request, text: request.fields.update({name: parse_moment(text, request.surroundings.zone)})


def _work_here(request: Request) -> None:
    request.fields["workdir"] = request.surroundings.directory


def _work_in(request: Request, path: str) -> None:
    rooted = not path or path.startswith(("~", "$HOME"))
    request.fields["workdir"] = path if rooted else posixpath.join(request.surroundings.directory or "", path)


def _resources(request: Request, text: str) -> None:
    asked = parse_resources(text) if text else {}  # scripts write -l "$MORE"
    merge_by_name(request.fields.setdefault("soft_" * request.soft + "resources", {}), asked)


def merge_by_name(earlier: dict[str, Any], later: Mapping[str, Any]) -> None:
    """The later entries also come last, so that they win over a resource's other name."""
    for name, value in later.items():
        earlier.pop(name, None)
        earlier[name] = value


def _queues(request: Request, text: str) -> None:
    _extend("soft_" * request.soft + "queues")(request, text)


def _parallel(request: Request, name: str, slots: str) -> None:
    parse_slots(slots)
    request.fields["parallel"] = Parallel(name, slots)


def _binding(request: Request, *words: str) -> None:
    request.fields["binding"] = binding_text(" ".join(words))


def _mail_when(request: Request, text: str) -> None:
    letters = "".join(parse_list(text))
    if not set(letters) <= set(MAIL_OCCASIONS + "n"):
        raise Invalid("give any of a, b, e and s, or n")
    wanted = "" if "n" in letters else request.fields.get("mail_when", "") + letters
    request.fields["mail_when"] = "".join(letter for letter in MAIL_OCCASIONS if letter in wanted)


def _checkpoint_occasions(request: Request, text: str) -> None:
    if text == NEVER:
        request.fields.update(checkpoint=None, checkpoint_when="", checkpoint_interval=0)
    elif text and set(text) <= set(OCCASIONS):
        request.fields["checkpoint_when"] = "".join(letter for letter in OCCASIONS if letter in text)
    elif text.lstrip(":")[:1].isdigit() and 1 <= (seconds := parse_time(text)) < 2**31:
        request.fields["checkpoint_interval"] = int(seconds)
    else:
        raise Invalid("give any of s, m, x and r, or n, or an interval of 1 s or more")


def _variables(request: Request, text: str) -> None:
    variables = request.fields.setdefault("env", {})
    for name, value in parse_variables(text):
        variables[name] = request.surroundings.environment().get(name, "") if value is None else value


def _add_context(request: Request, text: str) -> None:
    request.fields.setdefault("context", {}).update((name, value or "") for name, value in parse_variables(text))


def _delete_context(request: Request, text: str) -> None:
    context = request.fields.setdefault("context", {})
    for name in parse_list(text):
        context.pop(name, None)


def _set_context(request: Request, text: str) -> None:
    request.fields["context"] = {}
    _add_context(request, text)


def _add_verifier(request: Request, url: str) -> None:
    if len(request.verifiers) == MAX_VERIFIERS:
        raise Invalid(f"give at most {MAX_VERIFIERS} verifiers")
    request.verifiers.append(url)


OPTIONS = {
    option.flag: option
    for option in (
        Option("-@", "file", "read more options from a file"),
        Option("-a", "date_time", "start no earlier than [[CC]YY]MMDDhhmm[.SS]", _moment("start_after")),
        Option("-A", "account", "book the job's usage to this account", _set("account")),
        Option("-ac", "name[=value],...", "add to the job's context", _add_context),
        Option("-ar", "id", "run in this advance reservation", _set("advance_reservation", _job_id)),
        Option("-b", "y|n", "run a command of the execution host, not a script", _prefer("binary")),
        Option("-binding", "[set|env|pe] strategy", "bind the job to cores: linear:2, striding:2:4...", _binding),
        Option("-c", "s|m|x|r|n|interval", "when checkpoints are taken, or how often", _checkpoint_occasions),
        Option("-C", "prefix", "what marks a script's option lines, in place of #$", _prefer("prefix", str)),
        Option("-ckpt", "name", "run in this checkpoint environment", _set("checkpoint", _unless_none)),
        Option("-clear", "", "forget all earlier options"),
        Option("-cwd", "", "run in the present directory", _work_here),
        Option("-dc", "name,...", "remove from the job's context", _delete_context),
        Option("-dl", "date_time", "grow more urgent until [[CC]YY]MMDDhhmm[.SS]", _moment("deadline")),
        Option("-e", "[host:]path,...", "where errors go", _set("stderr", _paths)),
        Option("-h", "", "hold the job until qrls", _turn_on("hold")),
        Option("-hard", "", "the next -l and -q are needs"),
        Option("-hold_jid", "job,...", "wait until these jobs have ended", _extend("after", _job_reference)),
        Option("-hold_jid_ad", "job,...", "wait for these arrays task by task", _extend("after_tasks", _job_reference)),
        Option("-hold_jid_fail", "id,...", "run only if these jobs fail", _extend("after_failure", _job_id)),
        Option("-hold_jid_ok", "id,...", "run only if these jobs succeed", _extend("after_success", _job_id)),
        Option("-i", "[host:]path,...", "where input comes from", _set("stdin", _paths)),
        Option("-j", "y|n", "write errors to the output file", _set("merge", parse_answer)),
        Option("-js", "shares", "the job's own functional shares", _set("job_share", _count)),
        Option("-jsv", "path", "have this job submission verifier check the job first", _add_verifier),
        Option("-l", "name[=value],...", "ask for resources", _resources),
        Option("-m", "a|b|e|s|n", "mail on abort, begin, end or suspension, or never", _mail_when),
        Option("-M", "address,...", "where mail goes", _set("mail_to", parse_list)),
        Option("-masterq", "queue,...", "where a parallel job's script may run", _extend("master_queues")),
        Option("-N", "name", "the job's name", _set("name", _name)),
        Option("-notify", "", "warn by signal before a stop or a kill", _turn_on("notify")),
        Option("-now", "y|n", "start at once or not at all", _set("immediate", parse_answer)),
        Option("-o", "[host:]path,...", "where output goes", _set("stdout", _paths)),
        Option("-ot", "tickets", "override tickets, from an operator", _set("override_tickets", _count)),
        Option("-p", "priority", "from -1023 to 1024", _set("priority", lambda text: parse_integer(text, -1023, 1024))),
        Option("-P", "project", "the job's project", _set("project", _unless_none)),
        Option("-pe", "name slots", "ask for slots in a parallel environment: 4, 2-8, 2-", _parallel),
        Option("-pty", "n", "no terminal", _only(False, parse_answer, "terminals for batch jobs")),
        Option("-q", "queue,...", "where the job may run", _queues),
        Option("-r", "y|n", "whether the job may be run again", _set("rerun", parse_answer)),
        Option("-R", "y|n", "reserve room, so that later jobs cannot delay it", _set("reserve", parse_answer)),
        Option("-S", "[host:]path,...", "the script's interpreter", _set("interpreter", _paths)),
        Option("-sc", "name[=value],...", "replace the job's context", _set_context),
        Option("-shell", "y|n", "whether a -b y command goes through a shell", _set("use_shell", parse_answer)),
        Option("-soft", "", "the next -l and -q are wishes"),
        Option("-sync", "y|n", "wait for the job, and exit as it did", _prefer("sync")),
        Option("-t", "n[-m[:s]],...", "make an array of these tasks", _set("tasks")),
        Option("-tc", "count", "run at most this many tasks at a time", _set("max_running", _count)),
        Option("-terse", "", "print only the job's id", _prefer("terse")),
        Option("-v", "name[=value],...", "pass these variables to the job", _variables),
        Option("-V", "", "pass all variables to the job", _prefer("export_all")),
        Option("-verify", "", "show the job, and do not submit it", _prefer("show_only")),
        Option(
            "-w", "e|w|n|p|v", "refuse, or warn of, a job that cannot run; or only ask", _set("verify", _verification)
        ),
        Option("-wd", "directory", "run in this directory", _work_in),
    )
}
UNSUPPORTED = {
    "-he": "an advance reservation has no error handling to choose",
    "-help": "give it alone",
    "-display": "Gridweb does not forward X11; pass DISPLAY with -v",
    **dict.fromkeys(("-inherit", "-noshell", "-nostdin", "-verbose"), "it is for interactive jobs"),
}
