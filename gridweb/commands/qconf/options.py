"""qconf's options: what each takes, and what it does."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from gridweb.cluster.attributes import How
from gridweb.cluster.description import Kind
from gridweb.cluster.kinds.hosts import ADMIN_HOST, HOST, HOST_GROUP, SUBMIT_HOST
from gridweb.cluster.kinds.people import ACCESS_LIST, MANAGER, OPERATOR, PROJECT, USER
from gridweb.cluster.kinds.queues import CALENDAR, CHECKPOINT, PE, QUEUE
from gridweb.cluster.kinds.settings import HOST_CONFIGURATION
from gridweb.cluster.kinds.sharing import QUOTA_SET
from gridweb.commands.qconf import attributes, hosts, members, objects, queues, settings, share_tree, tables


class Option(NamedTuple):
    flag: str
    arguments: str  # as -help shows them: [optional], and repeated...
    help: str
    handler: Callable[..., None]  # takes the console, and then the arguments

    @property
    def shows(self) -> bool:
        return self.flag.startswith(("-s", "-rs", "-bonsai"))


def common(letters: str, kind: Kind, list_flag: str = "") -> Iterator[Option]:
    for flag, arguments, help, handler in (
        (f"-a{letters}", "[name]", "{}: add in the editor", objects.add_in_editor),
        (f"-A{letters}", "file", "{}: add from a file", objects.add_from_file),
        (f"-m{letters}", "name", "{}: change in the editor", objects.modify_in_editor),
        (f"-M{letters}", "file", "{}: change from a file", objects.modify_from_file),
        (f"-d{letters}", "name...", "{}: delete", objects.delete),
        (f"-s{letters}", "name...", "{}: show", objects.show),
        (list_flag or f"-s{letters}l", "", "{}: list the names", objects.list_names),
    ):
        yield Option(flag, arguments, help.format(kind.noun), partial(handler, kind))


def bare(letter: str, kind: Kind) -> Iterator[Option]:
    yield Option(f"-a{letter}", "name...", f"{kind.noun}: add", partial(members.add_names, kind))
    yield Option(f"-d{letter}", "name...", f"{kind.noun}: delete", partial(objects.delete, kind))
    yield Option(f"-s{letter}", "", f"{kind.noun}: list the names", partial(objects.list_names, kind))


def attribute(how: How, help: str) -> Iterator[Option]:
    yield Option(f"-{how[0]}attr", "sort attribute value object...", help, partial(attributes.change_one, how))
    from_file = partial(attributes.change_from_file, how)
    yield Option(f"-{how[0].upper()}attr", "sort file object...", f"{help}, from a file", from_file)


# A later entry takes the place of an earlier one with the same flag.
_OPTIONS = (
    *common("q", QUEUE),
    Option("-sq", "[queue[@host]...]", "cluster queue or instance: show; the template if none", queues.show_queues),
    *common("e", HOST),
    Option("-se", "name", "execution host: show, with its load", hosts.show_host),
    *bare("h", ADMIN_HOST),
    *bare("s", SUBMIT_HOST),
    *common("hgrp", HOST_GROUP),
    Option("-shgrp_tree", "name", "host group: show with its inner groups", hosts.show_group_tree),
    Option("-shgrp_resolved", "name", "host group: list all its hosts", hosts.show_group_hosts),
    Option("-mc", "", "complexes: change in the editor", tables.complexes_in_editor),
    Option("-Mc", "file", "complexes: replace from a file", tables.complexes_from_file),
    Option("-sc", "", "complexes: show", tables.show_complexes),
    *common("p", PE),
    *common("u", ACCESS_LIST),
    Option("-au", "users name...", "access list: add users, making the list if need be", members.add_to_access_lists),
    Option("-du", "users name...", "access list: take users out", members.delete_from_access_lists),
    Option("-mu", "name...", "access list: change or add in the editor", members.edit_access_lists),
    Option("-dul", "name...", "access list: delete", partial(objects.delete, ACCESS_LIST)),
    *common("prj", PROJECT),
    *common("user", USER),
    *bare("m", MANAGER),
    *bare("o", OPERATOR),
    Option("-aconf", "host...", "configuration: add in the editor", settings.add_in_editor),
    Option("-Aconf", "file...", "configuration: add from files named after hosts", settings.add_from_files),
    Option("-mconf", "[host...]", "configuration: change in the editor; global if none", settings.modify_in_editor),
    Option(
        "-Mconf", "file...", "configuration: change from files named global or after hosts", settings.modify_from_files
    ),
    Option("-dconf", "host...", "configuration: delete", settings.delete),
    Option("-sconf", "[host...]", "configuration: show; global if none", settings.show),
    Option("-sconfl", "", "configuration: list the hosts", partial(objects.list_names, HOST_CONFIGURATION)),
    Option("-msconf", "", "scheduler configuration: change in the editor", settings.scheduler_in_editor),
    Option("-Msconf", "file", "scheduler configuration: change from a file", settings.scheduler_from_file),
    Option("-ssconf", "", "scheduler configuration: show", settings.show_scheduler),
    Option("-sss", "", "show the scheduler's host", hosts.show_scheduler_host),
    *common("rqs", QUOTA_SET),
    Option("-arqs", "[name...]", "resource quota set: add in the editor", tables.add_quota_sets_in_editor),
    Option("-Arqs", "file", "resource quota set: add from a file", tables.add_quota_sets_from_file),
    Option("-mrqs", "[name...]", "resource quota set: change in the editor; all if none", tables.quota_sets_in_editor),
    Option(
        "-Mrqs", "file [name...]", "resource quota set: replace from a file; all if none", tables.quota_sets_from_file
    ),
    Option("-srqs", "[name...]", "resource quota set: show; all if none", tables.show_quota_sets),
    *common("cal", CALENDAR),
    *common("ckpt", CHECKPOINT),
    *(Option(flag, "", "share tree: set in the editor", share_tree.edit) for flag in ("-astree", "-mstree")),
    *(Option(flag, "file", "share tree: set from a file", share_tree.load_file) for flag in ("-Astree", "-Mstree")),
    Option("-dstree", "", "share tree: delete", share_tree.delete),
    Option("-sstree", "", "share tree: show as a file", share_tree.show_file),
    *(Option(flag, "", "share tree: show as an outline", share_tree.show_outline) for flag in ("-sst", "-bonsai")),
    Option("-astnode", "path=shares...", "share tree: add or change nodes", partial(share_tree.set_nodes, True)),
    Option("-mstnode", "path=shares...", "share tree: change nodes", partial(share_tree.set_nodes, False)),
    Option("-dstnode", "path...", "share tree: delete nodes", share_tree.delete_nodes),
    *(Option(flag, "path...", "share tree: show nodes", share_tree.show_nodes) for flag in ("-sstnode", "-rsstnode")),
    Option("-clearusage", "", "share tree: forget what finished jobs have used", share_tree.clear_usage),
    *attribute("modify", "set an attribute, or items in a list"),
    *attribute("add", "add items to a list"),
    *attribute("delete", "take items out of a list"),
    *attribute("replace", "replace an attribute, or a whole list"),
    Option("-purge", "queue attributes queue@host...", "drop a queue's values for a host or @group", attributes.purge),
    Option("-sobjl", "sort attribute pattern", "list the objects whose attribute matches", queues.list_matching),
)
OPTIONS = {option.flag: option for option in _OPTIONS}

# Grid Engine has these too.
UNSUPPORTED = {"-at", "-cq", "-sds", "-secl", "-sep", "-tsm", "-verbose"}
UNSUPPORTED |= {"-ke", "-kec", "-kej", "-km", "-ks", "-kt"}
