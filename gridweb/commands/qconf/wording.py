"""What Grid Engine's qconf calls each kind of object, in its options and in the messages that scripts look for."""

from dataclasses import dataclass

from gridweb.cluster.description import Kind
from gridweb.cluster.kinds.hosts import ADMIN_HOST, COMPLEX, HOST, HOST_GROUP, SUBMIT_HOST
from gridweb.cluster.kinds.people import ACCESS_LIST, MANAGER, OPERATOR, PROJECT, USER
from gridweb.cluster.kinds.queues import CALENDAR, CHECKPOINT, PE, QUEUE
from gridweb.cluster.kinds.settings import GLOBAL, HOST_CONFIGURATION
from gridweb.cluster.kinds.sharing import QUOTA_SET


@dataclass(frozen=True)
class Wording:
    noun: str  # of the list that an object is added to
    none: str = ""  # "no ... defined"
    unknown: str = ""  # when one is to be shown and is not there
    removed_from: str = ""  # if not the noun
    denied: str = ""  # if not the noun, on deleting: 'denied: ... "x" does not exist'


WORDING: dict[Kind, Wording] = {
    QUEUE: Wording("cluster queue", "cqueue list", 'Cluster queue entry "{}" does not exist'),
    HOST: Wording("exechost", "execution host", "{} is not an execution host", "execution host", "execution host"),
    ADMIN_HOST: Wording("adminhost", "administrative host", "", "administrative host", "administrative host"),
    SUBMIT_HOST: Wording("submithost", "submit host", "", "submit host", "submit host"),
    HOST_GROUP: Wording("host group", "host group list", 'Host group "{}" does not exist', "host group entry"),
    COMPLEX: Wording("complex entry", removed_from="complex"),
    PE: Wording("parallel environment", "parallel environment", "{} is not a parallel environment"),
    ACCESS_LIST: Wording("userset", "userset list", 'denied: access list "{}" does not exist'),
    PROJECT: Wording("project", "project list", "{} is not known as a project"),
    USER: Wording("user", "user list", "{} is not known as a user"),
    MANAGER: Wording("manager", "manager"),
    OPERATOR: Wording("operator", "operator"),
    GLOBAL: Wording("configuration"),
    HOST_CONFIGURATION: Wording("configuration", "config", "configuration {} not defined"),
    QUOTA_SET: Wording("resource quota set", "resource quota set list", "No resource quota set found"),
    CALENDAR: Wording("calendar", "calendar", "{} is not a calendar"),
    CHECKPOINT: Wording(
        "checkpoint interface",
        "ckpt interface definition",
        "{} is not a checkpointing interface definition",
        "checkpointing environment",
        "checkpointing environment",
    ),
}


def done(who: object, action: str, kind: Kind, name: str) -> str:
    wording = WORDING[kind]
    place = {"added": "to", "modified": "in", "removed": "from"}[action]
    noun = (action == "removed" and wording.removed_from) or wording.noun
    return f'{who} {action} "{name}" {place} {noun} list'


def missing(kind: Kind, name: str, to_delete: bool = False) -> str:
    return f'denied: {(to_delete and WORDING[kind].denied) or WORDING[kind].noun} "{name}" does not exist'


def exists(kind: Kind, name: str) -> str:
    return f'{WORDING[kind].noun} "{name}" already exists'


def unknown(kind: Kind, name: str) -> str:
    return WORDING[kind].unknown.format(name)
