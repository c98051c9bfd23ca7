"""qsub: submits a job."""

from collections import deque

from gridweb.commands.arguments import usage
from gridweb.commands.call import Call
from gridweb.commands.qsub import waiting
from gridweb.commands.submitting import (
    announce,
    asked_fields,
    classic_exits,
    default_settings,
    submitters_variables,
    surroundings,
    to_submit,
    unable_to_run,
)
from gridweb.commands.verifiers import BadVerifier
from gridweb.language.errors import Conflict, Denied, Invalid, Unavailable
from gridweb.language.option_sources import BadOption, Reader, gather
from gridweb.language.options import OPTIONS, Request
from gridweb.language.spec import JobSpec
from gridweb.services import submission
from gridweb.services.slips import find_slips

USAGE = usage(
    "qsub [options] [script|command|- [arguments]]",
    OPTIONS.values(),
    "Options come from the cluster's sge_request, ~/.sge_request, ./.sge_request, #$ lines and the command line.",
    "The later win. With no script, it is read from standard input.",
)
UNREADABLE = "Unable to read script file because of error"
CANNOT_OPEN, NO_INPUT, NO_VERIFIER = 14, 4, 3  # Grid Engine's exit codes


class NoScript(Invalid):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def run(call: Call) -> None:
    if call.sent.resume is not None:
        waiting.resume(call, call.sent.resume)
        return
    with classic_exits(call, "qsub"):
        try:
            request, spec = _read(call)
        except NoScript as error:
            call.fail(f"{UNREADABLE}: {error.message}", error.status)
            return
        try:
            _submit(call, request, spec)
        except BadVerifier as error:
            call.fail(f"qsub: {error.message}", NO_VERIFIER)
        except (Invalid, Denied, Conflict, Unavailable) as refusal:
            call.fail(unable_to_run(refusal.message))


def _read(call: Call) -> tuple[Request, JobSpec]:
    reader, words, around = Reader(call.file), deque(call.sent.argv), surroundings(call)
    defaults, line = default_settings(call, reader), reader.command_line(words)
    path = words.popleft() if words else "-"
    if path == "--":  # the script's arguments follow, or else the command of -b y
        path = words.popleft() if words and gather([*defaults, line], around).binary else "-"
    request, script = gather([*defaults, line], around), None
    if not request.binary:  # -b and -C decide whether and how the script is read, so they are looked at first
        script = _script(call, path)
        if directives := reader.script(script, request.prefix):
            request = gather([*defaults, directives, line], around)
    if request.binary and path == "-":
        raise BadOption("command required for a binary job")
    spec = JobSpec(**asked_fields(call, request), args=list(words), submit_env=submitters_variables(call))
    if request.binary:
        spec.command = path
    else:
        spec.script, spec.script_name = script, spec.script_name if path == "-" else path
    return request, spec


def _script(call: Call, path: str) -> str:
    if path == "-":
        if not call.stdin():
            raise NoScript("no input read from stdin", NO_INPUT)
        return call.stdin()
    try:
        return call.file(path)
    except Invalid as error:
        raise NoScript(error.message, CANNOT_OPEN) from None


def _submit(call: Call, request: Request, asked: JobSpec) -> None:
    if not (spec := to_submit(call, request, asked)):
        return
    if call.sent.terminal:  # tools parse all that qsub prints
        call.stderr += (f"warning: {slip.message}" for slip in find_slips(call.caller, spec))
    (job,) = submission.submit(call.caller, [spec], call.sent.key)
    announce(call, job, request.terse)
    waiting.begin(call, waiting.Wait(job.id, spec.immediate, request.sync, request.terse))
