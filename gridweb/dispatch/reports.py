"""What the hosts say happened. A late, repeated or unknown report changes nothing."""

import logging
from collections.abc import Iterable, Mapping

import msgspec

from gridweb.cluster.current import current
from gridweb.cluster.gpus import offer_gpus
from gridweb.dispatch import delivery, host_faults, hosts, leases, names, recall, slaves, start_failures, streams
from gridweb.jobs import checkpoints, members, rows, transitions
from gridweb.jobs.changes import changing
from gridweb.jobs.ledger import Ledger
from gridweb.jobs.results import blames_queue, printable
from gridweb.jobs.rows import RunRow
from gridweb_agent.wire import Receipt, Reports, RunKey, RunReport

log = logging.getLogger(__name__)


def receive(host: str, reports: Reports) -> Receipt:
    with changing(ask_for_cycle=any(report.end and not report.run.member for report in reports.runs)) as ledger:
        configuration, sender = current(), reports.sender
        is_news = not sender or names.admit(host, sender, reports.load is not None or not reports.runs)
        runs = rows.runs_by_key([report.run for report in reports.runs if not report.run.member])
        own = {key: run for key, run in runs.items() if run.host == host}
        mine = [(own[report.run], report) for report in reports.runs if report.run in own]
        if factors := configuration.usage_scaling.get(host):
            _scale(reports.runs, factors)
        if sender:
            for run, report in mine:
                _correct_times(run, report, ledger.now)
        apply(ledger, mine)
        slaves.apply(ledger, host, (report for report in reports.runs if report.run.member))
        settings = configuration.settings_of(host)
        receipt = Receipt(settings.load_report_time, is_news and reports.leased and not settings.reschedule_unknown)
        if receipt.leases_withdrawn:
            leases.withdraw(ledger, host)
        if reports.load is not None or reports.holding is not None or reports.recalled:
            receipt.recall_since = recall.owed_since(host)
        if receipt.recall_since is not None:
            _hear_recall(ledger, host, reports)
        elif is_news:
            _hear_of_host(ledger, host, reports)
    return receipt


def _hear_recall(ledger: Ledger, host: str, reports: Reports) -> None:
    if reports.recalled is not None:
        _scale((each.report for each in reports.recalled), current().usage_scaling.get(host, {}))
        recall.take(ledger, host, reports.recalled)
        if reports.holding is not None:
            _give_up_forgotten(ledger, host, set(reports.holding))
            recall.settle(host)


def _hear_of_host(ledger: Ledger, host: str, reports: Reports) -> None:
    if reports.holding is not None:
        _give_up_forgotten(ledger, host, set(reports.holding))
    if reports.load is not None:
        if not hosts.is_heard(host):
            log.info("host %s is heard", host)
            delivery.resend_all(ledger, host)
            slaves.resend_all(ledger, host)
        hosts.hear(host, reports.load, reports.global_load)
    if reports.health is not None:
        host_faults.hear_health(ledger, host, printable(reports.health))
    if reports.gpus is not None:
        offer_gpus(host, reports.gpus)


def _correct_times(run: RunRow, report: RunReport, now: float) -> None:
    """A run lies between its dispatch and its report, whatever its host's clock says. Its length is kept if it fits."""
    start, end, earliest = report.start, report.end, run.dispatched_at
    if start:
        length = max(end.at - start.at, 0) if end else 0
        earliest = start.at = run.started_at or max(min(start.at, now - length), earliest)
    if end:
        end.at = max(min(earliest + length if start else end.at, now), earliest)


def _give_up_forgotten(ledger: Ledger, host: str, held: set[RunKey]) -> None:
    reason = f"lost: the agent on {host} restarted with no record of it"
    live = map(ledger.adopt_run, rows.runs_where(f"{rows.LIVE} AND +host = %s AND phase != 'gathering'", host))
    delivered = [run for run in live if run.state == "running" or run.order_serial is None]
    delivery.give_up(ledger, [run for run in delivered if run.key not in held], reason)
    slaves.give_up(ledger, host, reason, held)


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
        if run.state == "finished" or run.phase == "closing":
            continue
        if report.output:
            streams.hear_output(run.key, run.host, report.output)
        if report.end:
            ends.append((run, checkpoints.outliving_host(run, report.end)))
        elif report.usage:
            usage = members.with_tasks(run, report.usage) if run.phase else report.usage
            ledger.touch(run).measured = msgspec.json.encode(usage).decode()
    transitions.finish(ledger, [(run, start_failures.counted(ledger, run, end)) for run, end in ends])
    start_failures.review(ledger, started, [run for run, end in ends if end.host_lacks])
    for run, end in ends:
        if blames_queue(end):
            reason = f"job {run.job_id} failed there: {printable(end.reason)}"
            host_faults.blame_queue(ledger, (run.queue, run.host), reason)
