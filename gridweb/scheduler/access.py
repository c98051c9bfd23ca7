"""Access lists and projects: who may use a queue, a host, a parallel environment or the cluster."""

from collections.abc import Iterable

from gridweb.scheduler.model import Access, Cluster


def admits(cluster: Cluster, access: Access, user: str, groups: Iterable[str], project: str | None) -> bool:
    return admits_user(cluster, access, user, groups) and admits_project(access, project)


def admits_user(cluster: Cluster, access: Access, user: str, groups: Iterable[str]) -> bool:
    """Being barred wins over being listed."""
    names = {user, *(f"@{group}" for group in groups)}

    def listed(lists: frozenset[str]) -> bool:
        return any(not names.isdisjoint(cluster.access_lists.get(name, frozenset())) for name in lists)

    return not listed(access.barred_users) and (not access.users or listed(access.users))


def admits_project(access: Access, project: str | None) -> bool:
    return project not in access.barred_projects and (not access.projects or project in access.projects)
