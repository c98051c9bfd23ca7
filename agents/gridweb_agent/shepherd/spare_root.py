"""An SGE_ROOT outside the data directory, which the last process that uses it removes.

The agent, the zygote and, by inheritance, every shepherd hold a shared lock on a file beside it.
"""

import fcntl
import os
import shutil
from contextlib import suppress

SPARE_ROOTS = "/var/lib/gridweb-jobs"
LOCK = ".lock"


class Hold:
    """Does nothing for an SGE_ROOT within the data directory."""

    def __init__(self, sge_root: str) -> None:
        self._root = sge_root
        self._lock: int | None = None
        while os.path.dirname(sge_root) == SPARE_ROOTS and self._lock is None:
            os.makedirs(SPARE_ROOTS, exist_ok=True)
            self._lock = _locked(sge_root, os.O_CREAT, fcntl.LOCK_SH)

    def close(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            _remove_if_unused(self._root)


def remove_unused() -> None:
    """Those whose users were all killed."""
    with suppress(OSError):
        for name in os.listdir(SPARE_ROOTS):
            if name.endswith(LOCK):
                _remove_if_unused(os.path.join(SPARE_ROOTS, name.removesuffix(LOCK)))


def _remove_if_unused(root: str) -> None:
    with suppress(OSError):
        if (lock := _locked(root, 0, fcntl.LOCK_EX | fcntl.LOCK_NB)) is not None:
            with open(lock):
                shutil.rmtree(root, ignore_errors=True)
                os.unlink(root + LOCK)


def _locked(root: str, flags: int, how: int) -> int | None:
    """None if the lock is taken, or if its file was removed meanwhile."""
    lock = os.open(root + LOCK, os.O_RDWR | flags, 0o600)
    with suppress(BlockingIOError):
        fcntl.flock(lock, how)
        if os.fstat(lock).st_nlink:
            return lock
    os.close(lock)
    return None
