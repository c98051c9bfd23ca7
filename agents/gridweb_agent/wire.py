"""What the server and an agent say to each other.

An agent joins once, then keeps one poll for orders open and posts reports as things happen. Orders and reports
both carry state, never deltas, so any of them may be repeated.

PROTOCOL rises with every change that the other side would misread. Whatever else changes, an agent names its own in
PROTOCOL_HEADER, and a server with another answers WRONG_PROTOCOL, once it has withdrawn the host's leases.
"""

import base64
import json
from contextlib import suppress
from typing import Annotated, Literal, Self, TypeVar

import msgspec

PROTOCOL = 1
PROTOCOL_HEADER = "X-Gridweb-Protocol"
WRONG_PROTOCOL = 426  # an HTTP status
JOIN_PATH = "/api/v1/agent/join"  # POST JoinRequest -> JoinReply; needs no credential
AUTHORITY_PATH = "/api/v1/agent/authority"  # GET -> the CA's certificate as PEM; needs no credential
ORDERS_PATH = "/api/v1/agent/orders"  # POST Poll -> Orders, held for up to POLL_SECONDS
REPORTS_PATH = "/api/v1/agent/reports"  # POST Reports -> Receipt, answered once they are on disk
FILES_PATH = "/api/v1/agent/files"  # POST FileReply -> {}
PING_PATH = "/api/v1/agent/ping"  # GET -> 200, or 503 while the server has no database; needs no credential
COMMANDS_PATH = "/api/v1/commands/"  # the q-commands, which an agent relays from its local socket
COMMANDS = (
    *("qacct", "qalter", "qconf", "qdel", "qhold", "qhost", "qlogin", "qmod", "qquota"),
    *("qrdel", "qresub", "qrls", "qrsh", "qrstat", "qrsub", "qselect", "qstat", "qsub"),
)
VOUCH_HEADER = "X-Gridweb-User"  # a relayed command's caller, as an encoded Account
POLL_SECONDS = 25
PIECE_BYTES = 2**17  # of one stream, in one message
SEAT = -1  # the member that holds a slave host for a parallel run
CHECKPOINTS = "checkpoints"  # among a run's usage: how many its commands have taken
NICE_STEP = 1.25  # by this factor, each step of nice lowers a process's share of a processor

Message = TypeVar("Message")
Instance = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{0,32}\Z")]  # one data directory, in one boot of one host
Wanted = Literal["run", "suspend", "kill"]
Attachment = Literal["pipes", "terminal"]
Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
Small = Annotated[int, msgspec.Meta(ge=SEAT, le=2**31 - 1)]
Figure = Annotated[float, msgspec.Meta(ge=-1e30, le=1e30)]  # neither infinite nor NaN, which would spoil every sum
Figures = dict[Annotated[str, msgspec.Meta(pattern=r"^\w+\Z")], Figure]
Cells = Annotated[int, msgspec.Meta(ge=0, le=2**16 - 1)]
# The step at which a run failed, other than by its own exit status.
Failure = Literal[
    "owner",  # the owner has no account on the host
    "workdir",
    "stdin",
    "output",
    "shell",  # the interpreter or the command could not be executed
    "host",  # the host's own fault, such as no room for TMPDIR or no process to be had
    "prolog",
    "pe_start",
    "pe_stop",
    "epilog",
    "limit",  # killed for passing a limit
    "killed",  # on the server's order
    "migrated",  # ended to go on from its checkpoint
    "lost",  # its shepherd or its host died, so its exit status is unknown
    "cut_off",  # killed at the end of its lease, so that it can run elsewhere
]


_ENCODER = json.JSONEncoder(separators=(",", ":"), check_circular=False)


# msgspec's own JSON is five times as fast as the standard library's. But it has no infinity, escapes nothing beyond
# ASCII, and refuses the surrogates that stand for a script's or a variable's non-UTF-8 bytes.
def encode(message: object, may_be_infinite: bool = True) -> bytes:
    """Always in ASCII."""
    with suppress(UnicodeEncodeError):
        text = msgspec.json.encode(message)
        if text.isascii() and not (may_be_infinite and b"null" in text and b"null" in _without_strings(text)):
            return text
    return _ENCODER.encode(msgspec.to_builtins(message)).encode()


