"""A look inside a running job: its processes, their stacks, and what its MPI ranks wait for."""

import threading
import time

from gridweb import slow_lane
from gridweb.accounts.caller import Caller
from gridweb.cluster.current import current
from gridweb.diagnosis.diagnose import diagnose
from gridweb.diagnosis.report import Inspection
from gridweb.dispatch import samples
from gridweb.jobs import members, rows
from gridweb.jobs.rows import JobRow, RunRow
from gridweb.language.errors import Conflict, Denied, LimitReached, NotFound
from gridweb.services.jobs import existing_job
from gridweb.services.permissions import may_look_inside
from gridweb_agent.inspection.sample import Sample

GAP_SECONDS = 1  # between the two samples
AT_ONCE = 4
UNCONTROLLED = "what runs there is not Gridweb's to see, since the PE has control_slaves FALSE"

_room = threading.BoundedSemaphore(AT_ONCE)


def inspect(caller: Caller, job_id: int, task: int | None = None) -> Inspection:
    """Of an array, the first running task, unless one is named."""
    job, run = inspectable(caller, job_id, task)
    slow_lane.enter("files")
    if not _room.acquire(timeout=5):
        raise LimitReached(f"{AT_ONCE} inspections are going on: try again in a moment")
    try:
        asked = sorted({run.host, *(member.host for member in members.live(run))})
        first = samples.take(run.key, job.owner, asked)
        time.sleep(GAP_SECONDS)
        second = samples.take(run.key, job.owner, [host for host in asked if isinstance(first[host], Sample)])
    finally:
        _room.release()
    if rows.runs_by_id([run.id])[run.id].ended_at:
        raise Conflict(f"job {job_id} ended while it was being inspected")
    pe = current().pe_settings.get(run.grant.pe or "")
    elsewhere = "it no longer holds the job" if pe and pe.control_slaves else UNCONTROLLED
    return diagnose(first, dict.fromkeys((part.host for part in run.grant.parts), elsewhere) | first | second)


def inspectable(caller: Caller, job_id: int, task: int | None) -> tuple[JobRow, RunRow]:
    job = existing_job(job_id)
    if not may_look_inside(caller, job.owner):
        raise Denied(f"only its owner and managers may inspect job {job_id}")
    if task and task not in job.progress.tasks:
        raise NotFound(f"job {job_id} has no task {task}")
    if current().settings.simulate_hosts:
        raise Conflict("a simulated job has nothing to look into")
    for run in rows.live_runs([job.id]).get(job.id, []):
        if task in (None, run.task) and run.state == "running":
            return job, run
    raise Conflict(f"job {job_id}{f'.{task}' if task and job.is_array else ''} is not running")
