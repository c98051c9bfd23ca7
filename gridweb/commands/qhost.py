"""qhost: lists the execution hosts, with their load, queues and jobs."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec.structs import asdict

from gridweb.commands.arguments import JSON, XML, Arguments, Flag, usage
from gridweb.commands.call import Call
from gridweb.commands.entries import Entries, Entry, by_instance, check_users
from gridweb.commands.formats import as_json, chosen_resources, one_line, resources_as_data, size, value_text
from gridweb.commands.job_table import Columns, Table, entry_as_data, heading
from gridweb.commands.markup import DECLARATION, NAMESPACE, escape
from gridweb.language.errors import Invalid, NotFound
from gridweb.language.hostnames import host_key
from gridweb.language.option_values import parse_resources
from gridweb.scheduler.types import Available
from gridweb.services import queues
from gridweb.services.queues import HostInfo, QueueInfo

FLAGS = (
    Flag("-F", "[name...]", "add what each host has left of these resources, or of all"),
    Flag("-h", "host...", "only these hosts"),
    Flag("-j", "", "add the jobs that run there"),
    Flag("-l", "name[=value]...", "only hosts that have these resources now"),
    Flag("-ncb", "", "leave out sockets, cores and threads"),
    Flag("-q", "", "add the queue instances"),
    Flag("-u", "user...", "-j, for these users' jobs only"),
    XML,
    JSON,
)
USAGE = usage("qhost [options]", FLAGS)

GLOBAL = HostInfo("global", False, None, False, None, {})
TOPOLOGY = {"m_socket": ("NSOC", 4), "m_core": ("NCOR", 4), "m_thread": ("NTHR", 4)}
MEMORY = {
    "mem_total": ("MEMTOT", 7),
    "mem_used": ("MEMUSE", 7),
    "swap_total": ("SWAPTO", 7),
    "swap_used": ("SWAPUS", 7),
}
FIGURES = {"num_proc": ("NCPU", 4), **TOPOLOGY, "load_avg": ("LOAD", 5), **MEMORY}  # with heading and width
INDENT = " " * 3


@dataclass
class Host:
    info: HostInfo
    resources: list[Available] = field(default_factory=list)
    queues: list[tuple[QueueInfo, list[Entry]]] = field(default_factory=list)

    def figure(self, name: str) -> str:
        value = self.info.load.get(name, "-")
        if isinstance(value, str) or (name in ("load_avg", "mem_used", "swap_used") and not self.info.heard):
            return value if isinstance(value, str) else "-"
        return size(value, 1) if name in MEMORY else f"{value:.2f}" if name == "load_avg" else f"{value:.0f}"


def run(call: Call) -> None:
    arguments = Arguments(call.sent.argv, FLAGS)
    arguments.refuse_together("-json", "-xml")
    hosts, with_queues = _gather(call, arguments), "-q" in arguments
    figures = [name for name in FIGURES if name not in TOPOLOGY or "-ncb" not in arguments]
    columns = Columns(call.zone, 0 if with_queues else 10, INDENT, roles=True)
    if "-json" in arguments:
        call.say(as_json([_as_data(host, columns, with_queues) for host in hosts]))
    elif "-xml" in arguments:
        body = [line for host in hosts for line in _xml(host, figures, with_queues)]
        call.stdout += DECLARATION, f"<qhost {NAMESPACE}>", *body, "</qhost>"
    elif hosts:
        call.stdout += _table(hosts, figures, columns, with_queues)


def _gather(call: Call, arguments: Arguments) -> list[Host]:
    hosts = {info.name: Host(info) for info in _chosen(arguments)}
    if "-F" in arguments:
        places = [(None, None if name == GLOBAL.name else name) for name in hosts]
        for host, left in zip(hosts.values(), queues.resources(places), strict=True):
            host.resources = chosen_resources(left, arguments.entries("-F"))
    placed = {}
    if "-j" in arguments or "-u" in arguments:
        users = check_users(arguments.entries("-u"), call.caller.name) or ["*"]
        placed = by_instance(Entries(users).running(), each_slot=True)
    for queue in queues.queue_instances() if placed or "-q" in arguments else ():
        if queue.host in hosts:
            hosts[queue.host].queues.append((queue, placed.get(queue.name, [])))
    return list(hosts.values())


def _chosen(arguments: Arguments) -> list[HostInfo]:
    hosts = [GLOBAL, *queues.execution_hosts()]
    if names := set(map(host_key, arguments.entries("-h"))):
        if unknown := names - {host.name for host in hosts}:
            raise NotFound(f'error: "{min(unknown)}" is not an execution host')
        hosts = [host for host in hosts if host.name in names or host is GLOBAL]
    if "-l" in arguments:
        try:
            offering = queues.offering(parse_resources(arguments.text("-l")), hosts_only=True)
        except Invalid as error:
            raise Invalid(f"error: {error.message}") from None
        hosts = [host for host in hosts if host.name in offering]
    return hosts


def _table(hosts: list[Host], figures: list[str], columns: Columns, with_queues: bool) -> Iterator[str]:
    title = f"{'HOSTNAME':23} {'ARCH':12} " + " ".join(FIGURES[name][0].rjust(FIGURES[name][1]) for name in figures)
    yield from (title, "-" * len(title))
    table, needs_heading = Table(columns), not with_queues
    for host in hosts:
        values = " ".join(host.figure(name).rjust(FIGURES[name][1]) for name in figures)
        yield one_line(f"{host.info.name:23} {host.figure('arch'):12.12} {values}")
        for index, (attribute, source, value) in enumerate(host.resources):
            label = "    Host Resource(s):   " * (index == 0 and source[0] == "h")
            yield f"{label}{INDENT}{source}:{attribute.name}={one_line(value_text(attribute, value, whole=False))}"
        for queue, entries in host.queues:
            if with_queues:
                slots = f"{queue.reserved}/{queue.used}/{queue.slots}"
                yield f"{INDENT}{queue.queue:20} {queue.type:5} {slots:13} {queue.letters}"
            if entries and needs_heading:
                yield from (INDENT + heading(columns), INDENT + "-" * (len(heading(columns)) - 1))
                needs_heading = False
            yield from table.lines(entries)


def _xml(host: Host, figures: list[str], with_queues: bool) -> Iterator[str]:
    yield f" <host name='{escape(host.info.name)}'>"
    yield f"   <hostvalue name='arch_string'>{escape(host.figure('arch'))}</hostvalue>"
    yield from (f"   <hostvalue name='{name}'>{escape(host.figure(name))}</hostvalue>" for name in figures)
    for attribute, source, value in host.resources:
        text = escape(value_text(attribute, value, whole=False))
        yield f"   <resourcevalue name='{escape(attribute.name)}' dominance='{source}'>{text}</resourcevalue>"
    for queue, entries in host.queues:
        if with_queues:
            values = {
                "qtype_string": queue.type,
                "slots_used": queue.used,
                "slots": queue.slots,
                "slots_resv": queue.reserved,
            }
            yield from _values("queue", "qname", queue.queue, values | {"state_string": queue.letters})
        for job, look, tasks in entries:
            values = {"priority": f"'{look.priority.value:f}'", "qinstance_name": look.queue, "job_name": job.name}
            values |= {"job_owner": job.owner, "job_state": look.state, "start_time": int(look.since)}
            yield from _values(
                "job", "jobid", str(job.id), values | {"pe_master": look.role, **({"taskid": tasks} if tasks else {})}
            )
    yield " </host>"


def _values(tag: str, key: str, name: str, values: dict[str, object]) -> Iterator[str]:
    yield f" <{tag} name='{escape(name)}'>"
    for label, value in values.items():
        text = value if label == "priority" else escape(value)  # its quotes stand bare, as in Grid Engine
        yield f"   <{tag}value {key}='{escape(name)}' name='{label}'>{text}</{tag}value>"
    yield f" </{tag}>"


def _as_data(host: Host, columns: Columns, with_queues: bool) -> dict[str, object]:
    return asdict(host.info) | {
        "resources": resources_as_data(host.resources),
        "queues": [queue for queue, _ in host.queues if with_queues],
        "jobs": [entry_as_data(entry, columns) for _, entries in host.queues for entry in entries],
    }
