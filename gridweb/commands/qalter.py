"""qalter: changes submitted jobs."""

from collections import deque
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from django.db import transaction
from msgspec.structs import replace

from gridweb.commands import holds
from gridweb.commands.arguments import JOB_LIST, TASKS, USERS, Arguments, chosen_jobs, usage
from gridweb.commands.call import Call
from gridweb.commands.job_text import of_kind
from gridweb.commands.outcomes import refuse, why_unchanged
from gridweb.commands.submitting import NO_QUEUES, QUESTIONS, asked_fields, classic_exits, surroundings, verdict
from gridweb.jobs.predecessors import FIELDS as DEPENDENCIES
from gridweb.language.errors import Invalid, NotFound, Refusal
from gridweb.language.option_sources import BadOption, Reader, Setting, gather
from gridweb.language.options import OPTIONS, Option
from gridweb.language.spec import JobSpec
from gridweb.services import alteration, listing
from gridweb.services.alteration import Alteration
from gridweb.services.targets import Outcome, Target, unfinished

ONLY_AT_SUBMISSION = "-ar", "-b", "-C", "-clear", "-jsv", "-now", "-shell", "-sync", "-terse", "-verify"
OWN = {
    "-h": Option(
        "-h", "u|o|s|U|O|S|n", "set the user's, operator's or system's hold; capitals release, n releases all"
    ),
    "-t": Option(*TASKS),
    "-u": Option(*USERS),
}
TABLE = {flag: option for flag, option in OPTIONS.items() if flag not in ONLY_AT_SUBMISSION} | OWN
USAGE = usage(
    "qalter [options] job... [-- arguments]",
    TABLE.values(),
    JOB_LIST,
    "A list, such as that of -l or -v, replaces the job's. A running task keeps what it started with.",
)
KINDS = {field: kind for kind, field in DEPENDENCIES.items()}
# In the order in which Grid Engine reports them.
NUMBERS = {"override_tickets": "override tickets", "priority": "scheduling priority", "job_share": "job share"}
WORDS = {
    "start_after": "start time",
    "deadline": "deadline time",
    "account": "account",
    "checkpoint": "checkpointing environment",
    "checkpoint_when": "checkpoint occasions",
    "checkpoint_interval": "checkpoint interval",
    "workdir": "working directory",
    "stderr": "stderr path list",
    "stdin": "stdin path list",
    "reserve": "reservation behaviour",
    "merge": "output merge behaviour",
    "resources": "hard resource list",
    "soft_resources": "soft resource list",
    "mail_when": "mail options",
    "mail_to": "mail list",
    "name": "job name",
    "after": "job id hold list",
    "after_tasks": "job id hold array list",
    "after_success": "job id hold on success list",
    "after_failure": "job id hold on failure list",
    "notify": "notify behaviour",
    "stdout": "stdout path list",
    "project": "project",
    "parallel": "parallel environment",
    "queues": "hard queue list",
    "soft_queues": "soft queue list",
    "master_queues": "master hard queue list",
    "rerun": "restart behaviour",
    "interpreter": "shell list",
    "env": "environment",
    "args": "script arguments",
    "context": "context",
    "max_running": "task concurrency",
    "binding": "binding",
}


class Change(NamedTuple):
    call: Call
    settings: list[Setting]
    fields: dict[str, Any]

    def apply(self, spec: JobSpec) -> JobSpec:
        """-ac and -dc edit what the job has."""
        if "context" not in self.fields:
            return replace(spec, **self.fields)
        edited = gather([self.settings], surroundings(self.call), {"context": dict(spec.context)})
        return replace(spec, **self.fields | {"context": edited.fields["context"]})


