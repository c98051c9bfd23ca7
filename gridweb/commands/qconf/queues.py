"""Showing cluster queues and their instances, and finding objects by a setting."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from gridweb.cluster import text
from gridweb.cluster.current import current
from gridweb.cluster.description import OVERRIDES, Values
from gridweb.cluster.groups import overrides_by_host
from gridweb.cluster.inventory import Stored
from gridweb.cluster.kinds.hosts import HOST
from gridweb.cluster.kinds.queues import QUEUE
from gridweb.commands.qconf.console import Console, names_in
from gridweb.commands.qconf.objects import TEMPLATE
from gridweb.language.configuration.lists import Pairs
from gridweb.language.errors import Invalid
from gridweb.language.hostnames import host_key
from gridweb.services import configuration


def show_queues(console: Console, *lists: str) -> None:
    if not lists:
        console.show(QUEUE, {TEMPLATE: Stored.of(QUEUE.defaults())})
    instance_shown = False
    for pattern in names_in(*lists):
        queue_pattern, at, host_pattern = pattern.partition("@")
        every = configuration.list_objects(QUEUE)
        queues = {name: stored for name, stored in every.items() if fnmatchcase(name, queue_pattern or "*")}
        found = [each for name in queues if at for each in instances(name, queues[name].values, host_pattern)]
        if not (found if at else queues):
            console.call.fail(f'No cluster queue or queue instance matches the phrase "{pattern}"')
        for name, stored in () if at else queues.items():
            console.show(QUEUE, {name: stored})
        for values in found:
            console.print([""] * instance_shown + console.folded(instance_lines(values)), values)
            instance_shown = True


def instances(queue: str, values: Values, host_pattern: str) -> Iterator[Values]:
    """The settings on each host that matches, or that is in a @group that matches."""
    groups = current().cluster.host_groups
    members = {host for group in groups if fnmatchcase(group, host_pattern) for host in groups[group]}
    common = {key: value for key, value in values.items() if key not in {"hostlist", OVERRIDES}}
    for host, own in overrides_by_host(queue, values, groups).items():
        if host in members or fnmatchcase(host, host_key(host_pattern)):
            yield {"qname": queue, "hostname": host} | common | own


def instance_settings(values: Values) -> dict[str, str]:
    return {
        key: QUEUE.by_name[key].type.show(value) if key in QUEUE.by_name else value for key, value in values.items()
    }


def instance_lines(values: Values) -> list[str]:
    """Grid Engine parts an instance's resources by blanks, and ends its qtype with one."""
    settings = instance_settings(values)
    for field in QUEUE.fields:
        if isinstance(field.type, Pairs):
            settings[field.name] = settings[field.name].replace(",", " ")
    settings["qtype"] += " " if values["qtype"] else ""
    return text.aligned(QUEUE, settings)


def list_matching(console: Console, sort: str, attribute: str, pattern: str) -> None:
    if sort not in {"queue", "queue_instance", "exechost"}:
        raise Invalid(f'-sobjl does not support "{sort}": use queue, queue_instance or exechost')
    kind = HOST if sort == "exechost" else QUEUE
    objects, by_name = configuration.list_objects(kind), fnmatchcase(kind.name_key or "", attribute)
    fields = [field for field in kind.fields if fnmatchcase(field.name, attribute)]
    if not (fields or by_name):
        raise Invalid(f'unknown attribute name "{attribute}"')
    settings = {name: stored.values for name, stored in objects.items()}
    if sort == "queue_instance":
        every = (each for name, values in settings.items() for each in instances(name, values, "*"))
        settings = {f"{each['qname']}@{each['hostname']}": each for each in every}

    def texts(name: str, values: Values) -> Iterator[str]:
        yield from [name.partition("@")[0]] * by_name
        for text_of_field in (field.type.show(values[field.name]) for field in fields if field.name in values):
            yield from (text_of_field, *text_of_field.replace(",", " ").split())

    names = [name for name in settings if any(fnmatchcase(each, pattern) for each in texts(name, settings[name]))]
    console.print(names, names)
