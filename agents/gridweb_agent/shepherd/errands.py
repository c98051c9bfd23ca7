"""Work on a user's files and processes that may hang. Each errand has a process of its own."""

import os
import re
import signal
import socket
import stat
from contextlib import suppress
from itertools import islice

from gridweb_agent.shepherd import cgroups, spool, tokens, tree
from gridweb_agent.shepherd.failure import Failed, cause
from gridweb_agent.shepherd.identity import become, user_named
from gridweb_agent.shepherd.messages import Errand, Look, Sight, Site, Sweep, TokenCommand, line
from gridweb_agent.wire import FileReply, FileRequest, Listing, decode, encode

READ_SECONDS = 20
LOOK_SECONDS = 40
LONGEST_READ = 8 * 2**20
MOST_ENTRIES = 100_000  # looked at in one directory
HOME = re.compile(r"(~|\$HOME)(/+|$)")


def serve(site: Site, agent: socket.socket, parent_cgroup: str | None) -> None:
    with agent.makefile("rb") as stream:
        errand = decode(stream.readline(), Errand)
    if errand.read:
        _die_after(READ_SECONDS)
        agent.sendall(encode(_reply(errand.read)))
    if errand.look:
        _die_after(LOOK_SECONDS)
        agent.sendall(line(_sight(errand.look)))
    if errand.sweep:
        _kill_leftovers(site, errand.sweep.shepherd)
        if errand.sweep.clear_token:
            _clear_token(site, errand.sweep.clear_token)
        agent.close()  # the run may now be reported, however long its files take
        _remove_files(site, errand.sweep)
        if parent_cgroup:
            cgroups.remove_empty(parent_cgroup)


def _die_after(seconds: int) -> None:
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
    signal.alarm(seconds)


def _sight(look: Look) -> Sight:
    from gridweb_agent.inspection.reader import Reader  # only here, so that shepherds stay small

    try:
        become(user_named(look.user))
        reader = Reader(look.layouts)
        return Sight(reader.sample(look.shepherds), reader.layouts)
    except Exception as error:
        return Sight(error=f"the reader failed: {cause(error)}")


def _reply(request: FileRequest) -> FileReply:
    try:
        become(user := user_named(request.user))
        if request.listing:
            return FileReply(request.id, listing=_listing(user.home, request.path, request.length))
        # O_PATH does not open the file itself, which for a device or a pipe would have effects.
        handle = os.open(request.path, os.O_PATH)
        found = os.fstat(handle)
        if not stat.S_ISREG(found.st_mode):
            return FileReply(request.id, error=f'"{request.path}" is not a regular file')
        offset = max(0, found.st_size + request.offset) if request.offset < 0 else request.offset
        descriptor = os.open(f"/proc/self/fd/{handle}", os.O_RDONLY | os.O_NONBLOCK)
        data = os.pread(descriptor, max(0, min(request.length, LONGEST_READ, found.st_size - offset)), offset)
    except (Failed, OSError, OverflowError, ValueError) as error:
        return FileReply(request.id, error=f'can\'t read "{request.path}": {cause(error)}')
    return FileReply(request.id, data, offset, found.st_size)


def _listing(home: str, given: str, most: int) -> Listing:
    at_home = HOME.match(given)
    path = os.path.normpath(os.path.join(home, given[at_home.end() :] if at_home else given))
    with os.scandir(path) as entries:
        names = [entry.name for entry in islice(entries, MOST_ENTRIES) if _is_directory(entry)]
        complete = len(names) <= most and next(entries, None) is None
    return Listing(path, sorted(names, key=lambda name: (name.startswith("."), name.lower()))[:most], complete)


def _is_directory(entry: os.DirEntry[str]) -> bool:
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # `is_dir` raises for a barred link


def _kill_leftovers(site: Site, shepherd: str) -> None:
    """With their subreaper dead, a job's processes are known by their cgroup or by a variable that they inherit."""
    cgroup = os.fsencode(f"/{cgroups.PREFIX}{shepherd}")
    variable = os.fsencode(f"\0SGE_JOB_SPOOL_DIR={site.spool_directory(shepherd)}\0")
    killed: set[int] = set()
    while True:
        processes = tree.describe(int(name) for name in os.listdir("/proc") if name.isdigit())
        marked = [
            process.pid
            for process in processes
            if cgroup in cgroups.read(f"/proc/{process.pid}/cgroup")
            or variable in b"\0" + cgroups.read(f"/proc/{process.pid}/environ")
        ]
        fresh = tree.family(marked, processes) - killed
        if not fresh:
            return
        tree.signal_all(sorted(fresh), signal.SIGKILL)  # a shell before its child, whose death it would report
        killed |= fresh


def _clear_token(site: Site, token: TokenCommand) -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
    with suppress(Failed, OSError):
        pid = tokens.start(site, token)
        if not signal.sigtimedwait([signal.SIGCHLD], tokens.PATIENCE_SECONDS):
            os.killpg(pid, signal.SIGKILL)


def _remove_files(site: Site, sweep: Sweep) -> None:
    spool.remove_spool(site.spool_directory(sweep.shepherd))
    if sweep.tmpdir:
        with suppress(Failed):
            spool.remove_tmpdir(sweep.tmpdir, user_named(sweep.owner), lambda pid: os.waitpid(pid, 0))
