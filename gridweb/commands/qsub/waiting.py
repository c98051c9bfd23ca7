"""qsub -now y and -sync y. The front end carries the state from one look to the next, across restarts too."""

from typing import Annotated

import msgspec
from msgspec import Meta

from gridweb import wake
from gridweb.commands.call import Call
from gridweb.commands.formats import as_json
from gridweb.commands.outcomes import task_texts
from gridweb.jobs.results import Result, signal_name
from gridweb.language.errors import Invalid
from gridweb.services import control, jobs
from gridweb.services.endings import endings_since
from gridweb.services.jobs import Id
from gridweb.services.targets import Target


class Wait(msgspec.Struct, array_like=True):
    job: Id
    for_start: bool
    for_end: bool
    terse: bool
    cursor: Id = 0
    status: Annotated[int, Meta(ge=0, le=255)] = 0  # of the first task that did not succeed


def begin(call: Call, wait: Wait) -> None:
    if wait.for_start:
        call.warn("Waiting for immediate job to be scheduled.\n")
    _go_on(call, wait)


def resume(call: Call, state: str) -> None:
    try:
        wait = msgspec.json.decode(state, type=Wait)
    except ValueError:
        raise Invalid("qsub came back without the state that it was given") from None
    if call.sent.interrupted:
        control.delete(call.caller, [Target(str(wait.job))])
        call.fail(f"Interrupted! Job {wait.job} is deleted.")
        return
    if wait.for_start:
        _look_for_start(call, wait)
    if wait.for_end and not wait.for_start:
        _look_for_ends(call, wait)
    _go_on(call, wait)


def _go_on(call: Call, wait: Wait) -> None:
    if wait.for_start or wait.for_end:
        call.come_back(as_json(wait), wake.job(wait.job))
    else:
        call.status = wait.status


def _look_for_start(call: Call, wait: Wait) -> None:
    finished = jobs.existing_job(wait.job).finished_at is not None  # read first: it may run and end meanwhile
    if jobs.runs_of(wait.job, limit=1):
        call.warn(f"Your immediate job {wait.job} has been successfully scheduled.")
        wait.for_start = False
    elif finished:
        call.warn("Your qsub request could not be scheduled; try again later.")
        wait.for_start, wait.for_end, wait.status = False, False, 1


def _look_for_ends(call: Call, wait: Wait) -> None:
    job, results, withdrawn, wait.cursor = endings_since(wait.job, wait.cursor)

    def name(task: object) -> str:
        return f"{job.id}.{task}" if job.is_array else str(job.id)

    for task, result in results:
        if result.final:
            _report(call, wait, name(task), result)
        elif result.fate == "error" and call.sent.terminal:
            call.warn(f"Job {name(task)} waits in the error state for qmod -cj or qdel: {result.reason}")
    for text in task_texts(withdrawn):
        _report(call, wait, name(text), None)
    wait.for_end = job.finished_at is None


def _report(call: Call, wait: Wait, name: str, result: Result | None) -> None:
    if result is None or (result.exit_status is None and not result.signal):
        call.warn(f"Unable to run job {name}" + (f": {result.reason}" if result and result.fate == "failed" else ""))
    elif wait.terse:
        pass
    elif result.signal:
        call.say(f"Job {name} exited because of signal {signal_name(result.signal)}")
    else:
        call.say(f"Job {name} exited with exit code {result.exit_status}.")
    if not wait.status and not (result and result.fate == "succeeded"):
        wait.status = (result and result.exit_status) or 1
