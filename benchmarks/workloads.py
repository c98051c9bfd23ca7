"""What `bench` runs inside a lab, as user1: `workloads.py SYSTEM WORKLOAD JOBS` prints figures as JSON."""

import http.client
import json
import os
import random
import re
import ssl
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median

from systems import COMMANDS, Commands

Figures = Iterator[tuple[str, float]]
Send = Callable[[object], object]
JOB = '#!/bin/bash\necho "$1.${SLURM_ARRAY_TASK_ID:-${SGE_TASK_ID#undefined}} $EPOCHREALTIME" >>evidence\n'
SLOTS, CLIENTS, BULK = 64, 4, 1000
EMPTY_PYTHON = f"{sys.executable} -IS -c pass"  # started as the q-commands are


def run(command: str) -> str:
    return subprocess.run(command.split(), check=True, stdout=subprocess.PIPE, text=True).stdout


def milliseconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000


def require(condition: object, complaint: str) -> None:
    if not condition:
        sys.exit(f"bench: {complaint}")


def wait(remaining: Callable[[], int], what: str, pause: float = 0.05) -> None:
    last, since = -1, time.monotonic()
    while (count := remaining()) > 0:
        if count != last:
            last, since = count, time.monotonic()
        require(time.monotonic() - since < 60, f"{count} jobs {what} after a minute without progress")
        time.sleep(pause)
        pause = min(2 * pause, 0.05)


def processes(*files: str) -> Iterator[list[str]]:
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            yield [(process / file).read_text() for file in files]


def master_megabytes() -> float:
    """Resident size of the largest process on the master host, other than the user's."""
    found = (
        re.search(r"(?s)Uid:\t(?!2001\t).*VmRSS:\s*(\d+)", status)
        for status, mounts in processes("status", "mountinfo")
        if "/hosts/node" not in mounts
    )
    return max(int(match[1]) for match in found if match) / 1024


def busy_seconds() -> float:
    """Of all processors. A sum over processes would lose the fraction of a tick that each has used."""
    user, nice, system, _, _, *interrupts = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + sum(interrupts)) / os.sysconf("SC_CLK_TCK")


def enter_new_directory() -> None:
    os.chdir(tempfile.mkdtemp(dir=Path.home()))
    for name, text in {"evidence": "", "job": JOB, "sleeper": JOB + "exec sleep 1d\n"}.items():
        Path(name).write_text(text)
        Path(name).chmod(0o755)


def in_parallel(send: Send, count: int) -> list[object]:
    with ThreadPoolExecutor(CLIENTS) as clients:
        return list(clients.map(send, range(count)))


class Runner:
    """Whatever can run jobs. A workload that its kind lacks is left out of its column."""

    def drain(self) -> None:
        """Wait until it has nothing left to do."""

    def send(self, name: object) -> object:
        raise NotImplementedError

    def send_array(self, count: int) -> object:
        raise NotImplementedError

    def array(self, count: int) -> Figures:
        return self.throughput("task", [f"task.{index + 1}" for index in range(count)], partial(self.send_array, count))

    def collect(self, names: list[str]) -> list[float]:
        """When each of these jobs ran, once all have."""
        file = Path("evidence")
        wait(lambda: len(names) - file.read_bytes().count(b"\n"), "have not run")
        lines = [line.split() for line in file.read_text().splitlines()]
        require(sorted(name for name, _ in lines) == sorted(names), "a job ran twice, or one ran that should not")
        file.write_text("")
        times = {name: float(when) for name, when in lines}
        return [times[name] for name in names]

    def throughput(self, unit: str, names: list[str], send: Callable[[], object]) -> Figures:
        cpu, start = busy_seconds(), time.time()
        send()
        yield f"{unit}s/s", len(names) / (max(self.collect(names)) - start)
        self.drain()
        yield f"CPU per {unit}, ms", (busy_seconds() - cpu) / len(names) * 1000
        require(len(list(Path().glob("job.[oe]*"))) == 2 * len(names), "output files are missing")


class Xargs(Runner):
    def send_array(self, count: int) -> object:
        Path("task").write_text(JOB.replace("echo", 'exec >"job.o$2" 2>"job.e$2"; SGE_TASK_ID=$2; echo'))
        Path("task").chmod(0o755)
        return subprocess.run(f"seq {count} | xargs -n 1 -P {3 * SLOTS} ./task task", shell=True, check=True)