def run(call: Call) -> None:
    with classic_exits(call, "qalter"):
        settings, own, args = _read(call)
        fields = asked_fields(call, gather([settings], surroundings(call), {} if args is None else {"args": args}))
        verify, (targets, users) = fields.pop("verify", "none"), chosen_jobs(own)
        if not (settings or args is not None or "-h" in own):
            raise BadOption("no option says what to change; -help lists them")
        change = Change(call, settings, fields)
        try:
            if verify != "none":
                _verify(call, targets, users, change, verify)
            if verify not in QUESTIONS:
                _alter(call, targets, users, change, own.text("-h"))
        except Refusal as refusal:
            call.stdout.clear()  # all of it was rolled back
            refuse(call, refusal.message)


def _read(call: Call) -> tuple[list[Setting], Arguments, list[str] | None]:
    """The submit options, qalter's own with the jobs, and the script's new arguments. Options may follow jobs."""
    reader, words = Reader(call.file, TABLE), deque(call.sent.argv)
    settings: list[Setting] = []
    own: list[str] = []
    while words and words[0] != "--":
        for setting in reader.command_line(words):
            if setting.flag in OWN:
                own += setting.flag, *setting.arguments
            else:
                settings.append(setting)
        if words and words[0] != "--":
            own.append(words.popleft())
    return settings, Arguments(own, holds.FLAGS, operands=True), list(words)[1:] if words else None


def _verify(call: Call, targets: list[Target], users: list[str], change: Change, verify: str) -> None:
    for target in targets:
        if not (found := unfinished(target.job, users or ["*"])):
            raise NotFound(f'denied: job "{target.job}" does not exist')
        for job in found:
            possible, answer = verdict(
                alteration.preview(job.id, change.apply), "poke" if verify == "poke" else "verify"
            )
            if verify in QUESTIONS:
                call.say(answer)
                call.status |= not possible
            elif not possible and verify == "error":
                raise Invalid(answer)
            elif not possible:
                call.say(f"warning: {NO_QUEUES}")


def _alter(call: Call, targets: list[Target], users: list[str], change: Change, hold_letters: str) -> None:
    edit = Alteration(call.caller, targets, change.apply, users) if change.fields or not hold_letters else None
    with transaction.atomic():
        refused = _change_holds(call, targets, users, hold_letters)
        outcomes = edit.commit() if edit else []
    if edit:
        refused = [outcome for outcome in outcomes if outcome.refusal]
        altered = [outcome.job.id for outcome in outcomes if outcome.job and not outcome.refusal]
        call.say_all(_report(call, altered, change.fields))
    for outcome in refused:
        refuse(call, why_unchanged(call, outcome, users))


def _change_holds(call: Call, targets: list[Target], users: list[str], letters: str) -> list[Outcome]:
    letters = letters.replace("n", "UOS")
    wanted = "".join(letter for letter in letters if not letter.isupper())
    unwanted = "".join(letter.lower() for letter in letters if letter.isupper())
    refused = []
    for kinds, on in (holds.parse_kinds(wanted), True), (holds.parse_kinds(unwanted), False):
        if kinds:
            refused = holds.change_holds(call, targets, users, kinds, on)
    return refused


def _report(call: Call, job_ids: list[int], fields: dict[str, Any]) -> Iterator[str]:
    numbers, others = ([field for field in table if field in fields] for table in (NUMBERS, WORDS))
    requests = listing.requests_of(job_ids) if KINDS.keys() & fields else {}
    for job_id in job_ids:
        for field in numbers:
            yield f"{call.caller} sets {NUMBERS[field]} of job {job_id} to {fields[field]}"
        for field in others:
            yield f"modified {WORDS[field]} of job {job_id}"
            if field == "parallel":
                yield f"modified slot range of job {job_id}"
            elif field in KINDS:
                blocking = list(map(str, of_kind(requests[job_id].predecessors, KINDS[field])))
                exited = {str(other) for other in fields[field] if str(other).isdigit()} - set(blocking)
                yield f"   blocking jobs: {_listed(blocking)}\n   exited jobs:   {_listed(sorted(exited, key=int))}"


def _listed(ids: Collection[str]) -> str:
    return ",".join(ids) or "NONE"
