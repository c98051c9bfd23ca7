"""Starting one process: as a user, in a session of its own, with no signal blocked."""

import errno
import fcntl
import os
import resource
import signal
import termios
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gridweb_agent.shepherd import cgroups
from gridweb_agent.shepherd.identity import Acting, User, become

Rlimits = Mapping[int, tuple[int, int]]


class Program(NamedTuple):
    path: str  # looked up in the program's own PATH if it has no slash
    argv: list[str]


class Context(NamedTuple):
    user: User
    env: dict[str, str]
    stdio: Sequence[int]
    rlimits: Rlimits = {}
    nice: int = 0
    processors: Sequence[int] = ()
    cgroup: str | None = None
    terminal: bool = False  # its standard input is one, and is to control it


def spawn(program: Program, context: Context) -> int:
    """Returns the pid. Raises OSError, or ValueError for text that exec cannot take."""
    path = program.path if "/" in program.path else _find(program.path, context)
    try:
        return _start(path, program.argv, context)
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
        return _start("/bin/sh", ["/bin/sh", path, *program.argv[1:]], context)  # as execvp does


def _find(name: str, context: Context) -> str:
    with Acting(context.user):
        for directory in os.get_exec_path(context.env):
            path = os.path.join(directory or ".", name)
            if os.path.isfile(path) and os.access(path, os.X_OK, effective_ids=True):
                return path
    raise OSError(errno.ENOENT, os.strerror(errno.ENOENT))


def _start(path: str, argv: list[str], context: Context) -> int:
    """posix_spawn costs a fraction of a fork, but can set no limit, priority, affinity, cgroup or terminal."""
    if context.rlimits or context.nice or context.processors or context.cgroup or context.terminal:
        return _fork(path, argv, context)
    actions = [(os.POSIX_SPAWN_DUP2, descriptor, target) for target, descriptor in enumerate(context.stdio)]
    try:
        with Acting(context.user, for_exec=True):
            return os.posix_spawn(path, argv, context.env, file_actions=actions, setsid=True, setsigmask=())
    except NotImplementedError:  # a Python built against an old C library has no setsid here
        return _fork(path, argv, context)


def _fork(path: str, argv: list[str], context: Context) -> int:
    reader, writer = os.pipe()
    with open(reader, "rb", buffering=0) as complaint:
        try:
            pid = os.fork()
            if pid == 0:
                _exec(path, argv, context, writer)
        finally:
            os.close(writer)
        number = complaint.read(1)
    if number:
        os.waitpid(pid, 0)
        raise OSError(number[0], os.strerror(number[0]))
    return pid


def _exec(path: str, argv: list[str], context: Context, complaint: int) -> None:
    try:
        os.setsid()
        for target, descriptor in enumerate(context.stdio):
            os.dup2(descriptor, target)
        if context.terminal:
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        _set_priority(context.nice)
        if context.cgroup:
            cgroups.enter(context.cgroup)
        if context.processors:
            os.sched_setaffinity(0, context.processors)
        become(context.user)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        for kind, wanted in context.rlimits.items():
            resource.setrlimit(kind, _within(wanted, resource.getrlimit(kind)[1]))
        os.execve(path, argv, context.env)
    except OSError as error:
        os.write(complaint, bytes([error.errno or errno.EINVAL]))
    except (MemoryError, ValueError) as error:
        os.write(complaint, bytes([errno.ENOMEM if isinstance(error, MemoryError) else errno.EINVAL]))
    finally:
        os._exit(127)


def _set_priority(nice: int) -> None:
    # Only root may raise a priority; for any other agent the queue's is a lower bound that is already met.
    if nice and (os.geteuid() == 0 or nice > os.getpriority(os.PRIO_PROCESS, 0)):
        os.setpriority(os.PRIO_PROCESS, 0, nice)


def _within(wanted: tuple[int, int], ceiling: int) -> tuple[int, int]:
    if ceiling == resource.RLIM_INFINITY:
        return wanted
    soft, hard = (ceiling if value == resource.RLIM_INFINITY else min(value, ceiling) for value in wanted)
    return soft, hard
