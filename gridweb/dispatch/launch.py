"""Turns a job and the place that it was given into the instructions for its host."""

import os
import re
from collections.abc import Mapping

from msgspec.structs import replace

from gridweb.cluster.gpus import GPU
from gridweb.cluster.resolved import Configuration, HostSettings, PeSettings, QueueSettings
from gridweb.dispatch import leases
from gridweb.jobs import checkpoints
from gridweb.jobs.categories import demand_of
from gridweb.jobs.members import Member
from gridweb.jobs.rows import JobRow, RunRow
from gridweb.language.binding import parse_binding
from gridweb.language.checkpoints import BY_SIGNAL, RESTARTED_BY_COMMAND
from gridweb.language.errors import Denied
from gridweb.language.paths import path_for_host
from gridweb.language.ranges import parse_ranges
from gridweb.language.spec import JobSpec
from gridweb.language.values import LIMITS
from gridweb.scheduler.types import Demand, Grant
from gridweb_agent.wire import Checkpointing, HealthCheck, Hook, Launch, decode

PER_SLOT_LIMITS = frozenset({"cpu", "data", "stack", "rss", "vmem"})
TOKEN_SECONDS = 24 * 3600  # without a token_extend_time
RENEWAL_LEAD_SECONDS = 1800
UNLIMITED = 2.0**62
SETTLE_SECONDS = 3  # a job that is sent where it is suspended at once must not migrate for ever
NO_PE = PeSettings()
NO_TOKEN = dict.fromkeys(("set_token", "clear_token", "renew_token_seconds"))
AS_USER = re.compile(r"([\w.-]+)@(.*)", re.DOTALL)
WORD = re.compile(r"""'([^']*)'|"([^"]*)"|(\S+)""")
SIGNAL = re.compile(r"SIG[A-Z0-9]+|[0-9]+")


def launch_for(configuration: Configuration, queue: QueueSettings, job: JobRow, spec: JobSpec, run: RunRow) -> Launch:
    grant, host = run.grant, configuration.settings_of(run.host)
    pe = configuration.pe_settings.get(grant.pe or "", NO_PE)
    variables = {"host": run.host, "queue": run.queue, "job_owner": job.owner, "job_name": job.name}
    variables |= {"job_id": str(job.id), "pe": grant.pe or "", "pe_slots": str(grant.slots)}
    variables["processors"] = queue.processors_text
    try:
        account, refusal = configuration.user_map(run.host).account_of(job.owner), None
    except Denied as denied:
        account, refusal = job.owner, denied.message
    slots = grant.slots_on(run.host)
    demand, lifetime = demand_of(run.category_id), host.token_extend_time
    one_slots = limits_of(queue, demand, grant, 1) if slots > 1 else {}
    unnamed = os.devnull if spec.attachment else None  # only hooks write to such a job's files
    restarted = checkpoints.restart_level(job, run)
    job_env = _job_variables(spec, run, restarted) | _gpu_variables(configuration, run)
    if environment := configuration.checkpoints.get(spec.checkpoint or ""):
        variables |= {"ckpt_dir": environment.ckpt_dir or "", "ckpt_signal": environment.signal or "none"}
        job_env |= {"SGE_CKPT_ENV": spec.checkpoint or "", "SGE_CKPT_DIR": variables["ckpt_dir"]}
    return Launch(
        owner=account,
        refusal=refusal,
        name=job.name,
        queue=run.queue,
        script=spec.script,
        command=spec.command,
        args=spec.args,
        is_array=job.is_array,
        use_shell=spec.use_shell,
        interpreter=path_for_host(spec.interpreter, run.host),
        queue_shell=queue.shell,
        honour_shebang=queue.shell_start_mode == "unix_behavior",
        login_shells=list(host.login_shells),
        workdir=spec.workdir,
        stdin=path_for_host(spec.stdin, run.host),
        stdout=path_for_host(spec.stdout, run.host) or unnamed,
        stderr=path_for_host(spec.stderr, run.host) or unnamed,
        merge=spec.merge,
        attachment=spec.attachment,
        tmpdir=queue.tmpdir,
        user_env=spec.env,
        submit_env={f"SGE_O_{name}": value for name, value in spec.submit_env.items()},
        job_env=job_env,
        limits=limits_of(queue, demand, grant, slots),
        # Grid Engine leaves `ulimit -m` as it is, which binds nothing. The job as a whole gets its share for each slot.
        ulimits={name: limit for name, limit in one_slots.items() if name.endswith("rss")},
        slots=slots,
        processors=list(queue.processors),
        binding=parse_binding(spec.binding) if spec.binding else None,
        set_token=_hook(host.set_token_cmd, variables, account, f"{lifetime or TOKEN_SECONDS:.0f}"),
        clear_token=None if refusal else _hook(host.clear_token_cmd, variables, account),
        renew_token_seconds=max(lifetime - RENEWAL_LEAD_SECONDS, lifetime / 2, 1) if lifetime else None,
        hostfile=_hostfile(grant) if grant.pe else None,
        lease=leases.for_host(run),
        nice=queue.priority,
        notify=spec.notify,
        notify_seconds=queue.notify,
        prolog=_hook(queue.prolog or host.prolog, variables),
        pe_start=_hook(pe.start_proc_args, variables),
        starter=_hook(queue.starter_method, variables),
        pe_stop=_hook(pe.stop_proc_args, variables),
        epilog=_hook(queue.epilog or host.epilog, variables),
        suspend_method=_method(queue.suspend_method, variables),
        resume_method=_method(queue.resume_method, variables),
        terminate_method=_method(queue.terminate_method, variables),
        checkpointing=_checkpointing(configuration, queue, spec, restarted, variables),
    )


