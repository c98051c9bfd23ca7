"""Access lists and projects: who may use a queue, a host, a parallel environment or the cluster."""

from collections.abc import Iterable

from gridweb.scheduler.model import Access, Cluster


def admits(cluster: Cluster, access: Access, user: str, groups: Iterable[str], project: str | None) -> bool:
    return admits_user(cluster, access, user, groups) and admits_project(access, project)


def admits_user(cluster: Cluster, access: Access, user: str, groups: Iterable[str]) -> bool:
    """Being barred wins over being listed."""
    barred = is_listed(cluster, access.barred_users, user, groups)
    return not barred and (not access.users or is_listed(cluster, access.users, user, groups))


def is_listed(cluster: Cluster, lists: Iterable[str], user: str, groups: Iterable[str]) -> bool:
    members = (cluster.access_lists.get(name, frozenset()) for name in lists)
    return any(user in each or any(f"@{group}" in each for group in groups) for each in members)


def admits_project(access: Access, project: str | None) -> bool:
    return project not in access.barred_projects and (not access.projects or project in access.projects)
