"""Which hosts a host group or a queue stands for, and which of a queue's values apply on each."""

from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter

from gridweb.cluster.description import OVERRIDES, Values
from gridweb.cluster.inventory import Inventory
from gridweb.cluster.kinds.hosts import HOST_GROUP
from gridweb.language.errors import Invalid

Groups = Mapping[str, frozenset[str]]


def hosts_in(hostlist: Iterable[str], groups: Groups) -> frozenset[str]:
    return frozenset(host for entry in hostlist for host in groups.get(entry, (entry,)))


def resolve_groups(inventory: Inventory) -> Groups:
    hostlists = {name: stored.values["hostlist"] for name, stored in inventory[HOST_GROUP].items()}
    inner = {name: [entry for entry in hostlist if entry in hostlists] for name, hostlist in hostlists.items()}
    groups: dict[str, frozenset[str]] = {}
    try:
        for name in TopologicalSorter(inner).static_order():
            groups[name] = hosts_in(hostlists[name], groups)
    except CycleError as error:
        cycle = " contains ".join(f'"{name}"' for name in reversed(error.args[1]))
        raise Invalid(f"host groups cannot contain themselves: {cycle}", "hostlist") from None
    return groups


def overrides_by_host(queue: str, values: Values, groups: Groups) -> dict[str, Values]:
    """For each of the queue's hosts in order, the values that replace the queue's own. A host's beat a group's."""
    hosts = hosts_in(values["hostlist"], groups)
    by_host: dict[str, Values] = {host: {} for host in sorted(hosts)}
    for field, rows in values[OVERRIDES].items():
        source: dict[str, str] = {}
        for where, value in rows.items():
            if where in hosts:
                by_host[where][field] = value
            for host in sorted(hosts.intersection(groups.get(where, ()))):
                if host in rows:
                    continue
                if rows[source.setdefault(host, where)] != value:
                    raise Invalid(
                        f'{field} of cluster queue "{queue}" is ambiguous for host "{host}", which is in both '
                        f'"{source[host]}" and "{where}": give that host a value of its own',
                        field,
                    )
                by_host[host][field] = value
    return by_host
