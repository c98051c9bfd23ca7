"""The tasks of a tightly integrated parallel job."""

from collections import Counter

import msgspec

from gridweb.accounts.caller import Caller
from gridweb.cluster.current import current
from gridweb.jobs import members, rows
from gridweb.jobs.changes import changing
from gridweb.jobs.members import Member
from gridweb.jobs.rows import LIVE, JobRow, RunRow
from gridweb.language.errors import Conflict, Denied, Invalid, LimitReached, NotFound
from gridweb.language.hostnames import host_key
from gridweb.language.spec import LOGIN_SHELL, JobSpec
from gridweb.language.validation import checked
from gridweb.services.descriptions import RunEnd, describe_end
from gridweb.services.jobs import existing_job
from gridweb.services.permissions import require_no_role_gained
from gridweb.services.submission import check_key
from gridweb_agent.wire import RunKey, encode

MAX_SHELLS = 8
MASTER_STATES = {"gathering": "waits for the others", "open": "has the script", "closing": "the script has ended"}


class HostShare(msgspec.Struct):
    host: str
    slots: int
    tasks: int  # live ones
    state: str


class TaskInfo(msgspec.Struct):
    id: int
    name: str
    run: int
    queue: str
    host: str
    started_at: float | None
    ended_at: float | None
    usage: dict[str, float]
    end: RunEnd | None


def start(caller: Caller, job_id: int, task: int, host: str, spec: JobSpec, key: str) -> RunKey:
    """Of the spec, the command, its arguments, variables, directory and attachment count. A repeat starts no more."""
    check_key(key)
    request = encode(checked(spec)).decode()
    with changing(caller, ask_for_cycle=False) as ledger:
        own_job(caller, job_id)
        for earlier in members.where("job_id = %s AND receipt = %s", job_id, key):
            return earlier.key
        run = _live_run(job_id, task)
        pe = current().pe_settings.get(run.grant.pe or "")
        if not (run.phase and pe and pe.control_slaves):
            raise Invalid("the job is not in a parallel environment with control_slaves TRUE")
        _check_room(run, host_key(host))
        return members.add_task(ledger, run, host_key(host), True, key or None, request).key


def open_shell(caller: Caller, job_id: int, task: int, env: dict[str, str]) -> RunKey:
    """A login shell on a terminal, on the job's master host. It needs no parallel environment, and takes no slot."""
    spec = checked(JobSpec(command=LOGIN_SHELL, attachment="terminal", env=env))
    with changing(caller, ask_for_cycle=False) as ledger:
        own_job(caller, job_id)
        run = _live_run(job_id, task)
        if current().settings.simulate_hosts:
            raise Conflict("a simulated job has nothing to look into")
        if sum(not (each.takes_slot or each.is_seat) for each in members.live(run)) >= MAX_SHELLS:
            raise LimitReached(f"a job may have {MAX_SHELLS} shells open")
        ledger.touch(run).phase = "open"
        return members.add_task(ledger, run, run.host, False, None, encode(spec).decode()).key


def own_job(caller: Caller, job_id: int) -> JobRow:
    """What runs in a job runs as its owner, so not even a manager may."""
    job = existing_job(job_id)
    if job.owner != caller.name:
        raise Denied(f'"{caller.name}" is not the owner of job {job_id}')
    require_no_role_gained(caller, job_id)
    return job


def _live_run(job_id: int, task: int) -> RunRow:
    for run in rows.runs_where(f"job_id = %s AND task = %s AND +{LIVE}", job_id, task):
        if run.phase == "closing" or run.ending:
            raise Conflict("the job is ending")
        if run.phase != "gathering":
            return run
    raise NotFound("the job is not running")


def _check_room(run: RunRow, host: str) -> None:
    slots = run.grant.slots_on(host)
    if not slots:
        raise Denied(f'the job has no slot on host "{host[:255]}"')
    script = host == run.host and current().pe_settings[run.grant.pe or ""].job_is_first_task
    if script + len(members.live(run, "host = %s AND takes_slot", host)) >= slots:
        raise LimitReached(f'all of the job\'s slots on host "{host}" are in use')


def tasks_of(job_id: int, after: int, limit: int) -> list[TaskInfo]:
    """In the order in which they were asked for, from the one after the task with the id `after`."""
    found = members.where("job_id = %s AND number > 0 AND +id > %s ORDER BY +id LIMIT %s", job_id, after, limit)
    return list(map(_describe, found))


def shares(run: RunRow | None) -> list[HostShare]:
    """What a live, tightly integrated run has on each of its hosts. Simulated hosts hold no seats."""
    if not (run and run.phase and run.grant.pe) or run.ended_at or current().settings.simulate_hosts:
        return []
    live, slots = members.live(run), Counter[str]()
    tasks = Counter(task.host for task in live if not task.is_seat)
    for part in run.grant.parts:
        slots[part.host] += part.slots
    states = {seat.host: "ready" if seat.started_at else "has yet to acknowledge" for seat in live if seat.is_seat}
    states[run.host] = MASTER_STATES[run.phase]
    if run.phase == "closing":
        states |= dict.fromkeys(tasks, "has yet to kill its tasks")
    return [
        HostShare(host, count, tasks[host], states.get(host, "not holding the job")) for host, count in slots.items()
    ]


def _describe(task: Member) -> TaskInfo:
    end = describe_end(task.outcome)
    return TaskInfo(
        task.id, task.name, task.run_id, task.queue, task.host, task.started_at, task.ended_at, task.usage, end
    )
