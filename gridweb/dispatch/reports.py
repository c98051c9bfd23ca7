"""What the hosts say happened. A late, repeated or unknown report changes nothing."""

import logging
from collections.abc import Iterable, Mapping

import msgspec

from gridweb.cluster.current import current
from gridweb.cluster.gpus import offer_gpus
from gridweb.dispatch import delivery, host_faults, hosts, start_failures
from gridweb.jobs import rows, transitions
from gridweb.jobs.changes import changing
from gridweb.jobs.ledger import Ledger
from gridweb.jobs.results import blames_queue, printable
from gridweb.jobs.rows import RunRow
from gridweb_agent.wire import Reports, RunReport

log = logging.getLogger(__name__)


def receive(host: str, reports: Reports) -> None:
    with changing(ask_for_cycle=any(report.end for report in reports.runs)) as ledger:
        runs = rows.runs_by_key([report.run for report in reports.runs])
        own = {key: run for key, run in runs.items() if run.host == host}
        if factors := current().usage_scaling.get(host):
            _scale(reports.runs, factors)
        apply(ledger, ((own[report.run], report) for report in reports.runs if report.run in own))
        if reports.holding is not None:
            held = set(reports.holding)
            live = map(ledger.adopt_run, rows.runs_where(f"{rows.LIVE} AND +host = %s", host))
            delivered = [run for run in live if run.state == "running" or run.order_serial is None]
            forgotten = [run for run in delivered if run.key not in held]
            delivery.give_up(ledger, forgotten, f"lost: the agent on {host} restarted with no record of it")
        if reports.load is not None:
            if not hosts.is_heard(host):
                log.info("host %s is heard", host)
                delivery.resend_all(ledger, host)
            hosts.hear(host, reports.load, reports.global_load)
        if reports.health is not None:
            host_faults.hear_health(ledger, host, printable(reports.health))
        if reports.gpus is not None:
            offer_gpus(host, reports.gpus)


def _scale(reports: Iterable[RunReport], factors: Mapping[str, float]) -> None:
    for report in reports:
        usage = report.end.usage if report.end else report.usage
        usage.update({name: usage[name] * factor for name, factor in factors.items() if name in usage})


def apply(ledger: Ledger, reports: Iterable[tuple[RunRow, RunReport]]) -> None:
    started, ends = [], []
    for run, report in reports:
        if report.start and run.state == "transferring":
            transitions.start(ledger, run, report.start)
            started.append(run)
        if run.order_serial is not None and report.serial >= run.order_serial:
            ledger.acknowledge(run)
        if run.state == "finished":
            continue
        if report.end:
            ends.append((run, report.end))
        elif report.usage:
            ledger.touch(run).measured = msgspec.json.encode(report.usage).decode()
    transitions.finish(ledger, [(run, start_failures.counted(ledger, run, end)) for run, end in ends])
    start_failures.review(ledger, started, [run for run, end in ends if end.host_lacks])
    for run, end in ends:
        if blames_queue(end):
            reason = f"job {run.job_id} failed there: {printable(end.reason)}"
            host_faults.blame_queue(ledger, (run.queue, run.host), reason)
