"""Choosing queue instances and jobs for a listing, and reading what many jobs ask for at once."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby

import msgspec

from gridweb.cluster.current import current
from gridweb.database import sql
from gridweb.database.dialect import json_without
from gridweb.jobs import dependencies
from gridweb.jobs.categories import demand_of
from gridweb.language.errors import Invalid, NotFound
from gridweb.language.spec import JobSpec
from gridweb.language.values import Complex
from gridweb.scheduler.selection import select_instances, select_names, select_pes, short_hosts
from gridweb.services import queues
from gridweb.services.queues import QueueInfo
from gridweb_agent.accounts import account_named
from gridweb_agent.wire import decode

STATE_LETTERS = "acdosuACDES"
WHAT_IT_RUNS = (
    *("script", "command", "script_name", "args", "name", "env", "submit_env"),
    *("workdir", "stdin", "stdout", "stderr"),
)
REQUESTS = f"""
    SELECT job_id, department, {json_without("spec", WHAT_IT_RUNS)}
    FROM jobs_submission WHERE job_id IN ({{}})
"""


class QueueFilter(msgspec.Struct):
    """An instance must pass every test that is given, and each by any one of its entries."""

    queues: list[str] = []
    pes: list[str] = []
    users: list[str] = []  # who may use it; `@name` is a Unix group
    states: str = ""
    resources: dict[str, str] = {}  # all of these


@dataclass(frozen=True, eq=False, slots=True)
class Requested:
    """Jobs that ask for the same, and wait for no other, share one."""

    spec: JobSpec  # without what it runs
    department: str
    attributes: Mapping[str, Complex]  # what its requests' names stand for
    predecessors: Sequence[tuple[int, str]] = ()


def select_queues(wanted: QueueFilter) -> list[QueueInfo]:
    if unknown := set(wanted.states) - set(STATE_LETTERS):
        raise Invalid(f'unknown queue state "{min(unknown)}": give any of {STATE_LETTERS}', "states")
    if wanted.pes and not any(select_pes(current().cluster, pattern) for pattern in wanted.pes):
        raise NotFound("no such parallel environment", "pes")
    found = queues.queue_instances()
    tests: list[Collection[str]] = []
    if wanted.queues:
        orphans = (info for info in found if "o" in info.letters)
        tests.append(instances_named(wanted.queues) | {info.name for info in orphans if _is_named(info, wanted.queues)})
    if wanted.pes:
        tests.append(_offering_pes(wanted.pes))
    if wanted.users:
        tests.append({name for user in wanted.users for name in _admitting(user)})
    if wanted.states:
        tests.append({info.name for info in found if set(info.letters) & set(wanted.states)})
    if wanted.resources:
        tests.append(queues.offering(wanted.resources))
    return [info for info in found if all(info.name in passing for passing in tests)]


def instances_named(patterns: Iterable[str]) -> set[str]:
    cluster = current().cluster
    return {instance.name for pattern in patterns for instance in select_instances(cluster, pattern)}


def _is_named(orphan: QueueInfo, patterns: list[str]) -> bool:
    parts = (pattern.partition("@") for pattern in patterns)
    return any(
        select_names([orphan.queue], queue or "*") and select_names([orphan.host], short_hosts(host) or "*")
        for queue, _, host in parts
    )


def _offering_pes(patterns: Iterable[str]) -> set[str]:
    cluster = current().cluster
    names = {pe.name for pattern in patterns for pe in select_pes(cluster, pattern)}
    return {instance.name for instance in cluster.instances if not names.isdisjoint(instance.pes)}


def _admitting(user: str) -> set[str]:
    if user.startswith("@"):
        return queues.admitting("", [user[1:]])
    return queues.admitting(user, groups_of(user))


def groups_of(user: str) -> list[str]:
    try:
        return account_named(user).groups
    except (KeyError, ValueError):  # the server's machine need not know every user
        return []


def waiting_for(instances: Iterable[QueueInfo]) -> Callable[[int], bool]:
    """Tells of a category whether its queues, host and PE let it go to any of these, however full or small."""
    chosen = {info.name: info.host for info in instances}

    @cache
    def may_go_there(category: int) -> bool:
        demand, names = demand_of(category), set(chosen)
        if demand.queues:
            names &= instances_named(demand.queues)
        if demand.pe:
            names &= _offering_pes([demand.pe])
        hosts = short_hosts(str(dict(demand.hard).get("hostname", "*")))
        return bool(select_names({chosen[name] for name in names}, hosts))

    return may_go_there


def requests_of(job_ids: Collection[int]) -> dict[int, Requested]:
    attributes = current().attributes
    read = cache(lambda department, spec: Requested(decode(spec, JobSpec), department, attributes))
    ids, found = sorted(job_ids), dict[int, Requested]()
    for start in range(0, len(ids), sql.MAX_VALUES):  # all their texts at once would take much memory
        stored = sql.select_among(REQUESTS, ids[start : start + sql.MAX_VALUES])
        found |= {job_id: read(department, spec) for job_id, department, spec in stored}
    for job_id, edges in groupby(dependencies.edges(job_ids), key=lambda edge: edge[0]):
        found[job_id] = replace(found[job_id], predecessors=[(other, kind) for _, other, kind in edges])
    return found
