"""The faults. Each is mended by the time that it returns, and holds a lock on what it breaks, so others overlap it."""

import os
import signal
import struct
import subprocess
import threading
import time
from collections import defaultdict
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path

from faults.cluster import NODES, SRV, daemons, eventually, is_alive, path_on, proc, processes_on, run, send
from faults.garbling import Garbler
from faults.judge import Job
from faults.workload import LEASE_SECONDS

DISK, DISK_SIZE = "/var/spool", "4g"
DATA = f"{DISK}/gridweb"
SKEW = "/run/clock-skew"
# How often each is killed and paused. The slow starters are spared a little, or no job would run at all.
SHARES = {"agent": (16, 12), "server": (3, 5), "worker": (2, 3), "redis": (4, 4), "postgres": (2, 3)}


class Faults:
    def __init__(self, workload):
        self.daemons, self.killed_shepherds, self.problems = daemons(), [], []
        self._workload = workload
        self._locks = defaultdict(threading.Lock)
        self._extra_jobs = count()
        self.store = next(each for kind in ("postgres", "server") for each in self.daemons if each.kind == kind)
        servers = {
            (each.host, _port_of(each)): path_on(each.host, f"{DATA}/server.pem") for each in self._all("server")
        }
        self._plain_nodes = sorted({*NODES} - {each.host for each in self.daemons if each.kind != "agent"})
        authority = path_on("master", f"{DATA}/ca.crt")
        self.garblers = {node: Garbler(node, servers, authority) for node in self._plain_nodes}
        self.kinds = {
            "kill-shepherd": (8, self._kill_shepherd),
            "pause-shepherd": (6, self._pause_shepherd),
            "cut-link": (10, self._cut_link),
            "isolate-host": (0.5, self._isolate),
            "reboot-host": (1.5, self._reboot),
            "garble-messages": (14, self._garble),
            "fill-server-disk": (3, self._fill_server_disk),
            "fill-host-disk": (8, self._fill_host_disk),
            "skew-clock": (10, self._skew_clock),
        }
        for kind in sorted({each.kind for each in self.daemons}):
            self.kinds[f"kill-{kind}"] = SHARES[kind][0], partial(self._kill, kind)
            self.kinds[f"pause-{kind}"] = SHARES[kind][1], partial(self._pause, kind)

    def prepare(self):
        """/etc and /run are the lab's own, so nothing outside it sees the library or a skew."""
        run("gcc", "-O2", "-shared", "-fPIC", "-o", SRV / "skew.so", Path(__file__).with_name("skew.c"))
        for node in self._plain_nodes:
            path_on(node, SKEW).write_bytes(bytes(8))
        Path("/etc/ld.so.preload").write_text(f"{SRV}/skew.so\n")
        for agent in self._all("agent"):
            agent.kill()
            agent.start()

    def revive(self):
        """Whatever has died without being killed."""
        for daemon in self.daemons:
            if self._locks[daemon.name].acquire(blocking=False):
                if not is_alive(daemon.pid):
                    self.problems.append(f"{daemon.name} died by itself")
                    daemon.start()
                self._locks[daemon.name].release()

    def _all(self, kind):
        return [each for each in self.daemons if each.kind == kind]

    @contextmanager
    def _holding(self, *names):
        with ExitStack() as held:
            for name in names:
                held.enter_context(self._locks[name])
            yield

    def _reboot(self, choose):
        """All its processes die at one instant, and it comes back with another boot id."""
        node = choose.choice(self._plain_nodes)
        agent, boot_id = next(each for each in self._all("agent") if each.host == node), SRV / f"hosts/{node}/boot_id"
        with self._holding(agent.name, *(f"{part} {node}" for part in ("messages", "disk", "clock", "shepherds"))):
            stopped = set()
            while fresh := processes_on(node) - stopped:
                send(sorted(fresh), signal.SIGSTOP)
                stopped |= fresh
            shepherds = [pid for pid in stopped if "zygote" in proc(pid, "cmdline")]
            self.killed_shepherds += [(node, pid) for pid in shepherds]
            send([*shepherds, *stopped], signal.SIGKILL)
            eventually("the end of its processes", lambda: not any(map(is_alive, stopped)))
            agent.kill()
            self.garblers[node].forget()
            boot_id.write_text(str(choose.random()))
            run("on", node, "mount", "--bind", boot_id, "/proc/sys/kernel/random/boot_id")
            agent.start()

    def _kill(self, kind, choose):
        daemon = choose.choice(self._all(kind))
        needs = () if kind == "agent" else ("store", f"link {daemon.host}", f"disk {daemon.host}")  # in order to start
        with self._holding(daemon.name, *needs):
            daemon.kill()
            time.sleep(choose.uniform(0, 0.5))
            daemon.start()

    def _pause(self, kind, choose):
        daemon = choose.choice(self._all(kind))
        with self._locks[daemon.name]:
            _pause(daemon.stop(), choose)

    def _shepherd(self, choose):
        """One that has lately started a job or a task; every other time, one that is busy, if any is."""
        lines = (line for line in self._workload.read()[-30:] if line.what in ("start", "task"))
        found = [(line.words[0], int(line.words[1])) for line in lines]
        found = [(host, pid) for host, pid in found if "zygote" in proc(pid, "cmdline")]
        if choose.random() < 0.5:
            found = [(host, pid) for host, pid in found if proc(pid, f"task/{pid}/children")] or found
        if found:
            return choose.choice(found)
        self._workload.submit([Job(f"x{next(self._extra_jobs)}", "plain", seconds=1)])
        time.sleep(1)
        return None

    def _kill_shepherd(self, choose):
        shepherd = eventually("a shepherd", partial(self._shepherd, choose))
        self.killed_shepherds.append(shepherd)
        send([shepherd[1]], signal.SIGKILL)

    def _pause_shepherd(self, choose):
        host, pid = eventually("a shepherd", partial(self._shepherd, choose))
        with self._locks[f"shepherds {host}"]:
            _pause([pid], choose)

    @contextmanager
    def _cut(self, node):
        with self._locks[f"link {node}"]:
            run("ip", "link", "set", node, "down")
            yield
            run("ip", "link", "set", node, "up")

    def _cut_link(self, choose):
        with self._cut(choose.choice(NODES)):
            time.sleep(_seconds(choose))

    def _isolate(self, _choose):
        """The host of a long rerunnable job, until that has started elsewhere."""

        def starts():
            return [
                line.words[0] for line in self._workload.read()[seen:] if (line.job, line.what) == (job.id, "start")
            ]

        job, seen = Job(f"x{next(self._extra_jobs)}", "hostage", seconds=3 * LEASE_SECONDS), len(self._workload.lines)
        self._workload.submit([job])
        # A server that keeps being restarted never gets to the deadline.
        with suppress(TimeoutError), self._cut(eventually("the hostage", starts, 30)[0]), suppress(TimeoutError):
            eventually("its second start", lambda: len(starts()) > 1, 2 * LEASE_SECONDS)

    def _garble(self, choose):
        node = choose.choice(self._plain_nodes)
        with self._locks[f"messages {node}"]:
            self.garblers[node].garble(choose.uniform(1, 3), choose)

    def _fill_server_disk(self, choose):
        with self._locks[self.store.name], self._locks["store"]:
            _fill(self.store.host, choose)
            if self.store.kind == "postgres":  # it stops for want of room for its log, as it is meant to
                eventually("PostgreSQL", lambda: not is_alive(self.store.pid) or _postgresql_is_ready())
                if not is_alive(self.store.pid):
                    self.store.start()

    def _fill_host_disk(self, choose):
        node = choose.choice(NODES)
        with self._locks[f"disk {node}"]:
            _fill(node, choose)

    def _skew_clock(self, choose):
        node, seconds = choose.choice(self._plain_nodes), choose.choice([-43200, -3600, -60, 60, 3600, 43200])
        with self._locks[f"clock {node}"], path_on(node, SKEW).open("r+b", buffering=0) as file:
            os.pwrite(file.fileno(), struct.pack("q", seconds), 0)
            assert abs(int(run("on", node, "date", "+%s")) - seconds - time.time()) < 30, "the clock is not skewed"
            time.sleep(2 * _seconds(choose))
            os.pwrite(file.fileno(), bytes(8), 0)


