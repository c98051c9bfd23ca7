"""qstat -json"""

from msgspec.structs import asdict

from gridweb.commands.call import LINES_AT_ONCE
from gridweb.commands.formats import as_json, resources_as_data
from gridweb.commands.job_table import entry_as_data
from gridweb.commands.qstat.report import Report, Section


def lines(report: Report) -> list[str]:
    running = report.running + [entry for section in report.sections or () for entry in section.entries]
    entries = running + report.pending + report.finished
    batches = (entries[start : start + LINES_AT_ONCE] for start in range(0, len(entries), LINES_AT_ONCE))
    jobs = ",".join(as_json([entry_as_data(entry, report.columns) for entry in batch])[1:-1] for batch in batches)
    queues = "" if report.sections is None else f',"queues":{as_json(list(map(_queue, report.sections)))}'
    return [f'{{"jobs":[{jobs}]{queues}}}']


def _queue(section: Section) -> dict[str, object]:
    more = {"load_avg": section.load_avg, "arch": section.arch, "resources": resources_as_data(section.resources)}
    return asdict(section.queue) | more
