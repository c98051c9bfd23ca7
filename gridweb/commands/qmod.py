"""qmod: changes the state of queue instances and of running jobs."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from gridweb.commands.arguments import JOB_LIST, Arguments, Flag, parse_targets, usage
from gridweb.commands.call import Call
from gridweb.commands.outcomes import refuse, subjects
from gridweb.language.errors import Invalid, Refusal
from gridweb.language.option_values import parse_list
from gridweb.services import control, jobs, listing, queues
from gridweb.services.queues import QueueAction
from gridweb.services.targets import Outcome, Target

FLAGS = (
    Flag("-c", "job|queue...", "clear the error state"),
    Flag("-cj", "job...", "clear the error state of jobs"),
    Flag("-cq", "queue...", "clear the error state of queues"),
    Flag("-d", "queue...", "disable: start no more jobs there"),
    Flag("-e", "queue...", "enable"),
    Flag("-f", "", "reschedule even jobs that are not rerunnable; other changes never wait for a host anyway"),
    Flag("-r", "job|queue...", "reschedule"),
    Flag("-rj", "job...", "kill jobs, and let them wait again"),
    Flag("-rq", "queue...", "reschedule the jobs that run in these queues"),
    Flag("-s", "job|queue...", "suspend"),
    Flag("-sj", "job...", "suspend jobs"),
    Flag("-sq", "queue...", "suspend queues, with their jobs"),
    Flag("-us", "job|queue...", "resume"),
    Flag("-usj", "job...", "resume jobs"),
    Flag("-usq", "queue...", "resume queues"),
)
VERBS = {"clear": "-c", "reschedule": "-r", "suspend": "-s", "unsuspend": "-us"}
LONG_FLAGS = {f"--{verb}{what}": flag + what[:1] for verb, flag in VERBS.items() for what in ("", "job", "queue")}
LONG_FLAGS |= {"--disable": "-d", "--enable": "-e", "--force": "-f"}
USAGE = usage(
    "qmod [options]",
    FLAGS,
    JOB_LIST,
    "A queue is a name, queue@host or queue@@group, or a pattern.",
    f"The long forms are {', '.join(LONG_FLAGS)}.",
)

ON_QUEUES: dict[str, tuple[QueueAction, str]] = {
    "-c": ("clear", "no error"),
    "-d": ("disable", "disabled"),
    "-e": ("enable", "enabled"),
    "-s": ("suspend", "suspended"),
    "-us": ("resume", "unsuspended"),
}


class JobAction(NamedTuple):
    service: Callable[..., list[Outcome]]
    done: str
    needless: str = ""


ON_JOBS = {
    "-c": JobAction(control.clear_error, "{caller} cleared error state of {job}", "{Job} is not in error state"),
    "-s": JobAction(control.set_suspended, "{user} - suspended {job}", "{user} - {job} is already suspended"),
    "-us": JobAction(
        partial(control.set_suspended, on=False), "{user} - unsuspended {job}", "{user} - {job} is already unsuspended"
    ),
    "-r": JobAction(control.reschedule, "Pushed rescheduling of {job} on host {host}"),
}
FORCED = ON_JOBS | {
    "-s": ON_JOBS["-s"]._replace(done="{user} - forced suspension of {job}"),
    "-us": ON_JOBS["-us"]._replace(done="{caller} forced unsuspension of {job}"),
    "-r": JobAction(partial(control.reschedule, force=True), "Forced rescheduling of {job} on host {host}"),
}
REFUSALS = {
    "not_running": "Modify operation can not be applied on job-array task {id}.{tasks} in pending/hold state",
    "not_rerunnable": "The {job} is not restartable",
    "unknown_task": 'invalid queue or job "{id}"',
    "denied": '{user} - you have no permission to modify job "{id}"',
}


def run(call: Call) -> None:
    arguments = Arguments([LONG_FLAGS.get(word, word) for word in call.sent.argv], FLAGS)
    steps = [(flag, word) for flag, text in arguments.given if flag != "-f" for word in parse_list(text)]
    if not steps:
        raise Invalid(USAGE)
    for flag, word in steps:
        try:
            _step(call, flag, word, force="-f" in arguments)
        except Refusal as refusal:
            refuse(call, refusal.message)


def _step(call: Call, flag: str, word: str, force: bool) -> None:
    verb = flag.rstrip("jq")
    on_queues = flag.endswith("q") or verb not in ON_JOBS
    if flag == verb and not on_queues and not word[0].isdigit():
        on_queues = bool(listing.instances_named([word]))
    if on_queues and verb in ON_QUEUES:
        _change_queues(call, word, *ON_QUEUES[verb], force)
        return
    action = (FORCED if force else ON_JOBS)[verb]
    for outcome in action.service(call.caller, _running_in(word) if on_queues else parse_targets(word)):
        _report(call, outcome, action)


def _change_queues(call: Call, pattern: str, action: QueueAction, state: str, force: bool) -> None:
    wording = "forced state change" if force else "changed state"
    for instance, changed in queues.change_state(call.caller, [pattern], action):
        if changed:
            call.say(f'{call.caller} {wording} of "{instance}" ({state})')
        else:
            call.say(f'Queue instance "{instance}" is already in the specified state: {state}')


def _running_in(pattern: str) -> list[Target]:
    names = listing.instances_named([pattern])
    if not names:
        raise Invalid(f'invalid queue "{pattern}"')
    targets = []
    for job_id, runs in jobs.unfinished_jobs(["*"], only_running=True).runs.items():
        there = [run.task for run in runs if any(f"{part.queue}@{part.host}" in names for part in run.grant.parts)]
        if there:
            targets.append(Target(str(job_id), [range(task, task + 1) for task in there]))
    return targets


def _report(call: Call, outcome: Outcome, action: JobAction) -> None:
    if outcome.job is None:
        refuse(call, f'invalid queue or job "{outcome.target.job}"')
        return
    facts = {"caller": call.caller, "user": call.caller.name, "id": outcome.job.id, "tasks": outcome.tasks}
    if outcome.effect in REFUSALS:
        refuse(call, REFUSALS[outcome.effect].format(job=outcome.run and subjects(outcome)[0], **facts))
        return
    wording = action.needless if outcome.effect == "unchanged" else action.done
    for subject in subjects(outcome):
        call.say(wording.format(job=subject, Job=subject.capitalize(), host=outcome.run and outcome.run.host, **facts))
