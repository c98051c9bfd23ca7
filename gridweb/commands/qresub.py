"""qresub: submits copies of jobs."""

from collections import deque
from copy import copy

from msgspec.structs import replace

from gridweb.commands.arguments import parse_targets, usage
from gridweb.commands.call import Call
from gridweb.commands.outcomes import refuse
from gridweb.commands.submitting import announce, asked_fields, classic_exits, surroundings
from gridweb.jobs.rows import job_number
from gridweb.language.directives import MERGED
from gridweb.language.errors import Conflict, Denied, Invalid, NotFound, Unavailable
from gridweb.language.option_sources import BadOption, BadValue, Reader, gather
from gridweb.language.options import OPTIONS, Option
from gridweb.language.spec import JobSpec
from gridweb.services import alteration
from gridweb.services.targets import Target, unfinished

NOT_FOR_COPIES = "-b", "-C", "-clear", "-jsv", "-now", "-sync", "-verify"
TABLE = {flag: option for flag, option in OPTIONS.items() if flag not in NOT_FOR_COPIES} | {
    "-failed": Option("-failed", "", "copy only the tasks that failed"),
    "-h": Option("-h", "u", "hold the copy until qrls"),
}
USAGE = usage(
    "qresub [options] job...",
    sorted(TABLE.values()),
    "A job is the id of one that waits, runs or has finished, or the name of an unfinished one of yours.",
    "-l, -v and -ac add to what the job had; other options replace it.",
)
REFUSED = 4  # Grid Engine's exit code


def run(call: Call) -> None:
    with classic_exits(call, "qresub"):
        words = deque(call.sent.argv)
        given = Reader(call.file, TABLE).command_line(words)
        if not words or any(word.startswith("-") for word in words):
            raise BadOption("give the options, then the jobs to copy; -help lists the options")
        if any(setting.flag == "-h" and setting.arguments != ["u"] for setting in given):
            raise BadValue("-h takes only u; set other holds on the copy with qhold")
        settings = [
            each._replace(arguments=[]) if each.flag == "-h" else each for each in given if each.flag != "-failed"
        ]
        request = gather([settings], surroundings(call))
        asked = asked_fields(call, request)  # whatever the front end must fetch is fetched before any job is made

        def edit(spec: JobSpec) -> JobSpec:
            kept = {name: copy(getattr(spec, name)) for name in MERGED if name in asked}
            return replace(spec, **asked_fields(call, gather([settings], surroundings(call), kept)))

        for index, target in enumerate(parse_targets(",".join(words))):
            try:
                for job_id in _ids(call, target):
                    key = call.sent.key and f"{call.sent.key}/{index}/{job_id}"
                    job = alteration.resubmit(call.caller, job_id, edit, len(settings) < len(given), key)
                    announce(call, job, request.terse)
            except NotFound:
                refuse(call, f'job "{target.job}" does not exist', REFUSED)
            except (Invalid, Denied, Conflict, Unavailable) as refusal:
                refuse(call, refusal.message, REFUSED)


def _ids(call: Call, target: Target) -> list[int]:
    if target.tasks is not None:
        raise Invalid("denied: the selected option works only on jobs and not on tasks; -t chooses the copy's tasks")
    if (number := job_number(target.job)) is not None:
        return [number]
    if found := unfinished(target.job, [call.caller.name]):
        return [job.id for job in found]
    raise NotFound(target.job)