def _without_strings(text: bytes) -> bytes:
    return b"".join(text.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"')[::2])


def decode(text: bytes | str, kind: type[Message]) -> Message:
    """Raises ValueError."""
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(text, type=kind)
    try:
        return msgspec.convert(json.loads(text), kind, str_keys=True)
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None


class Wire(msgspec.Struct, omit_defaults=True):
    pass


class JoinToken(Wire, array_like=True):
    url: str  # https://HOST:PORT, several of them with commas, or unix:PATH on the server's own machine
    fingerprint: str  # hex SHA-256 of the CA's DER certificate; empty to trust the system's authorities
    secret: str

    def text(self) -> str:
        return base64.urlsafe_b64encode(encode(self)).decode()

    @classmethod
    def parse(cls, text: str) -> Self:
        return decode(base64.urlsafe_b64decode(text), cls)


class JoinRequest(Wire):
    secret: str
    host: str
    processors: int
    only_user: str | None = None  # an agent without root runs and vouches for this user alone
    submit_only: bool = False
    disabled: bool = False  # its queue instances are to take no jobs yet
    instance: Instance = ""


class JoinReply(Wire):
    host: str
    credential: str  # sent from then on as "Authorization: Bearer ..."


class Account(Wire):
    """A Unix account as the kernel and the name service of the caller's own host know it."""

    name: str
    uid: int
    group: str
    gid: int
    groups: list[str] = []


class RunKey(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True):
    job: Count
    task: Small  # 1 for a job that is no array
    attempt: Small
    member: Small = 0  # within a tightly integrated run: SEAT, or the number of a task of `qrsh -inherit`

    def with_member(self, member: int) -> "RunKey":
        return RunKey(self.job, self.task, self.attempt, member)


class Hook(Wire):
    """An admin's command. The server has already split it and filled in its $variables, but for $job_pid and
    $pe_hostfile."""

    argv: list[str]
    user: str | None = None  # the job's owner, if None


class Binding(Wire):
    """What -binding asks for. A core is (socket, core), each counted from 0."""

    instance: Literal["set", "env", "pe"]
    strategy: Literal["linear", "striding", "explicit"]
    count: int | None = None  # one for each slot, if None
    step: int = 1
    cores: list[tuple[int, int]] = []  # all of them if explicit; otherwise perhaps the first


class Checkpointing(Wire):
    """What the job's checkpoint environment comes to."""

    save: Hook | str | None = None  # a str is a signal's name or number
    interval: float | None = None  # between two of those
    migrates: bool = False  # in place of being suspended...
    settle_seconds: float = 0  # ...unless that comes so soon after its start
    migrate: Hook | None = None  # without one, it is killed
    grace_seconds: float = 0  # from the end of that command to the kill
    restart: Hook | None = None  # runs in place of the job
    clean: Hook | None = None


class Launch(Wire):
    """How to start a job in one queue instance. The tasks of an array share one."""

    owner: str  # the account on that host
    name: str
    queue: str
    script: str | None = None  # exactly one of script and command
    command: str | None = None
    args: list[str] = []
    is_array: bool = False
    use_shell: bool = True  # for a command
    interpreter: str | None = None  # -S
    queue_shell: str = "/bin/sh"
    honour_shebang: bool = True  # unix_behavior
    login_shells: list[str] = []
    workdir: str | None = None  # the owner's home, if None
    # Paths as the user gave them: relative to workdir, perhaps a directory, perhaps holding ~ or $JOB_ID and the like.
    stdin: str | None = None
    stdout: str | None = None
    stderr: str | None = None
    merge: bool = False
    attachment: Attachment | None = None  # a qrsh has its streams, and the paths are for hooks alone
    tmpdir: str = "/tmp"  # the parent of the job's own TMPDIR
    user_env: dict[str, str] = {}  # -v and -V; never shown to a process of another user
    submit_env: dict[str, str] = {}  # SGE_O_*; the submitter's too, so just as private
    job_env: dict[str, str] = {}  # what only the server knows: SGE_ACCOUNT, SGE_TASK_FIRST, PE, NSLOTS...
    limits: dict[str, float] = {}  # finite s_* and h_* limits in seconds and bytes, already multiplied by slots
    ulimits: dict[str, float] = {}  # those that are less for one process than for the job
    hostfile: str | None = None  # the text of PE_HOSTFILE
    slots: int = 1  # on that host
    processors: list[tuple[int, int]] = []  # the queue's, as inclusive ranges; any, if empty
    binding: Binding | None = None
    refusal: str | None = None  # why the job's owner may not use that account
    set_token: Hook | None = None  # with no user, these two run as the agent's
    clear_token: Hook | None = None
    renew_token_seconds: float | None = None
    lease: float | None = None  # it must be dead once the server has not heard its host for so many seconds
    memo: str = ""  # for the host to keep with the result, and to hand back if it is asked to recall
    nice: int = 0
    notify: bool = False  # send SIGUSR1 before a stop and SIGUSR2 before a kill...
    notify_seconds: float = 60  # ...this long before; also the time from s_rt's warning to the kill
    prolog: Hook | None = None
    pe_start: Hook | None = None
    starter: Hook | None = None
    pe_stop: Hook | None = None
    epilog: Hook | None = None
    suspend_method: Hook | str | None = None  # a str is a signal's name or number
    resume_method: Hook | str | None = None
    terminate_method: Hook | str | None = None
    checkpointing: Checkpointing | None = None


class Order(Wire):
    """What the server now wants of one run."""

    run: RunKey
    serial: int
    wanted: Wanted
    launch: int | None = None  # an index into Orders.launches; None once the run has started, or if it is to be killed
    nice: int | None = None  # once its tickets have changed that
    runs_again: bool = False  # it is killed to be rescheduled, so its checkpoints stay


class Input(Wire):
    """All that a qrsh has to tell the process that it is attached to."""

    turn: Count = 0  # rises with each change
    offset: Count = 0
    data: Annotated[bytes, msgspec.Meta(max_length=PIECE_BYTES)] = b""  # stays until Output.taken has passed it
    closed: bool = False  # nothing follows `data`
    taken: Count = 0  # bytes of output
    size: tuple[Cells, Cells] = (0, 0)  # the terminal's rows and columns

    @property
    def end(self) -> int:
        return self.offset + len(self.data)


class Output(Wire):
    """And all that the process has to tell it. Offsets count the bytes of both streams together."""

    offset: int = 0
    stdout: bytes = b""  # both stay until Input.taken has passed them
    stderr: bytes = b""
    taken: int = 0  # bytes of input
    turn: int = 0  # of the newest input that has arrived

    @property
    def pending(self) -> int:
        return len(self.stdout) + len(self.stderr)

    @property
    def end(self) -> int:
        return self.offset + self.pending


class Feed(Wire, tag=True):
    run: RunKey
    input: Input


class HealthCheck(Wire):
    argv: list[str]
    interval: float
    timeout: float


class HostSettings(Wire):
    stamp: str
    load_report_time: float
    load_sensors: list[str] = []
    log_level: str = "INFO"
    health_check: HealthCheck | None = None


class FileRequest(Wire):
    """Read a piece of a regular file, or list a directory's directories, with the rights of `user`."""

    id: str
    user: str
    path: str
    offset: int  # from the end, if negative
    length: int  # in bytes; of a listing, in names
    listing: bool = False  # the path may then be relative to the user's home, or begin with ~ or $HOME


class Listing(Wire):
    path: str  # absolute
    names: list[str]  # in order, the hidden ones last
    complete: bool


class FileReply(Wire):
    id: str
    data: bytes = b""
    offset: int = 0
    size: int = 0
    error: str | None = None
    listing: Listing | None = None


class Poll(Wire):
    after: Count  # the highest serial that this agent process has received
    settings_stamp: str
    instance: Instance = ""


class Orders(Wire):
    orders: list[Order] = []  # by rising serial; many may share one
    launches: list[Launch] = []
    settings: HostSettings | None = None  # unless the poll's stamp is current
    files: list[FileRequest] = []
    feeds: list[Feed] = []


class Start(Wire):
    at: Figure
    stdout: str  # the absolute paths that were opened
    stderr: str
    binding: str = ""  # if asked for: the topology with the job's cores in lower case, or "unbound: " and why


class End(Wire):
    at: Figure
    exit_status: Small | None = None  # None if a signal ended it, or if it never ran
    signal: Small | None = None
    core_dumped: bool = False
    failure: Failure | None = None
    reason: str = ""  # a plain sentence, with every failure
    hook_status: int | None = None  # the exit status of the hook that failed
    attached: bool = False  # to a qrsh, which cannot follow a second run
    host_lacks: bool = False  # the owner's account or home, or a shell: nothing that a user could have removed
    # Non-zero figures by qacct's names: ru_utime, ru_stime, ru_maxrss (KiB)... cpu (s), mem (GiB s), io (GiB),
    # maxvmem (bytes).
    usage: Figures = {}


class RunReport(Wire):
    """All that the host knows of one run."""

    run: RunKey
    serial: int = 0  # of the newest order that it has obeyed
    start: Start | None = None  # None if the job's own process never started
    end: End | None = None
    usage: Figures = {}  # of a live run, with each load report: cpu, mem, io, vmem, maxvmem, rss, maxrss
    output: Output | None = None  # if a qrsh is attached; also with each load report


class Recalled(Wire, array_like=True):
    report: RunReport
    memo: str
    ending: Literal["", "delete", "reschedule"] = ""  # why the server had it killed


class Sender(Wire, array_like=True):
    instance: Instance
    clock: Figure  # puts the reports of one instance in order
    age: Figure  # the seconds since this agent process started


class Reports(Wire):
    """A host that runs no jobs sends nothing but `sender`, to keep its name."""

    runs: list[RunReport] = []
    # With each load report, by complex name. Memory is in bytes. A sensor's values are its own text.
    load: dict[str, float | str] | None = None
    global_load: dict[str, str] = {}  # what sensors gave for the host "global"
    # In an agent process's first report: every run in its spool. The server gives up the others that had started.
    holding: list[RunKey] | None = None
    health: str | None = None  # with each load report, once known: the health check's complaint, or empty
    gpus: list[str] | None = None  # the ids of the NVIDIA GPUs; sent once by each agent process
    leased: bool = False  # with each load report: whether any run has a lease
    sender: Sender | None = None
    recalled: list[Recalled] | None = None  # oldest first; the last batch has the runs that it holds, and `holding`


class Receipt(Wire):
    load_report_time: float = 40
    leases_withdrawn: bool = False  # the server will not move the runs that the host held when it reported
    servers: list[str] = []  # the URLs of all, where there can be several
    recall_since: float | None = None  # the server was restored, and wants all runs that have ended since, or live
