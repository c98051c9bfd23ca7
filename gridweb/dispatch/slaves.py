"""Orders and reports for the members of tightly integrated runs."""

import time
from collections.abc import Collection, Iterable

import msgspec

from gridweb.dispatch import host_faults, hosts, streams
from gridweb.jobs import control, members, rows, transitions
from gridweb.jobs.changes import changing
from gridweb.jobs.ledger import Ledger
from gridweb.jobs.members import Member
from gridweb.jobs.results import blames_queue, printable
from gridweb.jobs.rows import LIVE, RunRow
from gridweb_agent.wire import End, RunKey, RunReport

MAX_RESENDS = 3000  # in one sweep


def apply(ledger: Ledger, host: str, reports: Iterable[RunReport]) -> None:
    for report in reports:
        if not (member := members.find(report.run, host)):
            continue
        before = msgspec.structs.replace(member)
        if member.order_serial is not None and report.serial >= member.order_serial:
            member.order_serial = member.due_at = None
        if member.ended_at is None:
            _learn(ledger, member, report)
        if member != before:
            members.save([member])


def _learn(ledger: Ledger, member: Member, report: RunReport) -> None:
    if report.output:
        streams.hear_output(member.key, member.host, report.output)
    if report.start and member.started_at is None:
        member.started_at = report.start.at
        if member.is_seat:
            _touch_run(ledger, member)
    if report.end:
        _end(ledger, member, report.end)
        if member.is_seat and blames_queue(report.end):
            reason = f"job {member.job_id} failed there: {printable(report.end.reason)}"
            host_faults.blame_queue(ledger, (member.queue, member.host), reason)
    elif report.usage:
        member.measured = msgspec.json.encode(report.usage).decode()


def _touch_run(ledger: Ledger, member: Member) -> RunRow:
    return ledger.touch(ledger.adopt_run(rows.runs_by_id([member.run_id])[member.run_id]))


def _end(ledger: Ledger, member: Member, end: End) -> None:
    members.end(member, end)
    run = _touch_run(ledger, member)
    if run.phase == "gathering":  # nothing has run, so a host that was lost costs the job no more than another try
        failure = "host" if end.failure == "lost" else end.failure
        reason = f"its slave host {member.host} did not take it: {end.reason}"
        transitions.finish(ledger, [(run, End(ledger.now, failure=failure, reason=reason))])
    elif run.phase == "open" and end.failure == "cut_off":
        control.kill(ledger, run, "reschedule")


def give_up(ledger: Ledger, host: str, reason: str, held: Collection[RunKey]) -> None:
    """End what this host once took and no longer holds."""
    for member in members.where(f"{LIVE} AND +host = %s", host):
        delivered = member.started_at is not None or member.order_serial is None
        if delivered and member.key not in held:
            lose(ledger, member, reason)


def lose(ledger: Ledger, member: Member, reason: str) -> None:
    _end(ledger, member, End(ledger.now, failure="lost", reason=reason))
    member.wanted = "kill"
    members.order(ledger, [member])


def resend_overdue() -> None:
    overdue = "due_at <= %s LIMIT %s", time.time(), MAX_RESENDS
    if not members.where(*overdue):
        return
    with changing(ask_for_cycle=False) as ledger:
        for member in members.where(*overdue):
            if hosts.is_heard(member.host):
                members.order(ledger, [member])
            elif member.is_seat and member.ended_at is None:
                lose(ledger, member, "it has gone silent")
            else:
                member.due_at = None
                members.save([member])


def resend_all(ledger: Ledger, host: str) -> None:
    members.order(ledger, members.where("host = %s AND order_serial IS NOT NULL", host))
