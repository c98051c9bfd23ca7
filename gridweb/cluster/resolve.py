"""Turns the stored objects into the Configuration. Equal settings share their objects, so that hosts cost little."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from gridweb.cluster import policies
from gridweb.cluster.description import Kind, Values
from gridweb.cluster.groups import Groups, overrides_by_host, resolve_groups
from gridweb.cluster.inventory import Inventory
from gridweb.cluster.kinds.hosts import ADMIN_HOST, COMPLEX, HOST
from gridweb.cluster.kinds.people import ACCESS_LIST, MANAGER, OPERATOR, PROJECT, USER
from gridweb.cluster.kinds.queues import CALENDAR, CHECKPOINT, LIMITED, PE, QUEUE, processor_ranges
from gridweb.cluster.kinds.settings import (
    GLOBAL,
    HOST_CONFIGURATION,
    SCHEDULER,
    jsv_timeout,
    nice_range,
    reserve_after,
    switched_on,
)
from gridweb.cluster.kinds.sharing import QUOTA_SET
from gridweb.cluster.resolved import (
    CheckpointSettings,
    Configuration,
    HostSettings,
    PeSettings,
    QueueSettings,
    Settings,
    SettingsByInstance,
)
from gridweb.language.configuration.lists import resource_ids
from gridweb.language.configuration.types import Attributes, is_none, parse_formula, spelled
from gridweb.language.reporting import parse_reporting
from gridweb.language.values import LIMITS, TEXT_TYPES, Complex, parse_number, parse_time, parse_value
from gridweb.scheduler.model import Access, Cluster, Host, Offer, ParallelEnvironment, Policy, QueueInstance

LOG_LEVELS = {"log_err": "ERROR", "log_warning": "WARNING", "log_info": "INFO", "log_debug": "DEBUG"}


def resolve(inventory: Inventory, stamp: str) -> Configuration:
    def each(kind: Kind) -> Iterator[tuple[str, Values]]:
        return ((name, inventory[kind][name].values) for name in sorted(inventory[kind]))

    attributes = resolve_attributes(inventory)
    groups = resolve_groups(inventory)
    hosts = resolve_hosts(inventory, attributes)
    instances = [pair for name, values in each(QUEUE) for pair in resolve_queue(name, values, groups, attributes)]
    by_instance = SettingsByInstance(((instance.queue, instance.host), own) for instance, own in instances)
    by_instance.defaults = {name: queue_settings(values) for name, values in each(QUEUE)}
    conf, scheduler = inventory[GLOBAL]["global"].values, inventory[SCHEDULER]["scheduler"].values
    return Configuration(
        stamp=stamp,
        cluster=Cluster(
            complexes={name: attributes[name] for name in sorted(inventory[COMPLEX])},
            global_host=hosts.pop("global"),
            hosts=hosts,
            instances=tuple(instance for instance, _ in instances),
            host_groups=groups,
            pes={name: parallel_environment(name, values) for name, values in each(PE)},
            access_lists={name: frozenset(values["entries"]) for name, values in each(ACCESS_LIST)},
            policy=policy(scheduler, attributes),
            quota_sets=tuple(
                policies.quota_rules(name, values["limit"], attributes)
                for name, values in each(QUOTA_SET)
                if values["enabled"]
            ),
            calendars={name: policies.calendar(name, values) for name, values in each(CALENDAR)},
            sharing=policies.sharing(inventory, conf, scheduler),
            admin_hosts=frozenset(inventory[ADMIN_HOST]),
        ),
        settings=settings(conf, scheduler),
        queues=frozenset(inventory[QUEUE]),
        attributes=attributes,
        queue_settings=by_instance,
        host_settings={name: host_settings(conf | own) for name, own in [("global", {}), *each(HOST_CONFIGURATION)]},
        pe_settings={name: PeSettings(*(values[key] for key in PeSettings._fields)) for name, values in each(PE)},
        checkpoints={name: CheckpointSettings(**values) for name, values in each(CHECKPOINT)},
        projects={name: Access(frozenset(values["acl"]), frozenset(values["xacl"])) for name, values in each(PROJECT)},
        default_projects={name: values["default_project"] for name, values in each(USER)},
        managers=frozenset(inventory[MANAGER]),
        operators=frozenset(inventory[OPERATOR]),
        report_variables={
            name: tuple(attributes[variable].name for variable in values["report_variables"])
            for name, values in each(HOST)
            if values["report_variables"]
        },
        usage_scaling={name: factors for name, values in each(HOST) if (factors := usage_scaling(values))},
    )


def seconds(value: object) -> float:
    return parse_time(spelled(value))


def resolve_complex(name: str, values: Values) -> Complex:
    default = spelled(values["default"])
    return Complex(
        name,
        values["shortcut"] or name,
        values["type"],
        values["relop"],
        values["requestable"],
        values["consumable"],
        "0" if is_none(default) and values["type"] not in TEXT_TYPES else default,
        parse_number(spelled(values["urgency"])),
    )


def resolve_attributes(inventory: Inventory) -> Attributes:
    complexes = [resolve_complex(name, stored.values) for name, stored in inventory[COMPLEX].items()]
    return {key: attribute for attribute in complexes for key in (attribute.shortcut, attribute.name)}


def resources(pairs: Mapping[str, Any], attributes: Attributes) -> dict[str, Any]:
    return {attributes[name].name: parse_value(attributes[name], spelled(value)) for name, value in pairs.items()}


def offer(values: Values, attributes: Attributes) -> Offer:
    pairs = values["complex_values"]
    maps = (name for name in pairs if attributes[name].type == "RSMAP")
    return Offer(
        resources(pairs, attributes), {name: resource_ids(attributes[name], spelled(pairs[name])) for name in maps}
    )


def access(values: Values) -> Access:
    return Access(*(frozenset(values.get(key, ())) for key in ("user_lists", "xuser_lists", "projects", "xprojects")))


def resolve_hosts(inventory: Inventory, attributes: Attributes) -> dict[str, Host]:
    alike: dict[str, tuple[Offer, Access, dict[str, float]]] = {}
    hosts = {}
    for name in sorted(inventory[HOST]):
        values, json, _ = inventory[HOST][name]
        if json not in alike:
            scaling = {attributes[key].name: factor for key, factor in values["load_scaling"].items()}
            alike[json] = offer(values, attributes), access(values), scaling
        hosts[name] = Host(name, *alike[json])
    return hosts


def usage_scaling(host: Values) -> dict[str, float]:
    return {name: factor for name, factor in host["usage_scaling"].items() if name in ("cpu", "mem", "io")}


def resolve_queue(
    name: str, values: Values, groups: Groups, attributes: Attributes
) -> Iterator[tuple[QueueInstance, QueueSettings]]:
    alike: dict[str, tuple[QueueInstance, QueueSettings]] = {}
    for host, own in overrides_by_host(name, values, groups).items():
        if (key := repr(own)) not in alike:
            settings = queue_settings(values | own)
            alike[key] = queue_instance(name, values | own, settings, attributes), settings
        model, settings = alike[key]
        yield replace(model, host=host), settings


def queue_instance(name: str, values: Values, settings: QueueSettings, attributes: Attributes) -> QueueInstance:
    return QueueInstance(
        queue=name,
        host="",
        slots=values["slots"],
        seq_no=values["seq_no"],
        batch="BATCH" in values["qtype"],
        interactive="INTERACTIVE" in values["qtype"],
        pes=frozenset(values["pe_list"]),
        checkpoints=frozenset(values["ckpt_list"]),
        offer=offer(values, attributes),
        access=access(values),
        attributes={
            **settings.limits,
            "tmpdir": settings.tmpdir,
            "rerun": float(settings.rerun),
            "seq_no": float(values["seq_no"]),
            "calendar": spelled(values["calendar"]),
            "min_cpu_interval": settings.min_cpu_interval,
        },
        load_thresholds=resources(values["load_thresholds"], attributes),
        suspend_thresholds=resources(values["suspend_thresholds"], attributes),
        calendar=values["calendar"],
        subordinates=policies.subordinates(values["subordinate_list"]),
        slotwise=policies.slotwise(values["subordinate_list"]),
    )


def queue_settings(values: Values) -> QueueSettings:
    limits = {name: LIMITED[name[2:]][0].measure(spelled(values[name])) for name in LIMITS}
    return QueueSettings(
        shell=values["shell"],
        shell_start_mode=values["shell_start_mode"],
        tmpdir=values["tmpdir"],
        rerun=values["rerun"],
        priority=values["priority"],
        processors=processor_ranges(values["processors"]),
        processors_text=values["processors"],
        notify=seconds(values["notify"]),
        limits={name: limit for name, limit in limits.items() if math.isfinite(limit)},
        owners=frozenset(values["owner_list"]),
        nsuspend=values["nsuspend"],
        suspend_interval=seconds(values["suspend_interval"]),
        prolog=values["prolog"],
        epilog=values["epilog"],
        starter_method=values["starter_method"],
        suspend_method=values["suspend_method"],
        resume_method=values["resume_method"],
        terminate_method=values["terminate_method"],
        initial_state=values["initial_state"],
        min_cpu_interval=seconds(values["min_cpu_interval"]),
    )


def parallel_environment(name: str, values: Values) -> ParallelEnvironment:
    return ParallelEnvironment(
        name, values["slots"], values["allocation_rule"], values["urgency_slots"], access(values)
    )


def host_settings(conf: Values) -> HostSettings:
    conf = {field.name: field.initial for field in HOST_CONFIGURATION.fields} | conf  # some are optional
    lifetime = seconds(conf["token_extend_time"] or 0)
    return HostSettings(
        load_report_time=seconds(conf["load_report_time"]),
        reschedule_unknown=seconds(conf["reschedule_unknown"]),
        load_sensors=tuple(conf["load_sensor"]),
        login_shells=tuple(conf["login_shells"]),
        prolog=conf["prolog"],
        epilog=conf["epilog"],
        log_level=LOG_LEVELS[conf["loglevel"]],
        health_check=conf["health_check"],
        health_check_interval=seconds(conf["health_check_interval"]),
        health_check_timeout=seconds(conf["health_check_timeout"]),
        max_start_failures=conf["max_start_failures"],
        set_token_cmd=conf["set_token_cmd"],
        clear_token_cmd=conf["clear_token_cmd"],
        token_extend_time=lifetime if math.isfinite(lifetime) else 0,
        user_map=conf["user_map"],
        nice_range=nice_range(conf["execd_params"]),
    )


def policy(scheduler: Values, attributes: Attributes) -> Policy:
    terms = parse_formula(scheduler["load_formula"])
    return Policy(
        queue_sort_method=scheduler["queue_sort_method"],
        load_formula=tuple((name and attributes[name].name, weight) for name, weight in terms),
        load_adjustments=resources(scheduler["job_load_adjustments"], attributes),
        load_adjustment_decay_time=seconds(scheduler["load_adjustment_decay_time"]),
        maxujobs=scheduler["maxujobs"],
        weight_priority=scheduler["weight_priority"],
        weight_urgency=scheduler["weight_urgency"],
        weight_ticket=scheduler["weight_ticket"],
        weight_waiting_time=scheduler["weight_waiting_time"],
        weight_deadline=scheduler["weight_deadline"],
        max_reservation=scheduler["max_reservation"],
        reserve_after=reserve_after(scheduler["params"]),
        default_duration=seconds(scheduler["default_duration"]),
    )


def settings(conf: Values, scheduler: Values) -> Settings:
    return Settings(
        max_unheard=seconds(conf["max_unheard"]),
        finished_jobs=conf["finished_jobs"],
        keep_history_days=conf.get("keep_history_days", 0),
        max_jobs=conf["max_jobs"],
        max_u_jobs=conf["max_u_jobs"],
        max_aj_tasks=conf["max_aj_tasks"],
        max_aj_instances=conf["max_aj_instances"],
        max_advance_reservations=conf.get("max_advance_reservations", 0),
        sge_request=conf.get("sge_request") or "",
        sge_qstat=conf.get("sge_qstat") or "",
        auto_user_project=conf["auto_user_default_project"],
        forbid_reschedule="FORBID_RESCHEDULE" in switched_on(conf["qmaster_params"]),
        forbid_error="FORBID_APPERROR" in switched_on(conf["qmaster_params"]),
        min_uid=conf["min_uid"],
        min_gid=conf["min_gid"],
        enforce_project=conf["enforce_project"],
        enforce_user=conf["enforce_user"] == "true",
        access=access(conf),
        log_level=LOG_LEVELS[conf["loglevel"]],
        schedule_interval=seconds(scheduler["schedule_interval"]),
        reprioritize_interval=seconds(scheduler["reprioritize_interval"]) * conf["reprioritize"],
        simulate_hosts="SIMULATE_EXECDS" in switched_on(conf["qmaster_params"]),
        monitor="MONITOR" in switched_on(scheduler["params"]),
        profile="PROFILE" in switched_on(scheduler["params"]),
        usage_weights=scheduler["usage_weight_list"],
        half_lives=policies.half_lives(scheduler),
        jsv_url=conf["jsv_url"],
        jsv_allowed_mod=frozenset(words(conf["jsv_allowed_mod"])),
        jsv_timeout=jsv_timeout(conf["qmaster_params"]),
        administrator_mail=words(conf["administrator_mail"]),
        reporting=parse_reporting(conf["reporting_params"] or ""),
    )


def words(text: str | None) -> tuple[str, ...]:
    return tuple((text or "").replace(",", " ").split())
