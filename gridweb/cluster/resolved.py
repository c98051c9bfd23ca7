"""The whole configuration, typed and resolved, as the rest of the server reads it. Times are in seconds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from gridweb.cluster.user_map import UserMap
from gridweb.language.reporting import Reporting
from gridweb.language.values import Complex
from gridweb.scheduler.model import Access, Cluster


@dataclass(frozen=True, slots=True)
class QueueSettings:
    """What a queue instance means for a job once it is placed there. Commands are as written, None if unset."""

    shell: str
    shell_start_mode: str
    tmpdir: str
    rerun: bool
    priority: int
    processors: tuple[tuple[int, int], ...]  # inclusive ranges; empty for all
    processors_text: str
    notify: float
    limits: Mapping[str, float]  # the finite ones
    owners: frozenset[str]
    nsuspend: int
    suspend_interval: float
    prolog: str | None
    epilog: str | None
    starter_method: str | None
    suspend_method: str | None
    resume_method: str | None
    terminate_method: str | None
    initial_state: str
    min_cpu_interval: float


class SettingsByInstance(dict[tuple[str, str], QueueSettings]):
    """By (queue, host). An orphaned instance is not listed, and has the defaults of its queue."""

    defaults: Mapping[str, QueueSettings]

    def __missing__(self, instance: tuple[str, str]) -> QueueSettings:
        return self.defaults[instance[0]]


class PeSettings(NamedTuple):
    """What a parallel environment means for a job once it is placed there."""

    start_proc_args: str | None = None
    stop_proc_args: str | None = None
    control_slaves: bool = False
    job_is_first_task: bool = True
    accounting_summary: bool = False


class CheckpointSettings(NamedTuple):
    interface: str
    ckpt_command: str | None
    migr_command: str | None
    restart_command: str | None
    clean_command: str | None
    ckpt_dir: str | None
    signal: str | None
    when: str | None


@dataclass(frozen=True, slots=True)
class HostSettings:
    """The global configuration, with one host's own laid over it."""

    load_report_time: float
    reschedule_unknown: float  # 0 if it is off
    load_sensors: tuple[str, ...]
    login_shells: tuple[str, ...]
    prolog: str | None
    epilog: str | None
    log_level: str  # a name of the logging module's
    health_check: str | None
    health_check_interval: float
    health_check_timeout: float
    max_start_failures: int  # 0 is no limit
    set_token_cmd: str | None
    clear_token_cmd: str | None
    token_extend_time: float  # 0 if tokens are not renewed
    user_map: Mapping[str, str]
    nice_range: tuple[int, int]  # from execd_params


@dataclass(frozen=True, slots=True)
class Settings:
    """From the global and the scheduler's configuration. A limit of 0 is none."""

    max_unheard: float
    finished_jobs: int
    keep_history_days: int
    max_jobs: int
    max_u_jobs: int
    max_aj_tasks: int
    max_aj_instances: int
    max_advance_reservations: int
    sge_request: str
    sge_qstat: str
    auto_user_project: str | None  # of a user who has no user object
    forbid_reschedule: bool  # FORBID_RESCHEDULE in qmaster_params
    forbid_error: bool  # FORBID_APPERROR
    min_uid: int
    min_gid: int
    enforce_project: bool
    enforce_user: bool  # only users with a user object may submit
    access: Access
    log_level: str
    schedule_interval: float
    reprioritize_interval: float  # 0 while `reprioritize` is off
    simulate_hosts: bool  # SIMULATE_EXECDS in qmaster_params
    monitor: bool  # MONITOR in the scheduler's params
    profile: bool  # PROFILE
    usage_weights: Mapping[str, float]  # of cpu, mem and io in the share tree
    half_lives: Mapping[str, float]
    jsv_url: str | None
    jsv_allowed_mod: frozenset[str]
    jsv_timeout: float  # JSV_TIMEOUT in qmaster_params
    administrator_mail: tuple[str, ...]
    reporting: Reporting


@dataclass(frozen=True, slots=True)
class Configuration:
    stamp: str  # differs after every change
    cluster: Cluster
    settings: Settings
    queues: frozenset[str]
    attributes: Mapping[str, Complex]  # by name and by shortcut
    queue_settings: SettingsByInstance
    host_settings: Mapping[str, HostSettings]  # "global", and each host that has a configuration of its own
    pe_settings: Mapping[str, PeSettings]
    checkpoints: Mapping[str, CheckpointSettings]
    projects: Mapping[str, Access]
    default_projects: Mapping[str, str | None]  # for each user object
    managers: frozenset[str]
    operators: frozenset[str]
    report_variables: Mapping[str, tuple[str, ...]]  # of each host that has any
    usage_scaling: Mapping[str, Mapping[str, float]]  # likewise

    def settings_of(self, host: str) -> HostSettings:
        return self.host_settings.get(host) or self.host_settings["global"]

    def user_map(self, host: str) -> UserMap:
        return UserMap(host, self.settings_of(host).user_map)