class Queueing(Runner):
    def stream(self, count: int) -> Figures:
        return self.throughput("job", [f"{name}." for name in range(count)], partial(in_parallel, self.send, count))

    def start_delay(self) -> float:
        time.sleep(random.random())
        start = time.time()
        self.send("probe")
        return (self.collect(["probe."])[0] - start) * 1000

    def latency(self, count: int) -> Figures:
        delays = []
        for _ in range(count):
            delays.append(self.start_delay())
            self.drain()
        yield from {"median, ms": median(delays), "worst, ms": max(delays)}.items()

    def send_chain(self, count: int) -> None:
        raise NotImplementedError

    def chain(self, count: int) -> Figures:
        self.send_chain(count)
        times = self.collect([f"{name}." for name in range(count)])
        require(times == sorted(times), "the chain ran out of order")
        yield "per link, ms", (times[-1] - times[0]) / (count - 1) * 1000


class HyperQueue(Queueing):
    """PyPI's build has no commands: the server and three workers are threads of the client's process."""

    def __init__(self) -> None:
        from hyperqueue import Job, LocalCluster
        from hyperqueue.cluster import WorkerConfig

        self.cluster, self.new_job = LocalCluster(str(Path("server").resolve())), Job
        for _ in range(3):
            self.cluster.start_worker(WorkerConfig(cores=SLOTS))
        self.client = self.cluster.client()
        self.turn = threading.Lock()  # a client is for one thread at a time
        time.sleep(1)  # the workers connect

    def add(self, job, name: object, task: object = "", after=()):
        outputs = {"stdout": f"job.o{name}.{task}", "stderr": f"job.e{name}.{task}"}
        return job.program(["./job", str(name)], env={"SGE_TASK_ID": str(task)}, deps=after, **outputs)

    def send(self, name: object) -> object:
        self.add(job := self.new_job(), name)
        with self.turn:
            return self.client.submit(job)

    def send_array(self, count: int) -> object:
        job = self.new_job()
        for index in range(count):
            self.add(job, "task", index + 1)
        return self.client.submit(job)

    def send_chain(self, count: int) -> None:
        job, before = self.new_job(), []
        for name in range(count):
            before = [self.add(job, name, after=before)]
        self.client.submit(job)


