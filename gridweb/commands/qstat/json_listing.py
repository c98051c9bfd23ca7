"""qstat -json"""

from msgspec.structs import asdict

from gridweb.commands.formats import as_json, resources_as_data
from gridweb.commands.job_table import entry_as_data
from gridweb.commands.qstat.report import Report, Section


def lines(report: Report) -> list[str]:
    running = report.running + [entry for section in report.sections or () for entry in section.entries]
    data = {"jobs": [entry_as_data(entry, report.columns) for entry in running + report.pending + report.finished]}
    if report.sections is not None:
        data["queues"] = list(map(_queue, report.sections))
    return [as_json(data)]


def _queue(section: Section) -> dict[str, object]:
    more = {"load_avg": section.load_avg, "arch": section.arch, "resources": resources_as_data(section.resources)}
    return asdict(section.queue) | more
