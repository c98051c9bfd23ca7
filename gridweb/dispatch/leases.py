"""`reschedule_unknown`: a run with a lease moves once its host has been silent that long, and is dead by then."""

from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter

from gridweb.cluster.resolved import Configuration
from gridweb.dispatch import hosts
from gridweb.jobs import checkpoints, rows
from gridweb.jobs.ledger import Ledger
from gridweb.jobs.rows import RunRow
from gridweb.language.spec import JobSpec

LEAD_SHARE, LONGEST_LEAD = 0.2, 30  # by which a host's deadline comes before the server's


def is_rerunnable(configuration: Configuration, spec: JobSpec, run: RunRow) -> bool:
    if spec.checkpoint and "r" not in checkpoints.occasions(configuration, spec):
        return False
    queue = configuration.queue_settings.get((run.queue, run.host))  # none if it has been removed since
    return bool(queue and queue.rerun) if spec.rerun is None else spec.rerun


def grant(configuration: Configuration, runs: Iterable[RunRow]) -> None:
    """At dispatch and only then, so that the server and the host cannot disagree about a run."""
    if not any(settings.reschedule_unknown for settings in configuration.host_settings.values()):
        return
    for job, of_job in groupby(runs, attrgetter("job_id")):
        spec = rows.spec_of(job)
        for run in of_job:
            if not spec.attachment and is_rerunnable(configuration, spec, run):
                run.lease = _length(configuration, run)


def _length(configuration: Configuration, run: RunRow) -> float:
    waits = {part.host: configuration.settings_of(part.host).reschedule_unknown for part in run.grant.parts}
    # No shepherd could stop what a loosely integrated job has started on its other hosts.
    if not all(waits.values()) or (len(waits) > 1 and not run.phase):
        return 0
    return max(hosts.patience(configuration, host) + wait for host, wait in waits.items())


def for_host(run: RunRow) -> float | None:
    return run.lease - min(LEAD_SHARE * run.lease, LONGEST_LEAD) if run.lease else None


def held_by(host: str) -> list[RunRow]:
    leased = rows.runs_where(f"{rows.LIVE} AND lease > 0")
    return [run for run in leased if any(part.host == host for part in run.grant.parts)]


def withdraw(ledger: Ledger, host: str) -> None:
    for run in held_by(host):
        ledger.touch(ledger.adopt_run(run)).lease = 0
