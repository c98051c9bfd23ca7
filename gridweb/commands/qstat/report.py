"""What a listing holds, before it is given a format."""

from dataclasses import dataclass

from gridweb.commands import queue_options
from gridweb.commands.arguments import Arguments
from gridweb.commands.call import Call
from gridweb.commands.entries import Entries, Entry, by_instance, check_users, parse_states
from gridweb.commands.formats import chosen_resources
from gridweb.commands.job_table import Columns
from gridweb.language.errors import Invalid
from gridweb.language.option_values import parse_integer
from gridweb.scheduler.types import Available
from gridweb.services import listing, queues
from gridweb.services.queues import QueueInfo

QUEUE_WIDTH = 30


@dataclass
class Section:
    """A queue instance of qstat -f."""

    queue: QueueInfo
    load_avg: float | None
    arch: str | None
    reasons: list[tuple[str, str]]  # a state's letter, and why
    resources: list[Available]
    entries: list[Entry]


@dataclass
class Report:
    columns: Columns
    sections: list[Section] | None  # with -f; then `running` is empty
    running: list[Entry]
    pending: list[Entry]
    finished: list[Entry]
    name_width: int  # of a queue instance
    task_columns: bool  # -t
    load_name: str  # of the value that stands for load_avg


def make_report(call: Call, arguments: Arguments) -> Report:
    full, groups = any(flag in arguments for flag in ("-f", "-F", "-explain")), arguments.text("-g")
    filtered, roles = any(flag.flag in arguments for flag in queue_options.FLAGS), "t" in groups or "-t" in arguments
    users = check_users(arguments.entries("-u"), call.caller.name) or [call.caller.name]
    entries = Entries(users, parse_states(arguments.text("-s") or "a"))
    running, pending, finished = list(entries.running()), entries.pending("d" in groups), entries.finished()
    chosen = sorted_queues(arguments) if full or filtered or roles else []
    if filtered:
        may_go_there = listing.waiting_for(
            queue_options.chosen_queues(arguments, in_any_state=True) if "-qs" in arguments else chosen
        )
        pending = [entry for entry in pending if may_go_there(entry[0].category_id)]
    width = _name_width(call)
    columns = Columns(
        call.zone,
        queue_width=0 if full else width,
        roles=roles,
        extended="-ext" in arguments,
        urgency="-urg" in arguments,
        priority="-pri" in arguments,
        requests="-r" in arguments,
        binding="-ncb" not in arguments,
    )
    if columns.extended or columns.requests:
        columns.requested = listing.requests_of({job.id for job, _, _ in (*running, *pending, *finished)})
    sections, load_name = None, call.sent.env.get("SGE_LOAD_AVG") or "load_avg"
    if full:
        sections, running = _sections(arguments, chosen, by_instance(running, roles), load_name), []
    elif roles:
        placed = by_instance(running, roles)
        running = [entry for queue in chosen for entry in placed.get(queue.name, ())]
    elif filtered:
        names = {queue.name for queue in chosen}
        running = [entry for entry in running if entry[1].queue in names]
    return Report(columns, sections, running, pending, finished, width, "-t" in arguments, load_name)


def sorted_queues(arguments: Arguments) -> list[QueueInfo]:
    chosen = queue_options.chosen_queues(arguments)
    if not chosen and "-q" in arguments and not listing.instances_named(arguments.entries("-q")):
        raise Invalid(f'error: no queue instance matches "{arguments.text("-q")}"')
    return sorted(chosen, key=lambda queue: queue.seq_no)


def _name_width(call: Call) -> int:
    """SGE_LONG_QNAMES gives it; -1 there asks for room for the longest."""
    try:
        width = parse_integer(call.sent.env.get("SGE_LONG_QNAMES", str(QUEUE_WIDTH)), -1, 1000)
    except Invalid as error:
        raise Invalid(f"error: SGE_LONG_QNAMES: {error.message}") from None
    return width if width > 0 else max([QUEUE_WIDTH, *(len(queue.name) for queue in queues.queue_instances())])


def _sections(
    arguments: Arguments, chosen: list[QueueInfo], placed: dict[str, list[Entry]], load_name: str
) -> list[Section]:
    explained = arguments.text("-explain")
    if unknown := set(explained) - set("aAcE,"):
        raise Invalid(f"wrong character '{min(unknown)}' for -explain option")
    if "-ne" in arguments:
        chosen = [queue for queue in chosen if queue.used]
    loads = {host.name: host.load for host in queues.execution_hosts() if host.heard}
    sections = []
    for queue in chosen:
        load = loads.get(queue.host, {})
        average, arch = load.get(load_name), load.get("arch")
        reasons = [(each.letter, each.reason) for each in queue.conditions if each.letter in explained]
        figures = None if average is None or isinstance(average, str) else average, None if arch is None else str(arch)
        sections.append(Section(queue, *figures, reasons, [], placed.get(queue.name, [])))
    if "-F" in arguments:
        for section, left in zip(sections, queues.resources([(each.queue, each.host) for each in chosen]), strict=True):
            section.resources = chosen_resources(left, arguments.entries("-F"))
    return sections
