"""The files that Gridweb makes for a job: its script, its PE_HOSTFILE and its TMPDIR."""

import errno
import os
from collections.abc import Callable
from contextlib import suppress

from gridweb_agent.shepherd.environment import SYSTEM_PATH
from gridweb_agent.shepherd.identity import Acting, User
from gridweb_agent.shepherd.spawn import Context, Program, spawn

REMOVE_TREE = 'rm -rf --one-file-system -- "$1" || { chmod -R u+rwX -- "$1"; rm -rf --one-file-system -- "$1"; }'


class Spool:
    """A shepherd's SGE_JOB_SPOOL_DIR. Its files stay for the next task of the same job."""

    def __init__(self, directory: str) -> None:
        self.directory = directory
        self._job = 0
        self._written: dict[str, tuple[str, int, int]] = {}
        os.mkdir(directory, 0o755)

    def begin(self, job: int) -> None:
        if job != self._job:
            self.clear()
            self._job = job

    def clear(self) -> None:
        if self._job:
            _empty(self.directory)
            self._job, self._written = 0, {}

    def put(self, name: str, text: str, owner: User, mode: int) -> str:
        path = os.path.join(self.directory, name)
        with suppress(FileNotFoundError):
            # The change time shows whether an earlier task has tampered with it.
            if self._written.get(name) == (text, owner.uid, os.lstat(path).st_ctime_ns):
                return path
            os.unlink(path)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(os.fsencode(text))
            os.fchown(file.fileno(), owner.uid, -1)
        self._written[name] = text, owner.uid, os.lstat(path).st_ctime_ns
        return path


def remove_spool(directory: str) -> None:
    with suppress(OSError):
        _empty(directory)
        os.rmdir(directory)


def _empty(directory: str) -> None:
    for name in os.listdir(directory):
        with suppress(IsADirectoryError):  # a job of the agent's own user may have made one
            os.unlink(os.path.join(directory, name))


def make_tmpdir(path: str, owner: User) -> str:
    """What is already there may be anyone's, so a name that is taken gets a random suffix."""
    try:
        _make_private(path, owner)
    except FileExistsError:
        path += "." + os.urandom(6).hex()
        _make_private(path, owner)
    return path


def _make_private(path: str, owner: User) -> None:
    try:
        with Acting(owner):
            os.mkdir(path, 0o700)
    except PermissionError:  # the owner cannot write to the parent, so cannot swap the directory either
        os.mkdir(path, 0o700)
        os.chown(path, owner.uid, owner.gid, follow_symlinks=False)


def remove_tmpdir(path: str, owner: User, wait_for: Callable[[int], object]) -> None:
    if _remove_if_empty(path):
        return
    # As the owner, and by rm, which copes with any depth. A shepherd's descriptor 0 is /dev/null.
    with suppress(OSError):
        program = Program("/bin/sh", ["sh", "-c", REMOVE_TREE, "sh", path])
        wait_for(spawn(program, Context(owner, {"PATH": SYSTEM_PATH}, (0, 0, 0))))
    _remove_if_empty(path)


def _remove_if_empty(path: str) -> bool:
    try:
        os.rmdir(path)
    except OSError as error:
        return error.errno == errno.ENOENT
    return True