class ByCommand(Queueing):
    def __init__(self, use: Commands) -> None:
        self.use = use

    def send(self, name: object, options: str = "", script: str = "job") -> str:
        return run(f"{self.use.submit} {options} {script} {name}").strip()

    def send_array(self, count: int) -> object:
        return self.send("task", self.use.array.format(count))

    def send_chain(self, count: int) -> None:
        ids = [self.send(0, self.use.hold)]
        for name in range(1, count):
            ids.append(self.send(name, self.use.after.format(ids[-1])))
        run(self.use.release.format(ids[0]))

    def queued(self) -> int:
        return run(self.use.listing).count(" user1 ")

    def drain(self) -> None:
        wait(self.queued, "are still listed", pause=0.005)

    def command(self, count: int) -> Figures:
        ids = []
        actions = {
            "submit": lambda: ids.append(self.send("held", self.use.hold)),
            "one job's detail": lambda: run(self.use.detail.format(ids[-1])),
            "an empty Python": lambda: run(EMPTY_PYTHON),
        }
        rounds = [[milliseconds(action) for action in actions.values()] for _ in range(count)]
        for label, times in zip(actions, zip(*rounds, strict=True), strict=True):
            yield f"{label}, ms", median(times)
        require(self.queued() == count, "submitted jobs are not listed")
        run(self.use.delete)

    def backlog(self, count: int) -> Figures:
        """The pending jobs all wait for the one licence, which a running job holds."""
        holder = int(self.send("holder", self.use.seat, "sleeper"))
        self.collect(["holder."])
        yield from self.fill(count)
        require(self.queued() == count + 1, "pending jobs are not listed")
        middle = self.use.detail.format(holder + count // 2)
        for label, command in ("listing", self.use.listing), ("one job's detail", middle):
            yield f"{label}, ms", median(milliseconds(partial(run, command)) for _ in range(5))
        yield "starting a runnable job, ms", median(self.start_delay() for _ in range(5))
        yield "the server's memory, MB", master_megabytes()
        yield "deleting them, ms", milliseconds(lambda: (run(self.use.delete), self.drain()))

    def fill(self, count: int) -> Figures:
        spent = milliseconds(partial(in_parallel, lambda name: self.send(name, self.use.seat), count))
        yield "filling, jobs/s", count / spent * 1000


class ByRest(Queueing):
    """Each client keeps an HTTPS connection open."""

    def __init__(self, commands: ByCommand) -> None:
        self.drain, self.own = commands.drain, threading.local()
        self.headers = {"Authorization": f"Bearer {run('gridweb token').strip()}"}
        self.trust = ssl.create_default_context(cafile="/srv/ca.crt")
        self.job = {"script": JOB, "name": "job", "workdir": str(Path.cwd())}
        self.connection()

    def connection(self) -> http.client.HTTPSConnection:
        if not hasattr(self.own, "connection"):
            self.own.connection = http.client.HTTPSConnection("master", 8443, context=self.trust)
            self.own.connection.connect()
        return self.own.connection

    def send(self, name: object) -> None:
        self.post(self.job | {"args": [str(name)]})

    def ping(self) -> None:
        """daphne answers this without Django."""
        self.connection().request("GET", "/api/v1/agent/ping")
        self.connection().getresponse().read()

    def post(self, jobs: object) -> None:
        self.connection().request("POST", "/api/v1/jobs", json.dumps(jobs).encode(), self.headers)
        answer = self.connection().getresponse()
        require((text := answer.read()) and answer.status == 201, text.decode())


class Floor(Queueing):
    """No scheduler. The client takes steps that Gridweb cannot do without, then starts the job itself."""

    def __init__(self, *steps: Callable[[], object]) -> None:
        self.steps = steps

    def send(self, name: object) -> None:
        for step in self.steps:
            step()
        with Path(f"job.o{name}").open("ab") as output, Path(f"job.e{name}").open("ab") as errors:
            subprocess.run(["./job", str(name)], stdout=output, stderr=errors, check=True)


class Gridweb(ByCommand):
    """A label that ends in "| DOOR" stands beside the peers' figure without that ending."""

    def stream(self, count: int) -> Figures:
        yield from super().stream(count)
        enter_new_directory()
        yield from ((f"{label} | REST", value) for label, value in ByRest(self).stream(count))

    def latency(self, count: int) -> Figures:
        yield from super().latency(count)
        yield from ((f"{label} | REST", value) for label, value in ByRest(self).latency(count))

    def floor(self, count: int) -> Figures:
        """What `stream` and `latency` would give if Gridweb's own code took no time."""
        ping, python = ByRest(self).ping, partial(run, EMPTY_PYTHON)
        journal = os.open("journal", os.O_WRONLY | os.O_CREAT | os.O_DSYNC)
        sync = partial(os.pwrite, journal, bytes(4096), 0)
        for door, ask in ("REST", ping), ("qsub", python):
            enter_new_directory()
            yield f"jobs/s | {door}", next(Floor(ask, sync).stream(count))[1]
            yield f"start, ms | {door}", next(Floor(ask, sync, sync, sync).latency(15))[1]

    def fill(self, count: int) -> Figures:
        """Half in lists, then two fifths one by one, and the last tenth by command."""
        by_command, lists, rest = count // 10, count // 2 // BULK, ByRest(self)
        singly, job = count - by_command - lists * BULK, rest.job | {"resources": {"seat": "1"}}
        if lists:
            spent = sum(milliseconds(partial(rest.post, [job] * BULK)) for _ in range(lists))
            yield f"filling, jobs/s | REST, {BULK} at once", lists * BULK / spent * 1000
        spent = milliseconds(partial(in_parallel, lambda _: rest.post(job), singly))
        yield "filling, jobs/s | REST", singly / spent * 1000
        yield from super().fill(by_command)


def runner_for(system: str) -> Runner:
    if system in COMMANDS:
        return (Gridweb if system.startswith("gridweb") else ByCommand)(COMMANDS[system])
    return Xargs() if system == "xargs" else HyperQueue()


def main(system: str, workload: str, count: str) -> None:
    enter_new_directory()
    runner = runner_for(system)
    figures = getattr(runner, workload)(int(count)) if hasattr(runner, workload) else ()
    print(json.dumps({f"{workload}: {label}": value for label, value in figures}))
    runner.drain()


if __name__ == "__main__":
    main(*sys.argv[1:])
