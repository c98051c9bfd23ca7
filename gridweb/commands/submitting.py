"""What qsub, qrsh, qalter and qresub share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gridweb.cluster.current import current
from gridweb.commands.call import Call
from gridweb.commands.job_text import describe_spec
from gridweb.commands.verifiers import verified
from gridweb.language.errors import Invalid, LimitReached
from gridweb.language.option_sources import BadOption, BadValue, Reader, Setting
from gridweb.language.options import Request, Surroundings
from gridweb.language.spec import JobSpec
from gridweb.language.validation import checked
from gridweb.scheduler.types import Explanation
from gridweb.services.submission import Submitted, preview
from gridweb_client.shapes import SUBMITTERS_VARIABLES

DEFAULTS = "~/.sge_request", ".sge_request"
TRY_AGAIN = 25
QUESTIONS = "poke", "verify"  # -w p and -w v
NO_QUEUES = "no suitable queues"


def surroundings(call: Call) -> Surroundings:
    return Surroundings(call.sent.cwd or None, call.zone, call.environment, call.file)


def default_settings(call: Call, reader: Reader) -> list[list[Setting]]:
    return [reader.file(text) for text in (current().settings.sge_request, *map(call.defaults, DEFAULTS))]


def submitters_variables(call: Call) -> dict[str, str]:
    env = call.sent.env
    found = {name: env[name] for name in SUBMITTERS_VARIABLES if name in env}
    return found | {"WORKDIR": call.sent.cwd, "HOST": call.caller.host}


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


def to_submit(call: Call, request: Request, spec: JobSpec) -> JobSpec | None:
    """The job as the user's verifiers leave it. None if -verify or -w only asked about it, which is then answered."""
    if request.show_only:
        call.stdout += describe_spec(call, checked(spec))
        return None
    spec = verified(call, request.verifiers, spec)
    if spec.verify not in QUESTIONS:
        return spec
    possible, answer = verdict(preview(call.caller, spec), spec.verify)
    if not possible:
        raise Invalid(answer)
    call.say(answer)
    return None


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
