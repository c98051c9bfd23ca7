"""A terminal in the browser. The page plays qrsh's part, for an interactive job or for a shell in a running one."""

from typing import Any

import msgspec
from django.http import HttpResponse, QueryDict
from django.views.decorators.http import require_GET, require_POST

from gridweb import wake
from gridweb.accounts.caller import Caller
from gridweb.accounts.content_policy import WITH_INLINE_STYLES
from gridweb.dashboard.live import LivePage
from gridweb.dashboard.queries import asked
from gridweb.dashboard.responses import Context, Visit, page, redirect
from gridweb.language.directives import read_options
from gridweb.language.errors import Invalid
from gridweb.language.spec import LOGIN_SHELL
from gridweb.parking import park
from gridweb.services import pe_tasks, streams, submission
from gridweb.services.jobs import Id, TaskId, runs_of
from gridweb.services.reasons import why_waiting
from gridweb_agent.wire import POLL_SECONDS, RunKey, decode, encode

VARIABLES = {"TERM": "xterm-256color"}
LOCALE = {"LANG": "C.UTF-8"}  # the page types UTF-8; a shell within a job keeps the job's own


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
    context = {"terminals": streams.open_terminals(request.caller), "shells": streams.open_shells(request.caller)}
    return page(request, "jobs/terminals.html", context)


@require_POST
def start_job(request: Visit) -> HttpResponse:
    form = asked(request.POST, JobForm)
    own, binary = read_options([], "", form.options, None, {})  # first alone, so that no error speaks of a script
    if own.get("rerun") or binary is not None:
        raise Invalid(f"{'-b' if binary is not None else '-r y'} is for batch jobs")
    spec = submission.requested({"script": f"#$ -N QLOGIN {form.options}\n"})
    spec.script, spec.command, spec.attachment, spec.rerun = None, LOGIN_SHELL, "terminal", False
    spec.env = VARIABLES | LOCALE | spec.env
    (job,) = submission.submit(request.caller, [spec], form.key)
    return redirect(request, f"/terminal/{job.id}")


@require_POST
def start_shell(request: Visit, job_id: int) -> HttpResponse:
    key = pe_tasks.open_shell(request.caller, job_id, asked(request.GET, ShellForm).task, VARIABLES)
    return redirect(request, f"/terminal/{job_id}?task={key.task}&attempt={key.attempt}&shell={key.member}")


class Screen(LivePage):
    def __call__(self, request: Visit, **arguments: Any) -> HttpResponse:
        response = super().__call__(request, **arguments)
        response["Content-Security-Policy"] = WITH_INLINE_STYLES  # xterm.js writes its own
        return response


def _screen(caller: Caller, query: QueryDict, job_id: int) -> Context:
    """What is live is why the terminal is silent."""
    place = asked(query, Place)
    key = RunKey(job_id, place.task, place.attempt, place.shell)
    job = streams.job_with_terminal(caller, key)
    suspended = any(run.suspension and not run.ended_at for run in runs_of(job_id, task=place.task or 1))
    return {"job": job, "key": key, "why": None if key.member else why_waiting(job), "suspended": suspended}


screen = Screen(_screen, "jobs/terminal.html", "jobs/terminal_live.html", (wake.job,), every=5)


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
