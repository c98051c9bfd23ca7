"""Checks a job's requests against the cluster, and boils them down to its demand."""

import math
import sys
from collections.abc import Mapping

from gridweb.cluster.resolved import Configuration
from gridweb.language.errors import Denied, Invalid
from gridweb.language.patterns import compile_expression
from gridweb.language.spec import JobSpec
from gridweb.language.validation import MAX_PATH, parse_slots
from gridweb.language.values import Complex, parse_value
from gridweb.scheduler.access import admits_project, admits_user
from gridweb.scheduler.selection import select_instances, select_pes
from gridweb.scheduler.types import Demand, Requests
from gridweb_agent.wire import Account


def demand_for(configuration: Configuration, owner: Account, spec: JobSpec, role_withheld: bool = False) -> Demand:
    hard = parse_requests(configuration, spec.resources, "resources")
    soft = parse_requests(configuration, spec.soft_resources, "soft_resources")
    if "slots" in dict(soft) or ("slots" in dict(hard) and spec.parallel):
        raise Invalid("job rejected: slots is a hard request for one host, and cannot go with -pe", "resources")
    for name, _ in soft:
        if configuration.attributes[name].consumable != "NO":
            raise Invalid(f'denied: soft requests on consumables like "{name}" are not supported', "soft_resources")
    if spec.parallel and not select_pes(configuration.cluster, spec.parallel.name):
        missing = f'the requested parallel environment "{spec.parallel.name}" does not exist'
        raise Invalid(f"job rejected: {missing}", "parallel")
    if spec.checkpoint is not None and spec.checkpoint not in configuration.checkpoints:
        missing = f'the requested checkpointing environment "{spec.checkpoint}" does not exist'
        raise Invalid(f"job rejected: {missing}", "checkpoint")
    return Demand(
        owner=owner.name,
        groups=tuple(sorted({owner.group, *owner.groups})),
        project=_project(configuration, owner, spec.project),
        priority=spec.priority,
        hard=hard,
        soft=soft,
        queues=_queues(configuration, spec.queues, "queues"),
        soft_queues=_queues(configuration, spec.soft_queues, "soft_queues"),
        master_queues=_queues(configuration, spec.master_queues, "master_queues"),
        pe=spec.parallel.name if spec.parallel else None,
        pe_slots=parse_slots(str(spec.parallel.slots)) if spec.parallel else (),
        immediate=spec.immediate,
        reserve=spec.reserve,
        job_share=spec.job_share,
        override_tickets=spec.override_tickets,
        deadline=spec.deadline,
        advance_reservation=spec.advance_reservation,
        checkpoint=spec.checkpoint,
        role_withheld=role_withheld,
    )


def parse_requests(configuration: Configuration, given: Mapping[str, object], field: str) -> Requests:
    requests = {}
    for name, value in given.items():
        attribute = configuration.attributes.get(name)
        if attribute is None:
            raise Invalid(f'unknown resource "{name}"', field)
        try:
            requests[attribute.name] = _parse_request(attribute, str(value))
        except Invalid as error:
            raise Invalid(error.message, f"{field}.{name}") from None
    return tuple(sorted(requests.items()))


def _parse_request(attribute: Complex, text: str) -> float | str:
    if attribute.requestable == "NO":
        raise Invalid(f'resource "{attribute.name}" configured as non requestable')
    if not (0 < len(text) <= MAX_PATH and text.isprintable()):
        raise Invalid(f'attribute "{attribute.name}" needs a value of 1 to {MAX_PATH} printable characters')
    value = parse_value(attribute, text)
    if isinstance(value, str):
        compile_expression(value)
        return value
    if value < 0 and attribute.consumable != "NO":
        raise Invalid(f'attribute "{attribute.name}" is consumable but has a negative value')
    if value < 0 and attribute.type == "MEMORY":
        raise Invalid(f'attribute "{attribute.name}" is not a memory value')
    if attribute.name == "slots" and not 1 <= value < math.inf:
        raise Invalid('attribute "slots" must be at least 1')
    if attribute.type in ("INT", "RSMAP") and value != math.inf and value != int(value):
        raise Invalid(f'attribute "{attribute.name}" is not a integer value')
    return min(value, sys.float_info.max)  # JSON has no infinity


def _queues(configuration: Configuration, patterns: list[str], field: str) -> tuple[str, ...]:
    for pattern in patterns:
        if pattern not in configuration.queues and not select_instances(configuration.cluster, pattern):
            raise Invalid(f'Job was rejected because job requests unknown queue "{pattern}"', field)
    return tuple(sorted(set(patterns)))


def _project(configuration: Configuration, owner: Account, asked: str | None) -> str | None:
    project = asked or configuration.default_projects.get(owner.name, configuration.settings.auto_user_project)
    if project is None and configuration.settings.enforce_project:
        raise Invalid("job rejected: no project assigned to job", "project")
    if project is not None and project not in configuration.projects:
        raise Invalid(f'job rejected: the requested project "{project}" does not exist', "project")
    groups = owner.group, *owner.groups
    if project and not admits_user(configuration.cluster, configuration.projects[project], owner.name, groups):
        raise Denied(f'job rejected: no access to project "{project}" for user "{owner.name}"', "project")
    if not admits_project(configuration.settings.access, project):
        raise Denied(f'job rejected: the cluster does not admit the project "{project or "NONE"}"', "project")
    return project
