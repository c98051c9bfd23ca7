"""After a restore each host recalls what it has run since the backup, and is unheard until it has.

The launch of every run carries a memo, which its host keeps with the result. From that the run can be recorded
again, and a job that was submitted after the backup gets a stand-in under its own id.
"""

import logging
from collections import defaultdict
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from gridweb.cluster.current import current
from gridweb.database import sql
from gridweb.dispatch.models import HostState
from gridweb.jobs import categories, control, rows, transitions
from gridweb.jobs.ledger import Ledger
from gridweb.jobs.progress import NONE, Progress
from gridweb.jobs.rows import RUN_IDS, JobRow, RunRow, SubmissionRow
from gridweb.language.spec import JobSpec
from gridweb.scheduler.types import Demand, Grant
from gridweb_agent.wire import Account, Recalled, RunKey, RunReport, decode, encode

BACKUP_TIME, BACKUP_JOB = "backup's time", "backup's last job"  # counters
CLOCK_SLACK_SECONDS = 86400
ALERT = "restore"
STAND_IN = "echo 'This job was submitted after the backup that the server was restored from.' >&2; exit 1"

Latest = dict[tuple[int, int], RunRow]  # by job and task: the runs that this transaction has yet to write

log = logging.getLogger(__name__)


class Memo(msgspec.Struct, array_like=True):
    owner: str
    name: str
    is_array: bool
    project: str | None
    grant: Grant


def memo_for(job: JobRow, run: RunRow) -> str:
    return msgspec.json.encode(Memo(job.owner, job.name, job.is_array, job.demand.project, run.grant)).decode()


def owed_since(host: str) -> float | None:
    if sql.select("SELECT 1 FROM dispatch_hoststate WHERE name = %s AND owes_recall", [host]):
        return sql.counters().get(BACKUP_TIME, 0) - CLOCK_SLACK_SECONDS
    return None


def owing() -> list[str]:
    return list(HostState.objects.filter(owes_recall=True).order_by("name").values_list("name", flat=True))


def settle(host: str) -> None:
    HostState.objects.filter(name=host).update(owes_recall=False)


def take(ledger: Ledger, host: str, recalled: Sequence[Recalled]) -> None:
    """Any of them may be known already, and hosts tell of a task's attempts in any order."""
    by_attempt: defaultdict[int, list[Recalled]] = defaultdict(list)
    for each in {each.report.run: each for each in recalled}.values():
        if each.report.run.task > 0 and each.report.run.attempt > 0 and not each.report.run.member:
            by_attempt[each.report.run.attempt].append(each)
    latest: Latest = {}
    for _, attempts in sorted(by_attempt.items()):
        known = rows.runs_by_key([each.report.run for each in attempts])
        runs = [(ledger.adopt_run(known[each.report.run]), each) for each in attempts if each.report.run in known]
        runs += _adopt(ledger, host, [each for each in attempts if each.report.run not in known], latest)
        runs = [(run, each) for run, each in runs if run.host == host and run.state != "finished"]
        for run, each in runs:
            ledger.touch(run).ending = run.ending or each.ending
            if each.report.start:
                transitions.start(ledger, run, each.report.start)
        transitions.finish(ledger, [(run, each.report.end) for run, each in runs if each.report.end])


def _adopt(ledger: Ledger, host: str, unknown: list[Recalled], latest: Latest) -> list[tuple[RunRow, Recalled]]:
    by_job: defaultdict[int, list[tuple[Recalled, Memo]]] = defaultdict(list)
    for each in unknown:
        if memo := _usable(host, each):
            by_job[each.report.run.job].append((each, memo))
        else:
            log.warning("%s recalls %s, which does not fit the restored configuration", host, each.report.run)
    adopted: list[tuple[RunRow, Recalled]] = []
    for job_id, told in by_job.items():
        if job := _job(ledger, job_id, told):
            own = [(each, memo) for each, memo in told if _make_way(ledger, job, each.report.run, latest)]
            runs = [_run(ledger, job, each.report, memo.grant) for each, memo in own]
            transitions.adopt(ledger, job, runs, "its host has recalled it after a restore")
            latest |= {(job_id, run.task): run for run in runs}
            adopted += zip(runs, (each for each, _ in own), strict=True)
    return adopted


def _usable(host: str, recalled: Recalled) -> Memo | None:
    """A live run is booked, so all that it holds must exist."""
    try:
        memo = decode(recalled.memo, Memo)
    except ValueError:
        return None
    configuration, grant = current(), memo.grant
    if not (grant.parts and grant.parts[0].host == host):
        return None
    exists = (
        all((part.queue, part.host) in configuration.queue_settings for part in grant.parts)
        and all(use.name in configuration.attributes for use in grant.uses)
        and grant.pe in (None, *configuration.pe_settings)
    )
    return memo if exists or recalled.report.end else None


def _make_way(ledger: Ledger, job: JobRow, key: RunKey, latest: Latest) -> bool:
    """Whether the task now waits for this attempt, which shows that the one before it was rescheduled."""
    stored = rows.runs_where("job_id = %s AND task = %s ORDER BY attempt DESC LIMIT 1", key.job, key.task)
    last = latest.get((key.job, key.task)) or next(map(ledger.adopt_run, stored), None)
    if last and last.attempt > key.attempt:
        return False
    if last and last.state != "finished":
        control.abandon(ledger, [last], "reschedule")
    elif last and last.outcome and last.outcome.fate in ("succeeded", "failed"):
        transitions.reopen(ledger, job, last)
    return key.task in job.progress.waiting


def _run(ledger: Ledger, job: JobRow, report: RunReport, grant: Grant) -> RunRow:
    key, master, first = report.run, grant.parts[0], report.start or report.end
    place = master.queue, master.host, msgspec.json.encode(grant).decode(), "it was placed before a restore"
    began = first.at if first else ledger.now
    return RunRow(sql.advance(RUN_IDS)[0], job.id, key.task, key.attempt, job.category_id, *place, began)


def _job(ledger: Ledger, job_id: int, told: list[tuple[Recalled, Memo]]) -> JobRow | None:
    """None if it is older than the backup, and has been pruned."""
    job, counters = ledger.jobs([job_id]).get(job_id), sql.counters()
    if not counters[BACKUP_JOB] < job_id <= counters["job"]:
        return job
    if job is None:
        job = _stand_in(ledger, job_id, told[0][1])
    elif rows.spec_of(job_id).script != STAND_IN:
        return None
    before = job.progress
    if new := NONE.of(each.report.run.task for each, _ in told) - before.tasks:
        grown = {"tasks": before.tasks | new, "waiting": before.waiting | new, "system_hold": before.system_hold | new}
        ledger.revise(job, replace(before, **grown), finished_at=None)
    return job


def _stand_in(ledger: Ledger, job_id: int, memo: Memo) -> JobRow:
    """With no tasks yet."""
    demand = Demand(memo.owner, project=memo.project if memo.project in current().projects else None)
    categories.store([demand])
    category = categories.category_of(demand)
    job = JobRow(job_id, memo.owner, memo.name, memo.is_array, "", ledger.now, category, Progress(NONE).text)
    ledger.add_job(job)
    ledger.record(job_id, "pending", "submitted after the backup: all but its runs is lost")
    spec, owner = JobSpec(script=STAND_IN, name=memo.name), Account(memo.owner, 65534, "unknown", 65534)
    department = current().cluster.sharing.department_of(memo.owner, [])
    submission = job_id, owner.group, department, spec.account, "", encode(owner).decode(), encode(spec).decode()
    sql.insert("jobs_submission", SubmissionRow.__struct_fields__, [submission])
    return job
