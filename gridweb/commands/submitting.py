"""What qsub, qalter and qresub share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gridweb.commands.call import Call
from gridweb.language.errors import LimitReached
from gridweb.language.option_sources import BadOption, BadValue
from gridweb.language.options import Request, Surroundings
from gridweb.scheduler.types import Explanation
from gridweb.services.submission import Submitted

TRY_AGAIN = 25
QUESTIONS = "poke", "verify"  # -w p and -w v
NO_QUEUES = "no suitable queues"


def surroundings(call: Call) -> Surroundings:
    return Surroundings(call.sent.cwd or None, call.zone, call.environment, call.file)


@contextmanager
def classic_exits(call: Call, command: str) -> Iterator[None]:
    """Ends the command with Grid Engine's exit code for these refusals."""
    try:
        yield
    except BadOption as error:
        call.fail(f"{command}: {error.message}", 2)
    except BadValue as error:
        call.fail(f"{command}: {error.message}", 7)
    except LimitReached as error:
        call.fail(unable_to_run(error.message), TRY_AGAIN)


def unable_to_run(message: str) -> str:
    return f"Unable to run job: {message}\nExiting."


def asked_fields(call: Call, request: Request) -> dict[str, Any]:
    """With the variables of -V, over which those of -v win."""
    if not request.export_all:
        return request.fields
    return request.fields | {"env": call.environment() | request.fields.get("env", {})}


def announce(call: Call, job: Submitted, terse: bool) -> None:
    if job.warning:
        (call.warn if terse else call.say)(f"warning: {NO_QUEUES}")
    number = f"{job.id}.{job.tasks}" if job.tasks else str(job.id)
    call.say(number if terse else f'Your job{"-array" * bool(job.tasks)} {number} ("{job.name}") has been submitted')


def verdict(explanation: Explanation, question: str) -> tuple[bool, str]:
    """The answer to -w v, which asks about an empty cluster, or to -w p, which asks about this moment."""
    if explanation.standing == "runnable" or (question == "verify" and explanation.standing != "never"):
        return True, "verification: found suitable queue(s)"
    return False, "\n".join([*reason_lines(explanation), f"verification: {NO_QUEUES}"])


def reason_lines(explanation: Explanation) -> list[str]:
    """The sentence, then each cause with some of its queue instances."""
    lines = [explanation.summary]
    for cause in explanation.causes:
        if not cause.instances and cause.text in explanation.summary:
            continue
        named, more = ", ".join(cause.instances[:3]), len(cause.instances) - 3
        where = f"{named} and {more} more" if more > 0 else named or "the whole cluster"
        lines.append(f"{where}: {cause.text}")
    return lines
