"""What must hold between configuration objects."""

from gridweb.cluster.groups import hosts_in, resolve_groups
from gridweb.cluster.inventory import Draft
from gridweb.cluster.kinds.hosts import HOST
from gridweb.cluster.kinds.queues import QUEUE


def check(draft: Draft) -> None:
    groups = resolve_groups(draft.objects)
    for stored in draft.objects[QUEUE].values():
        for host in sorted(hosts_in(stored.values["hostlist"], groups) - draft.objects[HOST].keys()):
            draft.add(HOST, host)
