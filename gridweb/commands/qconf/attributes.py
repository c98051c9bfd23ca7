"""-mattr, -aattr, -dattr, -rattr, their forms that read a file, and -purge."""

from gridweb.cluster.attributes import How, Remark
from gridweb.cluster.description import Kind
from gridweb.cluster.kinds.hosts import HOST, HOST_GROUP
from gridweb.cluster.kinds.people import ACCESS_LIST, PROJECT, USER
from gridweb.cluster.kinds.queues import CALENDAR, CHECKPOINT, PE, QUEUE
from gridweb.cluster.kinds.sharing import QUOTA_SET
from gridweb.commands.qconf import wording
from gridweb.commands.qconf.console import Console, names_in
from gridweb.language.configuration.files import read_settings
from gridweb.language.errors import Invalid
from gridweb.services import configuration

SORTS = {
    "queue": QUEUE,
    "exechost": HOST,
    "hostgroup": HOST_GROUP,
    "pe": PE,
    "ckpt": CHECKPOINT,
    "calendar": CALENDAR,
    "project": PROJECT,
    "user": USER,
    "userset": ACCESS_LIST,
    "resource_quota": QUOTA_SET,
}
PART_SIGNS = {QUEUE: "@", QUOTA_SET: "/"}
REMARKS = {
    "present": 'No modification because "{item}" already exists in "{attribute}" of "{owner}"',
    "absent": '"{item}" does not exist in "{attribute}" of "{owner}"',
    "new": 'Unable to find "{item}" in "{attribute}" of "{owner}" - Adding new element.',
    "first": '"{attribute}" of "{owner}" is empty - Adding new element(s).',
}


def change_one(how: How, console: Console, sort: str, attribute: str, value: str, *targets: str) -> None:
    change(how, console, sort, {attribute: value}, names_in(*targets))


def change_from_file(how: How, console: Console, sort: str, path: str, *targets: str) -> None:
    settings = read_settings(console.call.file(path))
    if not settings:
        raise Invalid(f'file "{path}" holds no attribute')
    change(how, console, sort, settings, names_in(*targets))


def change(how: How, console: Console, sort: str, settings: dict[str, str], targets: list[str]) -> None:
    if sort not in SORTS:
        raise Invalid(f'Modification of object "{sort}" not supported')
    kind = SORTS[sort]
    parts = [split_target(kind, target) for target in targets]
    outcome, remarks = configuration.change_attributes(console.caller, kind, parts, how, settings)
    changed = {difference.name for difference in outcome.differences if difference.kind is kind}
    for name in remarks:
        for remark in remarks[name]:
            owner = name if kind is QUEUE else sort
            console.call.say(REMARKS[remark.what].format(item=remark.item, attribute=remark.attribute, owner=owner))
        if name in changed or not any(stops_grid_engine(kind, remark) for remark in remarks[name]):
            console.call.say(wording.done(console.caller, "modified", kind, name))
    console.caution(outcome)


def stops_grid_engine(kind: Kind, remark: Remark) -> bool:
    """After these it does not go on to say "modified"."""
    return remark.what == "present" and (kind is HOST or (kind is QUEUE and remark.attribute == "hostlist"))


def split_target(kind: Kind, target: str) -> tuple[str, str | None]:
    name, _, part = target.partition(PART_SIGNS[kind]) if kind in PART_SIGNS else (target, "", "")
    return name, part or None


def purge(console: Console, sort: str, attributes: str, *targets: str) -> None:
    if sort != "queue":
        raise Invalid(f'Modification of object "{sort}" not supported')
    for target in names_in(*targets):
        queue, where = split_target(QUEUE, target)
        if not where:
            raise Invalid(f'error: Given object_instance "{target}" is incomplete')
        names = list(QUEUE.by_name) if attributes == "*" else names_in(attributes)
        if configuration.purge(console.caller, queue, where, names).change:
            console.call.say(wording.done(console.caller, "modified", QUEUE, queue))
        else:
            console.call.warn(f'Attribute name ("{attributes}") and/or value ("{where}") not found')
