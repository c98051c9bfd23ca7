"""The one description of a job, which the form, JSON, qsub's options and `#$` lines all produce."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta

LOGIN_SHELL = 'exec "$SHELL" -l'  # the command of a terminal
LAST_TIME = 2**37
Time = Annotated[float, Meta(ge=0, le=LAST_TIME)]
Verify = Literal["none", "warn", "error", "poke", "verify"]  # -w n, w, e, p, v


class Parallel(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: Annotated[str, Meta(description="A parallel environment, or a pattern of them.")]
    slots: Annotated[str | int, Meta(description="A count or ranges: 4, `2-8`, `2-`, `1,2,4`.")]


class JobSpec(msgspec.Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """What to run, and what it needs. Give exactly one of `script` and `command`."""

    script: Annotated[str | None, Meta(description="A script's text. Its `#$` lines apply; other fields win.")] = None
    command: Annotated[str | None, Meta(description="A command on the execution host (`-b y`).")] = None
    script_name: Annotated[str, Meta(description="The file that the script came from.")] = "STDIN"
    args: list[str] = []
    name: Annotated[str | None, Meta(description="`-N`; by default made from the script's or command's name.")] = None
    interpreter: Annotated[str | None, Meta(description="`-S`; wins over the `#!` line.")] = None
    use_shell: Annotated[bool, Meta(description="`-shell`: whether a command goes through a shell.")] = True

    workdir: Annotated[str | None, Meta(description="`-wd`; by default the owner's home.")] = None
    stdin: Annotated[str | None, Meta(description="`-i`: `[host:]path,...`")] = None
    stdout: Annotated[str | None, Meta(description="`-o`: `[host:]path,...`")] = None
    stderr: Annotated[str | None, Meta(description="`-e`: `[host:]path,...`")] = None
    merge: Annotated[bool, Meta(description="`-j`: write errors to the output file.")] = False
    env: Annotated[dict[str, str], Meta(description="`-v`, `-V`")] = {}
    submit_env: Annotated[
        dict[str, str],
        Meta(description="The submitter's HOME, PATH, WORKDIR... which the job sees as SGE_O_HOME and so on."),
    ] = {}

    resources: Annotated[dict[str, str | int | float | bool], Meta(description="`-hard -l`")] = {}
    soft_resources: Annotated[dict[str, str | int | float | bool], Meta(description="`-soft -l`")] = {}
    queues: Annotated[list[str], Meta(description="`-hard -q`")] = []
    soft_queues: Annotated[list[str], Meta(description="`-soft -q`")] = []
    master_queues: Annotated[list[str], Meta(description="`-masterq`")] = []
    parallel: Annotated[Parallel | None, Meta(description="`-pe`")] = None
    binding: Annotated[str | None, Meta(description="`-binding`: such as `linear:2` or `env explicit:0,1`.")] = None
    priority: Annotated[int, Meta(ge=-1023, le=1024, description="`-p`")] = 0
    job_share: Annotated[int, Meta(ge=0, le=2**31 - 1, description="`-js`: its own functional shares.")] = 0
    override_tickets: Annotated[int, Meta(ge=0, le=2**31 - 1, description="`-ot`; operators give them.")] = 0
    deadline: Annotated[Time | None, Meta(description="`-dl`: its urgency rises until then.")] = None
    reserve: Annotated[bool, Meta(description="`-R`: keep room for it from the jobs behind it.")] = False
    advance_reservation: Annotated[Annotated[int, Meta(ge=1, lt=10**10)] | None, Meta(description="`-ar`")] = None
    project: Annotated[str | None, Meta(description="`-P`")] = None
    account: Annotated[str, Meta(description="`-A`")] = "sge"

    tasks: Annotated[str | None, Meta(description="`-t`: makes an array; `1-100:2` or `3,7,20-30`.")] = None
    max_running: Annotated[int, Meta(ge=0, le=2**31 - 1, description="`-tc`; 0 is no limit.")] = 0
    hold: Annotated[bool, Meta(description="`-h`")] = False
    after: Annotated[list[str | int], Meta(description="`-hold_jid`: ids, or names or patterns of one's jobs.")] = []
    after_success: Annotated[list[int], Meta(description="`-hold_jid_ok`: run only if these succeed.")] = []
    after_failure: Annotated[list[int], Meta(description="`-hold_jid_fail`: run only if these fail.")] = []
    after_tasks: Annotated[list[str | int], Meta(description="`-hold_jid_ad`: wait task by task.")] = []
    start_after: Annotated[Time | None, Meta(description="`-a`, in seconds since 1970.")] = None
    immediate: Annotated[bool, Meta(description="`-now`: start at once or not at all.")] = False
    attachment: Annotated[
        Literal["pipes", "terminal"] | None, Meta(description="Set by `qrsh` and `qlogin`, which hold its streams.")
    ] = None
    rerun: Annotated[bool | None, Meta(description="`-r`; by default the queue decides.")] = None
    error_state: Annotated[bool, Meta(description="If false, a run that would enter the error state fails.")] = True
    checkpoint: Annotated[str | None, Meta(description="`-ckpt`: a checkpoint environment.")] = None
    checkpoint_when: Annotated[
        str, Meta(pattern=r"^[smxr]{0,4}$", description="`-c`: any of s, m, x and r, in place of the environment's.")
    ] = ""
    checkpoint_interval: Annotated[
        int, Meta(ge=0, le=2**31 - 1, description="`-c`: seconds; at least the queue's `min_cpu_interval` are taken.")
    ] = 0
    notify: Annotated[bool, Meta(description="`-notify`: warn by signal before a stop or a kill.")] = False

    mail_when: Annotated[str, Meta(pattern=r"^[abes]{0,4}$", description="`-m`: any of a, b, e and s.")] = ""
    mail_to: Annotated[list[str], Meta(description="`-M`")] = []
    context: Annotated[dict[str, str], Meta(description="`-ac`")] = {}
    verify: Annotated[Verify, Meta(description="`-w`; `error` refuses a job that could never run.")] = "none"

    @property
    def has_predecessors(self) -> bool:
        return bool(self.after or self.after_success or self.after_failure or self.after_tasks)
