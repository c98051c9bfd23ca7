"""`reprioritize_interval`: the nice values of the jobs on a host follow their tickets."""

import math
import time
from collections import defaultdict
from collections.abc import Mapping

from gridweb.cluster.current import current
from gridweb.dispatch.mirror import up_to_date
from gridweb.jobs import members, rows
from gridweb.jobs.changes import changing
from gridweb_agent.wire import NICE_STEP

BATCH = 3000  # runs in one transaction

_last_step: float | None = 0  # None once all have their queue's value again; forgetting it costs one step


def step() -> None:
    global _last_step
    interval, now = current().settings.reprioritize_interval, time.time()
    if interval and now - (_last_step or 0) >= interval:
        _last_step = now
        _set(_by_tickets(now))
    elif not interval and _last_step is not None:
        settings, changed = current().queue_settings, rows.runs_where(f"{rows.LIVE} AND nice IS NOT NULL")
        _set({run.id: settings[run.queue, run.host].priority for run in changed})
        _last_step = None


def nice_for(tickets: float, most: float, best: int, worst: int) -> int:
    """So that jobs that compete for a processor get it in the ratio of their tickets."""
    if tickets >= most:
        return best
    return min(best + round(math.log(most / tickets, NICE_STEP)), worst) if tickets > 0 else worst


def _by_tickets(now: float) -> dict[int, int]:
    hosts: defaultdict[str, dict[int, float]] = defaultdict(dict)
    with up_to_date() as mirror:
        ranks, configuration = mirror.scheduler.priorities(mirror.scheduler.lines(), now), mirror.configuration
        tickets = {demand: ranks.running(demand, now).tckts for demand in {each[0] for each in mirror.live.values()}}
        for run, (demand, grant, _) in mirror.live.items():
            hosts[grant.parts[0].host][run] = tickets[demand]
    wanted: dict[int, int] = {}
    for host, runs in hosts.items():
        most, limits = max(runs.values()), configuration.settings_of(host).nice_range
        wanted |= {run: nice_for(own, most, *limits) for run, own in runs.items()}
    return wanted


def _set(wanted: Mapping[int, int]) -> None:
    settings = current().queue_settings
    behind = [
        run.id
        for run in rows.runs_by_id(wanted).values()
        if wanted[run.id] != (settings[run.queue, run.host].priority if run.nice is None else run.nice)
    ]
    for start in range(0, len(behind), BATCH):
        with changing(ask_for_cycle=False) as ledger:
            for run in rows.runs_by_id(behind[start : start + BATCH]).values():
                if run.state == "running" and not run.ending:
                    ledger.order(run)
                    run.nice = wanted[run.id]
                    members.order(ledger, [each for each in members.live(run) if not each.is_seat] if run.phase else [])
