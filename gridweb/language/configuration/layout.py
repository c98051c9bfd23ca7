"""A configuration as a directory of qconf's files, laid out as Grid Engine's save_sge_config.sh does it."""

from typing import NamedTuple

Files = dict[str, str]  # text by path within the directory
GLOBAL_FILE = "configurations/global"
PLACEHOLDER = ".gitkeep"  # git keeps no empty folder, and a missing one means "leave these alone"


class Place(NamedTuple):
    kind: str  # its key
    show: str  # qconf's option for a file
    names: str | None = None  # of a folder: the option that lists its files


LAYOUT = {
    "centry": Place("complexes", "-sc"),
    "schedconf": Place("scheduler", "-ssconf"),
    "sharetree": Place("share-tree", "-sstree"),
    "admin_hosts": Place("admin-hosts", "-sh"),
    "submit_hosts": Place("submit-hosts", "-ss"),
    "managers": Place("managers", "-sm"),
    "operators": Place("operators", "-so"),
    "configurations": Place("host-configurations", "-sconf", "-sconfl"),  # and the global one
    "execution": Place("hosts", "-se", "-sel"),
    "hostgroups": Place("host-groups", "-shgrp", "-shgrpl"),
    "usersets": Place("access-lists", "-su", "-sul"),
    "projects": Place("projects", "-sprj", "-sprjl"),
    "users": Place("users", "-suser", "-suserl"),
    "calendars": Place("calendars", "-scal", "-scall"),
    "ckpt": Place("checkpoints", "-sckpt", "-sckptl"),
    "pe": Place("pes", "-sp", "-spl"),
    "cqueues": Place("queues", "-sq", "-sql"),
    "resource_quotas": Place("quota-sets", "-srqs", "-srqsl"),
}


def is_hidden(file_name: str) -> bool:
    """Such as an editor's backup."""
    return file_name.startswith(".") or file_name.endswith("~")


def path_of(folder: str, name: str) -> str:
    return f"{folder}/_{name}_" if is_hidden(name) else f"{folder}/{name}"
