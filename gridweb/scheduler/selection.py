"""Which queue instances and parallel environments a name or a pattern means."""

import re
from collections.abc import Collection

from gridweb.language.patterns import compile_expression, is_literal
from gridweb.scheduler.model import Cluster, ParallelEnvironment, QueueInstance

DOMAIN = re.compile(r"\.[^!&|()]*")


def select_instances(cluster: Cluster, pattern: str) -> list[QueueInstance]:
    """For `queue`, `queue@host`, `queue@@group`, `@host` or `@@group`; each name may be an expression."""
    queue, at, place = pattern.partition("@")
    queues = [cluster.queues[name] for name in select_names(cluster.queues, queue if queue or not at else "*")]
    if not at:
        return [instance for on_host in queues for instance in on_host.values()]
    if place.startswith("@"):
        groups = select_names(cluster.host_groups, place)
        hosts = sorted({host for group in groups for host in cluster.host_groups[group]})
        return [on_host[host] for on_host in queues for host in hosts if host in on_host]
    return [on_host[host] for on_host in queues for host in select_names(on_host, short_hosts(place))]


def select_hosts(cluster: Cluster, pattern: str) -> list[str]:
    """For `host` or `@group`, either of which may be an expression. In order of name."""
    if not pattern.startswith("@"):
        return sorted(select_names(cluster.hosts, short_hosts(pattern)))
    groups = select_names(cluster.host_groups, pattern)
    return sorted({host for group in groups for host in cluster.host_groups[group] if host in cluster.hosts})


def select_pes(cluster: Cluster, pattern: str) -> list[ParallelEnvironment]:
    return [cluster.pes[name] for name in sorted(select_names(cluster.pes, pattern))]


def select_names(names: Collection[str], expression: str) -> list[str]:
    if is_literal(expression):
        return [expression] if expression in names else []
    return list(filter(compile_expression(expression), names))


def short_hosts(expression: str) -> str:
    """An expression over host names, with each name in the form in which hosts are stored."""
    return DOMAIN.sub("", expression).lower()
