"""SIMULATE_EXECDS: each execution host that has no agent accepts jobs, and ends them after the time they ask for."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial

from gridweb.cluster.resolved import Configuration
from gridweb.dispatch import hosts, reports
from gridweb.jobs import rows
from gridweb.jobs.categories import demand_of
from gridweb.jobs.changes import changing
from gridweb.jobs.rows import RunRow
from gridweb.language.errors import Invalid
from gridweb.language.spec import JobSpec
from gridweb.language.values import parse_time
from gridweb.scheduler.model import Cluster
from gridweb.scheduler.types import HostStatus
from gridweb_agent.wire import End, RunReport, Start, decode

BATCH = 250  # runs in one transaction, for which submissions wait
MEMORY_PER_PROCESSOR = 4.0 * 2**30
DEFAULT_SECONDS = 1.0
SIGKILL = 9
SIMULATED = "+host NOT IN (SELECT name FROM dispatch_hoststate)"


def statuses(configuration: Configuration) -> dict[str, HostStatus]:
    """An idle host with a processor for each slot of its largest queue."""
    if not configuration.settings.simulate_hosts:
        return {}
    processors = largest_queues(configuration.cluster)
    idle = {count: HostStatus(idle_load(count)) for count in {0, *processors.values()}}
    return {host: idle[processors[host]] for host in configuration.cluster.hosts.keys() - hosts.joined()}


def largest_queues(cluster: Cluster) -> Counter[str]:
    """Their slots, by host."""
    slots: Counter[str] = Counter()
    for instance in cluster.instances:
        slots[instance.host] = max(slots[instance.host], instance.slots)
    return slots


def idle_load(processors: int) -> hosts.Load:
    memory = max(processors, 1) * MEMORY_PER_PROCESSOR
    load: hosts.Load = {"arch": "simulated", "num_proc": float(max(processors, 1))}
    load |= dict.fromkeys(("load_avg", "np_load_avg", "mem_used"), 0.0)
    return load | dict.fromkeys(("mem_total", "mem_free", "virtual_total", "virtual_free"), memory)


def play_hosts() -> None:
    """Do what their agents would: obey orders, and report the runs whose time is up.

    This goes on when the simulation is switched off, or the runs that it has would be stranded.
    """
    for condition, *parameters in ("order_serial IS NOT NULL",), ("due_at <= %s", time.time()):
        next_runs = partial(rows.runs_where, f"{condition} AND {SIMULATED} LIMIT %s", *parameters)
        while next_runs(1):
            _play(next_runs)


def _play(next_runs: Callable[[int], list[RunRow]]) -> None:
    with changing() as ledger:
        runs = next_runs(BATCH)
        specs = rows.submissions({run.job_id for run in runs})
        seconds = {run.job_id: _duration(specs[run.job_id].spec, run.category_id) for run in runs}
        reports.apply(ledger, [(run, _report(run, seconds[run.job_id], ledger.now)) for run in runs])
        for run in runs:
            if run.state == "running":
                ledger.touch(run).due_at = None if run.suspension else (run.started_at or 0) + seconds[run.job_id]


def _report(run: RunRow, seconds: float, now: float) -> RunReport:
    serial = run.order_serial or 0
    if run.ending:
        return RunReport(run.key, serial, end=End(now, signal=SIGKILL, failure="killed"))
    if serial:
        return RunReport(run.key, serial, start=Start(now, "", ""))
    usage = {"cpu": seconds * run.grant.slots}
    return RunReport(run.key, end=End(now, exit_status=0, reason="simulated: nothing was run", usage=usage))


@lru_cache(maxsize=1024)
def _duration(spec: str, category: int) -> float:
    """The job's first argument, as in `sleep 60`; or else its h_rt."""
    with suppress(IndexError, Invalid):
        return parse_time(decode(spec, JobSpec).args[0])
    return float(dict(demand_of(category).hard).get("h_rt", DEFAULT_SECONDS))
