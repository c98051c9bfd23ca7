"""The lines of Grid Engine's reporting file."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from gridweb.cluster.current import current
from gridweb.cluster.resolved import Configuration
from gridweb.database import sql
from gridweb.dispatch import queue_states
from gridweb.exports.accounting import classic_line, finished, joined
from gridweb.exports.consumables import Consumables, report_variables
from gridweb.jobs import rows
from gridweb.jobs.rows import JobRow, RunRow, SubmissionRow
from gridweb.language.reporting import Reporting
from gridweb.services import queues

PRIORITY_BASE = 1024
# Grid Engine's word for an event, and the state that it leaves. Other events keep their own word.
WORDS = {
    "transferring": ("sent", "t"),
    "resent": ("resent", "t"),
    "running": ("delivered", "r"),
    "finished": ("finished", "r"),
    "killing": ("deleted", "dr"),
    "held": ("held", "h"),
    "suspended": ("suspended", "s"),
    "resumed": ("unsuspended", "r"),
    "error": ("error", "E"),
}
SIGNS = {"transferring": 1, "finished": -1}
EVENTS = "SELECT job_id, run_id, at, kind, actor, detail FROM jobs_event WHERE id > %s AND id <= %s ORDER BY id"


class Event(NamedTuple):
    job: int
    run: int | None
    at: float
    kind: str
    actor: str
    detail: str


class Report:
    """Give it each stretch of events once, in order. It remembers what it has told of hosts and queues."""

    def __init__(self, settings: Reporting) -> None:
        self._settings = settings
        self._stamp = ""  # of the configuration by which the consumables are counted
        self._consumables: Consumables | None = None
        self._heard: dict[str, float | None] = {}
        self._letters: dict[queue_states.Instance, str] = {}

    def lines(self, after: int, last: int) -> Iterator[str]:
        configuration, records = current(), finished(after, last)
        events = [Event(*row) for row in sql.select(EVENTS, [after, last])]
        logged = {event.job for event in events if self._settings.joblog or event.kind == "pending"}
        jobs, submissions = rows.jobs_by_id(logged), rows.submissions(logged)
        about = {job_id: _about(job, submissions[job_id]) for job_id, job in jobs.items()}
        runs, closed = rows.runs_by_id({event.run for event in events if event.run}), queue_states.closed()
        if self._stamp != configuration.stamp:
            everything, self._stamp = self._settings.log_consumables, configuration.stamp
            wanted = everything or configuration.report_variables
            self._consumables = Consumables(configuration, everything, after) if wanted else None
        for event in events:
            at, run = int(event.at), runs.get(event.run or 0)
            if event.kind == "pending":
                job = jobs[event.job]
                yield f"{at}:new_job:{at}:{job.id}:-1:NONE:{about[job.id]}:{_priority(job)}"
            if run and event.kind == "finished":
                yield from (f"{at}:acct:{classic_line(configuration, record)}" for record in records[run.id])
            if self._settings.joblog:
                yield _job_log(event, jobs[event.job], run, about[event.job])
            if run and self._consumables and event.kind in SIGNS:
                for queue, host, values in self._consumables.post(run.grant, SIGNS[event.kind]):
                    where = f"queue_consumable:{queue}:{host}" if queue else f"host_consumable:{host}"
                    yield f"{at}:{where}:{at}:{closed.get((queue, host), '') if queue else 'X'}:{values}"
        yield from self._samples(configuration)

    def _samples(self, configuration: Configuration) -> Iterator[str]:
        """Queues' states and hosts' load have no history, so they are told as they are now."""
        now = int(time.time())
        for info in queues.queue_instances():
            if self._letters.get((info.queue, info.host), "") != info.letters:
                self._letters[info.queue, info.host] = info.letters
                yield f"{now}:queue:{info.queue}:{info.host}:{now}:{info.letters}"
        for host in queues.execution_hosts() if configuration.report_variables else ():
            wanted = report_variables(configuration, host.name)
            load = {name: host.load[name] for name in wanted if name in host.load}
            if load and host.heard_at and self._heard.get(host.name) != host.heard_at:
                self._heard[host.name] = host.heard_at
                values = (
                    f"{name}={each}" if isinstance(each, str) else f"{name}={each:f}" for name, each in load.items()
                )
                yield f"{now}:host:{host.name}:{int(host.heard_at)}:X:{joined(','.join(values))}"


def _about(job: JobRow, submission: SubmissionRow) -> str:
    project = job.demand.project or ""
    return joined(job.name, job.owner, submission.group, project, submission.department, submission.account)


def _priority(job: JobRow) -> int:
    return PRIORITY_BASE + job.demand.priority


def _job_log(event: Event, job: JobRow, run: RunRow | None, about: str) -> str:
    word, state = WORDS.get(event.kind, (event.kind, ""))
    task = -1 if not run else run.task if job.is_array else 0
    user, _, host = event.actor.rpartition("@")
    actor = joined(user, host) if user else f"qmaster:{run.host if run else ''}"
    message, at = joined(event.detail or word), int(event.at)
    return (
        f"{at}:job_log:{at}:{word}:{job.id}:{task}:NONE:{state}:{actor}:0:{_priority(job)}"
        f":{int(job.submitted_at)}:{about}:{message}"
    )
