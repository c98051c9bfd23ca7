"""What one host sees of one run at one moment.

A sample travels as a file that exists only in the agent. Reading its name takes it, and it is empty until it is ready.
"""

from typing import Self

from msgspec import Struct

from gridweb_agent.wire import RunKey, Wire, decode, encode

PREFIX = "sample:"  # the paths of real files are absolute
ANY = -1  # source or tag
OUTSIDE = -2  # a peer that is not in the rank's MPI_COMM_WORLD


class SampleName(Wire, array_like=True):
    host: str
    run: RunKey
    nonce: str

    def path(self) -> str:
        return PREFIX + encode(self).decode()

    @classmethod
    def parse(cls, path: str) -> Self:
        return decode(path.removeprefix(PREFIX), cls)


class Frame(Struct, frozen=True, omit_defaults=True):
    function: str = ""  # empty if the file has no symbol for it
    library: str = ""
    source: str = ""  # FILE:LINE, if it was built with -g


class Thread(Wire):
    id: int
    stack: list[Frame] = []  # the innermost first
    dormant: int | None = None  # if only a thread of its process can wake it: how often it has been scheduled


class Message(Struct, frozen=True, omit_defaults=True):
    """A pending send or receive, or a message that came before its receive."""

    peer: int  # in MPI_COMM_WORLD
    tag: int  # below ANY, a collective's
    size: int | None  # in bytes; a probe has none
    context: int  # its communicator's
    sequence: int
    awaited: bool = False  # known to be what a blocked call waits for
    matched: bool = False  # a receive whose data is on its way


class Communicator(Wire):
    name: str
    members: list[tuple[int, int]] = []  # half-open ranges of world ranks; given if it has a receive from any source


class Channel(Wire, array_like=True):
    """Counts, modulo 2**16, of the messages to and from one peer on one communicator."""

    context: int
    peer: int
    sent: int
    arrived: int


class Queues(Wire):
    sends: list[Message] = []
    receives: list[Message] = []
    unexpected: list[Message] = []
    communicators: dict[int, Communicator] = {}  # by context
    contexts: set[int] = set()  # of all its communicators, with messages or without
    channels: list[Channel] = []  # those that were ever used
    activity: int = 0  # changes with each send, receive or probe that the rank begins
    cut: set[str] = set()  # the lists that had more than a sample holds
    threaded: bool = False  # MPI_THREAD_MULTIPLE
    finishing: bool = False  # so far into MPI_Finalize that it sends no more
    other_requests: bool = False  # it has files or windows open, whose requests are in no queue


class Rank(Wire):
    world: str  # tells the job's mpiruns apart
    number: int
    size: int
    queues: Queues | None = None
    problem: str = ""  # why there are none


class Process(Wire):
    pid: int
    parent: int
    member: int  # of the run, as in RunKey
    command: str
    state: str  # the kernel's letter
    cpu: float
    rss: int
    at: float  # on the host's monotonic clock
    thread_count: int = 1
    threads: list[Thread] = []
    problem: str = ""  # why stacks are missing
    rank: Rank | None = None


class Sample(Wire):
    processes: list[Process] = []  # as a tree, depth first
    left_out: int = 0


Layout = dict[str, int]  # offsets by "type.member", and sizes by "type"
