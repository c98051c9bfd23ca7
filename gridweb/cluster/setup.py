"""The changes that the server makes by itself: a new cluster, and hosts that join it."""

from collections.abc import Mapping

from django.db import transaction

from gridweb.cluster.changes import new_draft, plan, save
from gridweb.cluster.current import current
from gridweb.cluster.description import OVERRIDES
from gridweb.cluster.groups import hosts_in, resolve_groups
from gridweb.cluster.inventory import Draft
from gridweb.cluster.kinds.hosts import ADMIN_HOST, HOST, HOST_GROUP, SUBMIT_HOST
from gridweb.cluster.kinds.people import ACCESS_LIST, MANAGER
from gridweb.cluster.kinds.queues import MAX_SLOTS, PE, QUEUE
from gridweb.cluster.models import Stamp
from gridweb.language.configuration.types import HostOrGroup

SERVER = "gridweb"  # who made these changes, in the history


@transaction.atomic
def create_cluster(manager: str, host: str) -> None:
    """Does nothing if there is a cluster already."""
    if Stamp.objects.exists():
        return
    draft = new_draft()
    draft.add(MANAGER, manager)
    draft.add(ADMIN_HOST, ADMIN_HOST.parse_name(host))
    draft.add(SUBMIT_HOST, SUBMIT_HOST.parse_name(host))
    draft.add(ACCESS_LIST, "arusers")
    draft.add(ACCESS_LIST, "deadlineusers")
    draft.add(ACCESS_LIST, "defaultdepartment", type="DEPT")
    draft.add(HOST_GROUP, "@allhosts")
    draft.add(PE, "smp", slots=MAX_SLOTS, allocation_rule="$pe_slots")
    draft.add(PE, "mpi", slots=MAX_SLOTS, allocation_rule="$fill_up", control_slaves=True)
    draft.add(QUEUE, "all.q", hostlist="@allhosts", pe_list="smp mpi")
    save(plan(draft), SERVER)


@transaction.atomic
def enrol_server(host: str) -> None:
    """A server's machine is an admin host, since users have their roles there in any case."""
    if Stamp.objects.exists() and host not in current().cluster.admin_hosts:
        draft = new_draft()
        draft.add(ADMIN_HOST, ADMIN_HOST.parse_name(host))
        save(plan(draft), SERVER)


def enrol_host(name: str, processors: int, submit_only: bool) -> None:
    enrol_hosts({name: processors}, submit_only)


@transaction.atomic
def enrol_hosts(processors: Mapping[str, int], submit_only: bool = False) -> None:
    """Hosts join, in one change. Whatever an admin has said about one of them stays.

    The caller gives any new queue instances their initial state.
    """
    draft = new_draft()
    slots = {HostOrGroup().parse(HOST.parse_name(name)): max(count, 1) for name, count in processors.items()}
    # An execution host that is a submit host too has joined before, or an admin has set it up in full.
    known = draft.objects[HOST].keys() & draft.objects[SUBMIT_HOST].keys()
    for host in slots:
        draft.add(SUBMIT_HOST, host)
    if not submit_only:
        _enter_queue(draft, {host: count for host, count in slots.items() if host not in known})
    save(plan(draft), SERVER)


def _enter_queue(draft: Draft, slots: dict[str, int]) -> None:
    for host in slots:
        draft.add(HOST, host)
    group, queue = draft.get(HOST_GROUP, "@allhosts"), draft.get(QUEUE, "all.q")
    if group:
        hostlist = list(dict.fromkeys([*group["hostlist"], *slots]))
        if group["hostlist"] == sorted(group["hostlist"]):  # then it stays so, in whatever order hosts join
            hostlist.sort()
        draft.put(HOST_GROUP, "@allhosts", {"hostlist": hostlist})
    if group and queue and queue["slots"] == QUEUE.field("slots").initial:  # else an admin has chosen for all hosts
        rows = queue[OVERRIDES].get("slots", {})
        chosen = hosts_in(rows, resolve_groups(draft.objects))
        rows = rows | {host: count for host, count in slots.items() if host not in chosen}
        draft.put(QUEUE, "all.q", QUEUE.overridden(queue, queue[OVERRIDES] | {"slots": rows}))
