"""qstat -j: all about some jobs, or why each job waits."""

from collections.abc import Iterator
from datetime import tzinfo

from msgspec.structs import replace

from gridweb.commands.arguments import Arguments, parse_targets
from gridweb.commands.call import Call
from gridweb.commands.entries import check_users
from gridweb.commands.formats import RULE, as_json, duration, long_time, one_line, size
from gridweb.commands.job_text import KEY_WIDTH, line, spec_lines
from gridweb.commands.qstat import detail_xml
from gridweb.commands.submitting import reason_lines
from gridweb.services import jobs
from gridweb.services.descriptions import describe_job
from gridweb.services.estimates import estimate
from gridweb.services.jobs import Job
from gridweb.services.reasons import ids_by_reason, why_each_waits
from gridweb.services.targets import unfinished, unfinished_of

MAX_PLACEMENTS = 10  # of an array's runs, those whose placement is explained


def show(call: Call, arguments: Arguments) -> None:
    if not arguments.text("-j"):
        _show_reasons(call, arguments)
        return
    names = [target.job for target in parse_targets(arguments.text("-j"))]
    found = [
        jobs.get_job(call.caller, job_id)
        for job_id in sorted({row.id for name in names for row in unfinished(name, ["*"])})
    ]
    if "-xml" in arguments:
        call.stdout += detail_xml.jobs(list(_with_reasons(found))) if found else detail_xml.unknown(names)
    elif not found:
        call.stdout += ["[]"] * ("-json" in arguments)
        call.fail(f"Following jobs do not exist: \n{', '.join(names)}")
    elif "-json" in arguments:
        call.say(as_json(list(map(describe_job, found))))
    else:
        for job, reasons in _with_reasons(found):
            call.stdout += _lines(job, reasons, call.zone, binding="-ncb" not in arguments)


def _with_reasons(found: list[Job]) -> Iterator[tuple[Job, list[str]]]:
    for job, why in zip(found, why_each_waits([job.row for job in found]), strict=True):
        live = [run for run in job.runs if run.ended_at is None][:MAX_PLACEMENTS]
        placed = [
            f"{f'Task {run.task}' if job.row.is_array else 'It'} went to {run.queue}@{run.host}: {run.why}"
            + f"; it runs {run.binding}" * bool(run.binding and not run.bound_cores)
            for run in live
        ]
        start = estimate(job.row, why)
        expected = [f"{start.place_text} {start.summary}".strip()] if start else []
        yield job, (reason_lines(why) if why else []) + expected + placed


def _lines(job: Job, reasons: list[str], zone: tzinfo, binding: bool) -> Iterator[str]:
    row, submission = job.row, job.submission
    yield from (RULE, line("job_number", row.id), line("exec_file", f"job_scripts/{row.id}"))
    yield line("submission_time", long_time(row.submitted_at, zone))
    spec = replace(job.spec, project=row.demand.project)  # which may be its owner's default
    described = spec_lines(spec, submission.read_submitter(), submission.host, zone, job.predecessors, job.successors)
    yield from (text for text in described if binding or not text.startswith("binding:"))
    live = [run for run in job.runs if run.ended_at is None]
    yield from (line(f"usage      {run.task:4d}", _usage(run.usage)) for run in live)
    yield from (line(f"binding    {run.task:4d}", run.bound_cores or "NONE") for run in live if binding)
    for task, reason in detail_xml.errors(job):
        yield f"error reason       {task:4d}:      error: {one_line(reason)}"
    for index, reason in enumerate(reasons):
        yield " " * KEY_WIDTH + one_line(reason) if index else line("scheduling info", reason)


def _usage(used: dict[str, float]) -> str:
    memory = ", ".join(f"{name}={size(used[name]) if used.get(name) else 'N/A'}" for name in ("vmem", "maxvmem"))
    cpu = duration(used.get("cpu", 0))
    return f"cpu={cpu}, mem={used.get('mem', 0):.5f} GB s, io={used.get('io', 0):.5f} GB, {memory}"


def _show_reasons(call: Call, arguments: Arguments) -> None:
    waiting = ids_by_reason(unfinished_of(check_users(arguments.entries("-u"), call.caller.name) or ["*"]))
    if "-json" in arguments:
        call.say(as_json([{"why": summary, "jobs": ids} for summary, ids in waiting.items()]))
    elif "-xml" in arguments:
        call.stdout += detail_xml.reasons(waiting)
    else:
        call.say(line("scheduling info", f"waiting jobs: {sum(map(len, waiting.values()))}"))
        for summary, ids in waiting.items():
            call.stdout += "", one_line(summary), "\t" + ",\t".join(map(str, ids))
