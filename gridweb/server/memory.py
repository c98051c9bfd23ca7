"""Makes the server's memory quick to reach, and keeps it from staying as large as its largest request has made it."""

import ctypes
import gc
import re
import resource
import threading
import time
from pathlib import Path

from gridweb.database.base import empty_writers_cache

M_ARENA_MAX, MADV_COLLAPSE = -8, 25
ANONYMOUS = re.compile(rb"(?m)^(\w+)-(\w+) rw-p \S+ \S+ 0 ")
LOOK_SECONDS = 1
GROWTH_BYTES = 2 * 2**20
QUIET_SHARE = 0.5  # of a core

_libc = ctypes.CDLL(None)


def economise() -> None:
    """Call once everything is imported, and before the threads start."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(4000, 5, 100)
    _use_huge_pages()
    if hasattr(_libc, "malloc_trim"):  # only glibc has it, and only glibc needs it
        _libc.mallopt(M_ARENA_MAX, 1)  # or each thread keeps for itself the most that it has ever needed
        threading.Thread(target=_give_back, name="memory", daemon=True).start()


def _use_huge_pages() -> None:
    """A request touches objects all over what was imported, and each small page costs a look-up. Needs Linux 6.1."""
    for bounds in ANONYMOUS.findall(Path("/proc/self/maps").read_bytes()):
        start, end = (int(bound, 16) for bound in bounds)
        _libc.madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), MADV_COLLAPSE)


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
