"""qrsh: runs a command or a shell as a job, or a task within a parallel job, with the caller's streams."""

from collections import deque
from collections.abc import Mapping

from msgspec.structs import astuple

from gridweb.commands.arguments import usage
from gridweb.commands.call import Attach, Call
from gridweb.commands.submitting import (
    announce,
    asked_fields,
    classic_exits,
    default_settings,
    submitters_variables,
    surroundings,
    to_submit,
)
from gridweb.jobs.rows import job_number
from gridweb.language.errors import Invalid, Refusal
from gridweb.language.option_sources import BadOption, Reader, Setting, gather
from gridweb.language.option_values import parse_answer
from gridweb.language.options import OPTIONS, Option, Request
from gridweb.language.spec import LOGIN_SHELL, JobSpec
from gridweb.services import pe_tasks, submission

FOR_BATCH_JOBS = frozenset({"-b", "-C", "-hold_jid_ad", "-i", "-r", "-sync", "-t", "-tc", "-terse"})
OWN = {
    option.flag: option
    for option in (
        Option("-b", "y", "the command is one of the execution host, as always"),
        Option("-inherit", "", "start a task of the parallel job in JOB_ID; the host comes before the command"),
        Option("-noshell", "", "run the command without a shell"),
        Option("-nostdin", "", "give the command no input"),
        Option("-pty", "y|n", "whether it gets a terminal; by default only a shell does"),
        Option("-verbose", "", "tell the job's id"),
    )
}
TABLE = dict(sorted(({flag: OPTIONS[flag] for flag in OPTIONS.keys() - FOR_BATCH_JOBS} | OWN).items()))
FOR_TASKS = frozenset({*OWN, "-cwd", "-wd", "-v", "-V", "-now"})
USAGE = usage(
    "qrsh [options] [command [arguments]]",
    TABLE.values(),
    "With no command it starts a login shell. A job that cannot start at once is given up, unless -now n.",
    "-o, -e and -j are for what prologs and epilogs write.",
)


def run(call: Call, table: Mapping[str, Option] = TABLE, name: str = "qrsh") -> None:
    with classic_exits(call, name):
        reader, words = Reader(call.file, table), deque(call.sent.argv)
        given = reader.command_line(words)
        if words and words[0] == "--":
            words.popleft()
        if not any(setting.flag == "-inherit" for setting in given):
            _start_job(call, given, list(words), name)
        else:
            host = words.popleft() if words else ""
            _start_task(call, given + reader.command_line(words), host, list(words))


def _start_job(call: Call, given: list[Setting], words: list[str], name: str) -> None:
    if words and name == "qlogin":
        raise BadOption(f'invalid option argument "{words[0][:80]}": qrsh runs commands')
    request, spec, reads = _read(call, default_settings(call, Reader(call.file)), given, words)
    spec.immediate, spec.rerun = request.fields.get("immediate", True), False
    spec.submit_env = submitters_variables(call)
    if not words:
        spec.name = spec.name or ("QLOGIN" if name == "qlogin" else "QRLOGIN")
    if not (verified := to_submit(call, request, spec)):
        return
    (job,) = submission.submit(call.caller, [verified], call.sent.key)
    if name == "qlogin" or any(setting.flag == "-verbose" for setting in given):
        announce(call, job, terse=False)
    call.attach = Attach((job.id, 0, 0, 0), reads, verified.attachment == "terminal")


def _start_task(call: Call, given: list[Setting], host: str, words: list[str]) -> None:
    for setting in given:
        if setting.flag not in FOR_TASKS:
            raise BadOption(f"{setting.flag} cannot go with -inherit: a task has what its job was granted")
    if not words:
        raise Invalid('error: usage with "-inherit" option: "qrsh -inherit ... <host> <command> [args]"')
    env = call.sent.env
    if (job := job_number(env.get("JOB_ID", ""))) is None:
        raise Invalid('error: "qrsh" called with option "-inherit", but "JOB_ID" not set in environment')
    _, spec, reads = _read(call, [], given, words)
    try:
        task = job_number(env.get("SGE_TASK_ID", "")) or 1
        key = pe_tasks.start(call.caller, job, task, host, spec, call.sent.key)
    except Refusal as refusal:
        raise Invalid(f"error: executing task of job {job} failed: {refusal.message}") from None
    if any(setting.flag == "-verbose" for setting in given):
        call.warn(f'Starting task {key.member} of job {job} at host "{host}"')
    call.attach = Attach(astuple(key), reads, spec.attachment == "terminal")


def _read(
    call: Call, defaults: list[list[Setting]], given: list[Setting], words: list[str]
) -> tuple[Request, JobSpec, bool]:
    """Also says whether the caller's input goes to the command. Defaults that are for batch jobs do not apply."""
    own = {flag: arguments for flag, arguments, _ in given if flag in OWN}
    if not _answer(own, "-b", True):
        raise BadOption("-b n is not supported: name a script that the execution host has, or use qsub")
    kept = TABLE.keys() - OWN.keys()
    sources = [[setting for setting in source if setting.flag in kept] for source in (*defaults, given)]
    request = gather(sources, surroundings(call))
    spec = JobSpec(**asked_fields(call, request), command=words[0] if words else LOGIN_SHELL, args=words[1:])
    spec.use_shell = not words or (spec.use_shell and "-noshell" not in own)
    if words and (wrapper := call.sent.env.get("QRSH_WRAPPER")):
        spec.command, spec.args, spec.use_shell = wrapper, words, False
    spec.attachment = "terminal" if _answer(own, "-pty", not words) else "pipes"
    if spec.attachment == "terminal" and "TERM" in call.sent.env:
        spec.env = {"TERM": call.sent.env["TERM"], **spec.env}
    return request, spec, "-nostdin" not in own


def _answer(own: Mapping[str, list[str]], flag: str, default: bool) -> bool:
    try:
        return parse_answer(own[flag][0]) if flag in own else default
    except Invalid as error:
        raise BadOption(f'invalid option argument "{flag} {own[flag][0][:80]}": {error.message}') from None
