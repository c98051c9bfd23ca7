"""The small process from which shepherds and errands are forked, so that none of them starts an interpreter.

Its standard input is a socket from the agent. Each message on it brings the descriptor that one child is to serve.
"""

import ctypes
import gc
import os
import resource
import signal
import socket
import sys
import time
from contextlib import suppress

from gridweb_agent.shepherd import cgroups, errands, limits
from gridweb_agent.shepherd import main as shepherd
from gridweb_agent.shepherd.messages import ERRAND, Instruction, Site, Status, Want, line
from gridweb_agent.shepherd.spare_root import Hold
from gridweb_agent.wire import decode

PR_SET_CHILD_SUBREAPER = 36
SWEEP_SECONDS = 60


def main() -> None:
    site = decode(sys.argv[1], Site)
    agent = socket.socket(fileno=os.dup(0))
    _reset_process(site)
    prctl = ctypes.CDLL(None).prctl
    hold, cgroup = Hold(site.sge_root), cgroups.find_parent()
    sweep_at = 0.0
    # What is built before the fork, and never touched by the collector, stays shared between all shepherds.
    decode(line(Instruction(Want("run"))), Instruction)
    line(Status(0))
    gc.freeze()
    while True:
        request, descriptors, _, _ = socket.recv_fds(agent, 256, 1)
        if not request:
            hold.close()
            return
        if cgroup and time.monotonic() >= sweep_at:
            sweep_at = time.monotonic() + SWEEP_SECONDS
            cgroups.remove_empty(cgroup)
        with socket.socket(fileno=descriptors[0]) as served, suppress(BlockingIOError):
            served.set_inheritable(False)
            if os.fork() == 0:
                agent.close()
                prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
                _child(site, request, served, cgroup, hold)


def _reset_process(site: Site) -> None:
    """Leave nothing for jobs to inherit from however the agent was started."""
    _discard(0)
    os.umask(0o022)
    # Blocked, unlike ignored, is undone by one step at exec. Only SIGKILL and SIGSTOP reach a shepherd.
    signal.pthread_sigmask(signal.SIG_SETMASK, signal.valid_signals() - {signal.SIGCHLD})
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGCHLD, _tend_children)
    for kind in limits.RLIMITS.values():  # a queue's INFINITY
        hard = resource.getrlimit(kind)[1]
        resource.setrlimit(kind, (hard, hard))
    resource.setrlimit(resource.RLIMIT_NOFILE, (site.open_files, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))


def _discard(descriptor: int) -> None:
    null = os.open(os.devnull, os.O_RDWR)
    os.dup2(null, descriptor)
    os.close(null)


def _tend_children(*_: object) -> None:
    """A user can stop a shepherd in the instant in which it spawns their job. That must not lift their limits."""
    with suppress(ChildProcessError):
        while (child := os.waitpid(-1, os.WNOHANG | os.WUNTRACED))[0]:
            if os.WIFSTOPPED(child[1]):
                os.kill(child[0], signal.SIGCONT)


def _child(site: Site, request: bytes, served: socket.socket, cgroup: str | None, hold: Hold) -> None:
    try:
        os.setsid()
        _discard(2)  # or whoever reads the agent's standard error would wait for the last job to end
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        if request == ERRAND:
            errands.serve(site, served, cgroup)
        else:
            shepherd.serve(site, request.decode(), served, cgroup)
        hold.close()
    finally:
        os._exit(0)
