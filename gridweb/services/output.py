"""A job's output, read on its host with its owner's rights. No shared file system is assumed."""

from typing import Literal

from gridweb.accounts.caller import Caller
from gridweb.dispatch import files
from gridweb.jobs import rows
from gridweb.language.errors import Denied, NotFound
from gridweb.services.jobs import existing_job
from gridweb.services.permissions import may_look_inside
from gridweb_agent.wire import FileReply

Stream = Literal["stdout", "stderr"]
MAX_LENGTH = 2**20


def read_output(
    caller: Caller, job_id: int, stream: Stream, task: int | None = None, offset: int = 0, length: int = MAX_LENGTH
) -> FileReply:
    """A piece of the last started run's file. A negative offset counts from the end."""
    job = existing_job(job_id)
    if not may_look_inside(caller, job.owner):
        raise Denied(f"the output of job {job_id} is for its owner and for managers")
    task = task or job.progress.tasks.edges[0]
    for run in rows.runs_where("job_id = %s AND task = %s AND stdout != '' ORDER BY attempt DESC", job_id, task):
        path = run.output_path(stream) or ""
        reply = files.read(run.host, job.owner, path, offset, min(length, MAX_LENGTH))
        if reply.error:
            raise NotFound(f"cannot read {path} on {run.host}: {reply.error}")
        return reply
    raise NotFound(f"job {job_id}{f'.{task}' * job.is_array} has no output, since no process of it has started")
