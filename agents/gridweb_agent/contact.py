"""Who this agent is to the server, and when the server last heard it."""

import hashlib
import math
import os

from gridweb_agent.shepherd.cgroups import read
from gridweb_agent.shepherd.lease import boot_clock
from gridweb_agent.wire import Sender

STARTED_AT = boot_clock()


def instance_of(lock: int) -> str:
    """Agents with one instance have taken turns at one lock, on one clock. A reboot or a copy makes another."""
    file = os.fstat(lock)
    boot = read("/proc/sys/kernel/random/boot_id") + read("/proc/self/timens_offsets")
    return hashlib.sha256(b"%s %d %d" % (boot, file.st_dev, file.st_ino)).hexdigest()[:16]


def sender(instance: str) -> Sender:
    now = boot_clock()
    return Sender(instance, now, now - STARTED_AT)


class Contact:
    """Leases count from `heard_at`: when the last load report that the server has acknowledged was sent."""

    def __init__(self) -> None:
        self.heard_at = -math.inf
        self._longest_gap = 0.0

    def heard(self, sent_at: float) -> None:
        self._longest_gap = self.longest_gap()
        self.heard_at = sent_at

    def poll_begins(self) -> None:
        self._longest_gap = 0.0

    def longest_gap(self) -> float:
        """Since the poll began. A run in its answer whose lease is shorter may have moved meanwhile."""
        return max(self._longest_gap, boot_clock() - self.heard_at)
