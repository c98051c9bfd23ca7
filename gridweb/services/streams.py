"""A qrsh's end of the streams of its interactive job, or of its parallel task."""

import msgspec

from gridweb import wake
from gridweb.accounts.caller import Caller
from gridweb.database.dialect import json_text
from gridweb.dispatch import streams
from gridweb.jobs import members, rows
from gridweb.jobs.changes import changing
from gridweb.jobs.members import Member
from gridweb.jobs.results import Result
from gridweb.jobs.rows import JobRow
from gridweb.language.errors import NotFound
from gridweb.services import control
from gridweb.services.pe_tasks import own_job
from gridweb.services.submission import explain_demand
from gridweb.services.targets import Target
from gridweb_agent.wire import Count, Input, Output, RunKey

NOT_SCHEDULED = 'Your "qrsh" request could not be scheduled, try again later.'


class Exchange(msgspec.Struct):
    stream: tuple[Count, Count, Count, Count]  # a task's RunKey; for an interactive job, its id and zeros
    input: Input = msgspec.field(default_factory=Input)
    wait: bool = False  # for news
    started: bool = True  # if not, the start is news too
    hang_up: bool = False
    explain: bool = False  # a person reads the message, so it need not be just Grid Engine's


class News(msgspec.Struct, omit_defaults=True):
    output: Output | None = None
    status: int | None = None  # comes after all output
    message: str = ""


def exchange(caller: Caller, said: Exchange) -> tuple[News, list[str]]:
    """The news, and the topics to wait on if there is none and the caller would wait."""
    news, topics = _exchange(caller, said)
    return news, topics if said.wait and news == News() else []


def open_terminals(caller: Caller) -> list[JobRow]:
    attachment = f"(SELECT {json_text('spec', 'attachment')} FROM jobs_submission WHERE job_id = id)"
    return rows.jobs_where(f"{rows.UNFINISHED} AND +owner = %s AND {attachment} = 'terminal'", caller.name)


def open_shells(caller: Caller) -> list[Member]:
    """Those in the caller's running jobs."""
    owner = "(SELECT owner FROM jobs_job WHERE jobs_job.id = job_id)"
    return members.where(f"{rows.LIVE} AND +number > 0 AND NOT takes_slot AND {owner} = %s", caller.name)


def job_with_terminal(caller: Caller, key: RunKey) -> JobRow:
    job = own_job(caller, key.job)
    if not (key.member or rows.spec_of(job.id).attachment == "terminal"):
        raise NotFound(f"job {job.id} has no terminal")
    return job


def _exchange(caller: Caller, said: Exchange) -> tuple[News, list[str]]:
    key = RunKey(*said.stream)
    job = own_job(caller, key.job)  # before its run: if the job has finished by now, so has the run
    if said.hang_up:
        _hang_up(caller, key)
        return News(), []
    if key.member:
        if not (task := members.find(key)):
            raise NotFound(f"job {job.id} has no such task")
        return _relay(said, key, task.host, task.outcome), [wake.stream(key)]
    for run in rows.runs_where("job_id = %s AND task = 1 ORDER BY attempt DESC LIMIT 1", job.id):
        if not (result := run.outcome) or result.final:
            return _relay(said, run.key, run.host, result), [wake.stream(run.key), wake.job(job.id)]
    return _without_run(job, said.explain), [wake.job(job.id)]


def _relay(said: Exchange, key: RunKey, host: str, result: Result | None) -> News:
    relay = streams.hear_input(key, host, said.input)
    given, output = relay.input, relay.output
    if not said.wait:
        return News()
    if output and (output.end > given.taken or (given.data and output.taken >= given.end) or not said.started):
        return News(output)
    if not result:
        return News()
    streams.forget(key)
    unusual = result.never_ran or result.failed not in (0, 100) or result.fate == "deleted"
    return News(status=result.shell_status, message=f"error: {result.reason}" if unusual else "")


def _without_run(job: JobRow, explain: bool) -> News:
    if job.finished_at is None:
        return News()
    if not explain:
        return News(status=1, message=NOT_SCHEDULED)
    if not job.demand.immediate:
        return News(status=1, message="The job was deleted before it started.")
    why = explain_demand(job.demand)
    return News(status=1, message=NOT_SCHEDULED + f"\n{why.summary}" * (why.standing != "runnable"))


def _hang_up(caller: Caller, key: RunKey) -> None:
    if not key.member:
        control.delete(caller, [Target(str(key.job), None)])
        return
    with changing(caller, ask_for_cycle=False) as ledger:
        if task := members.find(key):
            members.kill(ledger, task)
