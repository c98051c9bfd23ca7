"""Keeps the server from staying as large as its largest request has made it."""

import ctypes
import gc
import resource
import threading
import time
from pathlib import Path

from gridweb.database.base import empty_writers_cache

M_ARENA_MAX = -8
LOOK_SECONDS = 1
GROWTH_BYTES = 2 * 2**20
QUIET_SHARE = 0.5  # of a core

_libc = ctypes.CDLL(None)


def economise() -> None:
    """Call once everything is imported, and before the threads start."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(4000, 5, 100)
    if hasattr(_libc, "malloc_trim"):  # only glibc has it, and only glibc needs it
        _libc.mallopt(M_ARENA_MAX, 1)  # or each thread keeps for itself the most that it has ever needed
        threading.Thread(target=_give_back, name="memory", daemon=True).start()


def _give_back() -> None:
    """Whenever the server has grown and then come to rest."""
    least = 0
    while True:
        began = time.process_time()
        time.sleep(LOOK_SECONDS)
        if time.process_time() - began < QUIET_SHARE * LOOK_SECONDS and _resident_bytes() > least + GROWTH_BYTES:
            gc.collect()
            empty_writers_cache()
            _libc.malloc_trim(0)
            least = _resident_bytes()


def _resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
