"""For how long a run may go on without word from the server, which after that starts it elsewhere."""

import math
import time


def boot_clock() -> float:
    """The same for all processes of a host. Nobody can set it, and it runs on while the host sleeps."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class Lease:
    def __init__(self, until: float) -> None:
        self._until = until

    def renew(self, at: float, until: float | None) -> None:
        """A renewal that was made too late counts for nothing: the run may have moved by then."""
        if at < self._until:
            self._until = math.inf if until is None else max(self._until, until)

    def left(self) -> float:
        return self._until - boot_clock()
