"""The REST API's JSON, as types. `/api/v1/docs` says what each field means; times are seconds since 1970."""

from typing import Any, Literal, TypedDict

JobState = Literal["waiting", "held", "error", "running", "succeeded", "failed", "deleted"]
Action = Literal["delete", "hold", "release", "suspend", "resume", "reschedule", "clear"]
Stream = Literal["stdout", "stderr"]
SUBMITTERS_VARIABLES = "HOME", "LOGNAME", "MAIL", "PATH", "SHELL", "TZ"  # for `submit_env`


class Parallel(TypedDict):
    name: str
    slots: str | int


class JobSpec(TypedDict, total=False):
    script: str
    command: str
    script_name: str
    args: list[str]
    name: str
    interpreter: str
    use_shell: bool
    workdir: str
    stdin: str
    stdout: str
    stderr: str
    merge: bool
    env: dict[str, str]
    submit_env: dict[str, str]
    resources: dict[str, str | int | float | bool]
    soft_resources: dict[str, str | int | float | bool]
    queues: list[str]
    soft_queues: list[str]
    master_queues: list[str]
    parallel: Parallel
    binding: str
    priority: int
    job_share: int
    override_tickets: int
    deadline: float
    reserve: bool
    advance_reservation: int
    project: str
    account: str
    tasks: str
    max_running: int
    hold: bool
    after: list[str | int]
    after_success: list[int]
    after_failure: list[int]
    after_tasks: list[str | int]
    start_after: float
    immediate: bool
    rerun: bool
    checkpoint: str
    checkpoint_when: str
    checkpoint_interval: int
    error_state: bool
    notify: bool
    mail_when: str
    mail_to: list[str]
    context: dict[str, str]
    verify: Literal["none", "warn", "error"]


class RunEnd(TypedDict):
    fate: Literal["succeeded", "failed", "deleted", "rescheduled", "retried", "error"]
    reason: str
    exit_status: int | None
    signal: str | None
    core_dumped: bool
    never_ran: bool
    failed: int


class RunInfo(TypedDict):
    id: int
    job: int
    task: int
    attempt: int
    state: Literal["transferring", "running", "finished"]
    suspended: bool
    queue: str
    host: str
    dispatched_at: float
    started_at: float | None
    ended_at: float | None
    stdout: str | None
    stderr: str | None
    usage: dict[str, float]
    end: RunEnd | None


class TaskCounts(TypedDict):
    total: int
    waiting: int
    running: int
    succeeded: int
    failed: int
    deleted: int


class JobSummary(TypedDict):
    id: int
    name: str
    owner: str
    project: str | None
    state: JobState
    is_array: bool
    tasks: TaskCounts
    submitted_at: float
    finished_at: float | None


class JobInfo(JobSummary):
    spec: JobSpec
    why: dict[str, Any] | None
    end: RunEnd | None
    usage: dict[str, float]
    runs: list[RunInfo]
    waits_for: list[int]
    awaited_by: list[int]


class TaskDetail(TypedDict):
    task: int
    state: JobState
    holds: list[Literal["user_hold", "operator_hold", "system_hold"]]
    blocked: bool
    suspended_by_hand: bool
    suspensions: list[str]
    run: RunInfo | None
    limits: dict[str, float]


class JobOutcome(TypedDict):
    job: int | None
    tasks: str | None
    effect: str
    done: bool
    message: str


class Event(TypedDict):
    id: int
    at: float
    kind: str
    actor: str
    detail: str
    job: JobSummary
    tasks: str | None
    host: str | None
    run: RunInfo | None


class Events(TypedDict):
    results: list[Event]
    next: int
    caught_up: bool


class Finding(TypedDict):
    kind: Literal["cycle", "tag_mismatch", "communicator_mismatch", "wait", "unreadable"]
    text: str
    world: int
    ranks: list[int]


class Inspection(TypedDict):
    verdict: Literal["deadlock", "waiting", "moving", "unknown", "no_ranks"]
    summary: str
    findings: list[Finding]
    ranks: list[dict[str, Any]]
    stacks: list[dict[str, Any]]
    hosts: list[dict[str, Any]]