def _postgresql_is_ready():
    time.sleep(0.5)
    return not subprocess.run(["pg_isready", "-q", "-h", "master"], check=False).returncode


def _port_of(server):
    words = proc(server.pid, "cmdline").split("\0")
    return int(words[words.index("--listen") + 1].rpartition(":")[2])


def _seconds(choose):
    return choose.uniform(2, 4) if choose.random() < 0.1 else choose.uniform(0.1, 1)


def _pause(pids, choose):
    send(pids, signal.SIGSTOP)
    time.sleep(_seconds(choose))
    send(pids, signal.SIGCONT)


def _fill(host, choose):
    """The tmpfs shrinks to little more than it holds, and a file takes the rest, and whatever is freed later."""
    disk = path_on(host, DISK)
    room = os.statvfs(disk)
    run("on", host, "mount", "-o", f"remount,size={(room.f_blocks - room.f_bfree) * room.f_bsize + 2**25}", DISK)
    with (disk / "filler").open("wb", buffering=0) as filler:
        until = time.monotonic() + 0.5 + _seconds(choose)
        while time.monotonic() < until:
            try:
                filler.write(bytes(2**20))
            except OSError:
                time.sleep(0.02)
    run("on", host, "mount", "-o", f"remount,size={DISK_SIZE}", DISK)
    (disk / "filler").unlink()