def member_launch(configuration: Configuration, job: JobRow, spec: JobSpec, run: RunRow, member: Member) -> Launch:
    """The job as it would start on the member's host, without what happens only once for a job or for a host."""
    there = replace(run, queue=member.queue, host=member.host)
    queue = configuration.queue_settings[member.queue, member.host]
    if member.is_seat:
        return launch_for(configuration, queue, job, replace(spec, script=None, command="none", env={}), there)
    task = decode(member.request, JobSpec)
    task = replace(
        task,
        env=spec.env | task.env,
        workdir=task.workdir or spec.workdir,
        **{name: getattr(spec, name) for name in ("submit_env", "account", "tasks", "binding", "notify")},
    )
    launch = launch_for(configuration, queue, job, task, there)
    if (of_job := _checkpointing(configuration, queue, spec, 0, {})) and of_job.migrates and of_job.migrate:
        launch.suspend_method = "SIGCONT"  # a task that is stopped could not take part in its job's checkpoint
    if run.nice is not None:
        launch.nice = run.nice
    return replace(launch, prolog=None, pe_start=None, pe_stop=None, epilog=None, **NO_TOKEN)


def health_check(host: HostSettings) -> HealthCheck | None:
    check = _hook(host.health_check, {})
    return HealthCheck(check.argv, host.health_check_interval, host.health_check_timeout) if check else None


def _checkpointing(
    configuration: Configuration, queue: QueueSettings, spec: JobSpec, restarted: int, variables: Mapping[str, str]
) -> Checkpointing | None:
    if not (environment := configuration.checkpoints.get(spec.checkpoint or "")):
        return None
    when = checkpoints.occasions(configuration, spec)
    plan = Checkpointing(environment.signal, migrates="x" in when, settle_seconds=SETTLE_SECONDS * bool(restarted))
    if environment.interface not in BY_SIGNAL:
        plan.save, plan.clean = _hook(environment.ckpt_command, variables), _hook(environment.clean_command, variables)
        plan.migrate, plan.grace_seconds = _hook(environment.migr_command, variables), queue.notify
        plan.migrates &= bool(plan.migrate)
    if environment.interface in RESTARTED_BY_COMMAND and restarted == checkpoints.FROM_CHECKPOINT:
        plan.restart = _hook(environment.restart_command, variables)
    interval = max(queue.min_cpu_interval, spec.checkpoint_interval, 1)
    plan.interval = interval if plan.save and "m" in when and interval < UNLIMITED else None
    return plan


def _job_variables(spec: JobSpec, run: RunRow, restarted: int) -> dict[str, str]:
    grant = run.grant
    first = last = step = "undefined"
    if spec.tasks:
        ranges = parse_ranges(spec.tasks)
        first, last = str(min(piece.start for piece in ranges)), str(max(piece.stop for piece in ranges) - 1)
        step = str(ranges[0].step if len(ranges) == 1 else 1)
    variables = {
        "SGE_ACCOUNT": spec.account,
        "SGE_TASK_FIRST": first,
        "SGE_TASK_LAST": last,
        "SGE_TASK_STEPSIZE": step,
        "NSLOTS": str(grant.slots),
        "NHOSTS": str(len({part.host for part in grant.parts})),
        "NQUEUES": str(len(grant.parts)),
        "RESTARTED": str(restarted),
    }
    if grant.pe:
        variables["PE"] = grant.pe
    for part in grant.parts:
        for resource, ids in part.ids if part.host == run.host else ():
            name = f"SGE_HGR_{resource}"
            variables[name] = " ".join([*variables.get(name, "").split(), *ids])
    return variables


def _gpu_variables(configuration: Configuration, run: RunRow) -> dict[str, str]:
    """Where GPUs are handed out by number only, the admin's own hooks say which a job that asked may use."""
    if GPU not in configuration.attributes:
        return {}
    grant, host = run.grant, configuration.cluster.hosts.get(run.host)
    ids = [each for part in grant.parts if part.host == run.host for each in dict(part.ids).get(GPU, ())]
    if ids:
        # nvidia-smi numbers them in this order, and CUDA by default by speed.
        return {"CUDA_VISIBLE_DEVICES": ",".join(dict.fromkeys(ids)), "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
    offered = configuration.attributes[GPU].type == "RSMAP" or (host and GPU in host.offer.values)
    return {"CUDA_VISIBLE_DEVICES": ""} if offered and not any(use.name == GPU for use in grant.uses) else {}


def limits_of(queue: QueueSettings, demand: Demand, grant: Grant, slots: int) -> dict[str, float]:
    """The job's request, or else a consumable's default, or else the queue's limit."""
    limits = {**queue.limits, **{use.name: use.amount for use in grant.uses}, **dict(demand.hard)}
    once = {use.name for use in grant.uses if use.per != "slot"}
    return {
        name: float(limit) * (slots if name[2:] in PER_SLOT_LIMITS and name not in once else 1)
        for name, limit in limits.items()
        if name in LIMITS and float(limit) < UNLIMITED
    }


def _hostfile(grant: Grant) -> str:
    return "".join(f"{part.host} {part.slots} {part.queue}@{part.host} UNDEFINED\n" for part in grant.parts)


def _hook(command: str | None, variables: Mapping[str, str], *more: str) -> Hook | None:
    """Split before the variables go in, so that a job's name stays one argument."""
    if command is None:
        return None
    user, line = match.groups() if (match := AS_USER.fullmatch(command)) else (None, command)
    words = ["".join(forms) for forms in WORD.findall(line)]
    argv = [re.sub(r"\$(\w+)", lambda name: variables.get(name[1], name[0]), word) for word in words]
    return Hook([*argv, *more], user)


def _method(method: str | None, variables: Mapping[str, str]) -> Hook | str | None:
    return method if method and SIGNAL.fullmatch(method) else _hook(method, variables)
