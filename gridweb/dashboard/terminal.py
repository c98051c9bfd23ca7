"""A terminal in the browser. The page plays qrsh's part, for an interactive job or for a shell in a running one."""

import msgspec
from django.http import HttpResponse
from django.views.decorators.http import require_GET, require_POST

from gridweb.accounts.content_policy import WITH_INLINE_STYLES
from gridweb.dashboard.job_page import TaskId
from gridweb.dashboard.queries import asked
from gridweb.dashboard.responses import Visit, page, redirect
from gridweb.language.errors import Invalid
from gridweb.language.spec import LOGIN_SHELL, JobSpec
from gridweb.parking import park
from gridweb.services import pe_tasks, streams, submission
from gridweb.services.jobs import Id
from gridweb_agent.wire import POLL_SECONDS, RunKey, decode, encode

VARIABLES = {"TERM": "xterm-256color"}


class JobForm(msgspec.Struct, forbid_unknown_fields=True):
    key: str
    options: str = ""


class ShellForm(msgspec.Struct, forbid_unknown_fields=True):
    task: TaskId = 1


class Place(msgspec.Struct, forbid_unknown_fields=True):
    """Of a shell within a job."""

    task: Id = 0
    attempt: Id = 0
    shell: Id = 0


@require_GET
def choose(request: Visit) -> HttpResponse:
    return page(request, "jobs/terminals.html", {"terminals": streams.open_terminals(request.caller)})


@require_POST
def start_job(request: Visit) -> HttpResponse:
    form = asked(request.POST, JobForm)
    spec = submission.requested({"script": f"#$ -N QLOGIN {form.options}\n"})
    spec.script, spec.command, spec.attachment, spec.rerun = None, LOGIN_SHELL, "terminal", False
    spec.env = VARIABLES | spec.env
    (job,) = submission.submit(request.caller, [spec], form.key)
    return redirect(request, f"/terminal/{job.id}")


@require_POST
def start_shell(request: Visit, job_id: int) -> HttpResponse:
    spec = JobSpec(command=LOGIN_SHELL, attachment="terminal", env=VARIABLES)
    key = pe_tasks.open_shell(request.caller, job_id, asked(request.GET, ShellForm).task, spec)
    return redirect(request, f"/terminal/{job_id}?task={key.task}&attempt={key.attempt}&shell={key.member}")


@require_GET
def screen(request: Visit, job_id: int) -> HttpResponse:
    place = asked(request.GET, Place)
    key = RunKey(job_id, place.task, place.attempt, place.shell)
    job = streams.job_with_terminal(request.caller, key)
    response = page(request, "jobs/terminal.html", {"job": job, "key": key})
    response["Content-Security-Policy"] = WITH_INLINE_STYLES  # xterm.js writes its own
    return response


@require_POST
def exchange(request: Visit) -> HttpResponse:
    try:
        said = decode(request.body, streams.Exchange)
    except ValueError as error:
        raise Invalid(str(error)) from None
    news, topics = streams.exchange(request.caller, said)
    if topics and (parked := park(request, POLL_SECONDS, *topics)):
        return parked
    return HttpResponse(encode(news), "application/json")
