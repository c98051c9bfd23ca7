"""The workloads of `wide`. Each is run at two sizes, on a new cluster."""

import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple
from unittest import mock

from scratch import milliseconds

from growth.doors import doors
from growth.trial import LONG_JOB, SLOTS, Trial

LISTINGS = "qstat", "qstat -r", "qstat -xml", "GET jobs", "GET /jobs"
VIEWS_OF_A_JOB = "qstat -j {job}", "GET jobs/{job}", "GET /jobs/{job}"
REAL_JOB = {"command": "true", "queues": ["real.q"], "stdout": "/dev/null", "stderr": "/dev/null"}


class Workload(NamedTuple):
    run: Callable[[Trial, int], None]
    sizes: tuple[int, int]
    unit: str


def differing(count: int, memory: int) -> list[dict[str, Any]]:
    """Each asks for a little more than this many GiB."""
    return [LONG_JOB | {"resources": {"mem_free": f"{memory * 2**20 + n}K", "h_rt": "24:0:0"}} for n in range(count)]


def start_one(trial: Trial, name: str, **fields: object) -> None:
    trial.names["job"] = trial.submit([LONG_JOB | {"name": name, **fields}])[0]
    trial.wait_for(name, "running")


def distinct(trial: Trial, jobs: int) -> None:
    """jobs that all differ, and that fit none of 100 idle hosts"""
    trial.start(100)
    trial.names["job"] = trial.time("POST jobs, all", trial.submit, differing(jobs, 1000))[-1]
    trial.look(*VIEWS_OF_A_JOB, *LISTINGS, "qstat -j", "GET scheduler/backlog", "GET overview", "GET /")
    for number in range(5):
        trial.time("start a job that fits", start_one, trial, f"fits{number}")
    trial.look_at_forecasts()
    for line in "qhold *", "qrls *", "qalter -p -1 *", "qdel *":
        trial.do(line)


def environments(trial: Trial, kib: int) -> None:
    """1,000 jobs wait, each with a large environment"""
    trial.start()
    trial.start_agent()
    env = {f"VARIABLE_{number}": f"{number:0>240}" for number in range(4 * kib)}
    for _ in range(10):
        trial.names["job"] = trial.time("POST jobs, 100", trial.submit, [LONG_JOB | {"env": env}] * 100)[0]
    trial.look(*VIEWS_OF_A_JOB, *LISTINGS, "qstat -ext", "qstat -json")
    for line in ("qsub -V -h -b y true", "qsub -V -cwd -sync y -b y true") * 3:
        trial.time(line, trial.run, line, **env)
    trial.time("run an array of 200", run_all, trial, [REAL_JOB | {"env": env, "tasks": "1-200"}])
    for line in "qalter -p -1 *", "qhold *", "qdel *":
        trial.do(line)


def run_all(trial: Trial, jobs: list[dict[str, Any]]) -> None:
    for job in trial.submit(jobs)[::-1]:
        assert trial.send(f"GET jobs/{job}/wait?timeout=90").json()["state"] == "succeeded"


def parallel(trial: Trial, hosts: int) -> None:
    """one job on all slots of all hosts, and 20 more that wait with reservations"""
    trial.start(hosts)
    wide = {"parallel": {"name": "mpi", "slots": SLOTS * hosts}, "reserve": True}
    trial.time("start it", lambda: start_one(trial, "wide", **wide))
    trial.time("POST jobs, 20", trial.submit, [LONG_JOB | wide | {"priority": -number} for number in range(20)])
    trial.look(*VIEWS_OF_A_JOB, *LISTINGS, "qstat -g t", "qstat -f", "qstat -t", "qhost -j", "GET jobs/{job}/runs")
    trial.look("GET hosts", "GET hosts/sim1", "GET queues", "GET /hosts", "qstat -j sleep")
    trial.look_at_forecasts()
    for line in "qmod -sj {job}", "qmod -usj {job}", "qdel -f {job}", "qacct -j {job}", "qacct -pe", "qdel *":
        trial.do(line)


def graphs(trial: Trial, jobs: int) -> None:
    """a chain, a fan-in and a fan-out of jobs that are to run only if their predecessors succeed"""
    trial.start(jobs // SLOTS)
    shapes: dict[str, Callable[[int, int], range]] = {
        "chain": lambda first, job: range(max(first, job - 1), job),
        "fan-in": lambda first, job: range(first, job) if job == first + jobs - 1 else range(0),
        "fan-out": lambda first, job: range(first, min(first + 1, job)),
    }
    first = 1
    for shape, predecessors in shapes.items():
        trial.prefix = f"{shape}: "
        for ending in "qdel *", "qdel {first}", "qrls *":
            waits = [list(predecessors(first, job)) for job in range(first, first + jobs)]
            graph = [{"command": "sleep", "args": ["0"], "after_success": own, "hold": not own} for own in waits]
            ids = trial.time("POST jobs, all", trial.submit, graph)
            trial.names, first = {"first": ids[0], "job": ids[0 if shape == "fan-out" else -1]}, ids[-1] + 1
            if ending == "qdel *":
                trial.look(*VIEWS_OF_A_JOB, "qstat", "qstat -r", "GET jobs/{job}/dependencies")
                trial.do("qalter -N other {job}")
                trial.names["last"], trial.names["before"] = ids[-1], ids[-2]
                trial.do("qalter -hold_jid {before} {last}")
            trial.do(ending)
            if ending == "qrls *" and shape != "chain":  # a simulated host takes a second for each link
                trial.time("run them all", trial.send, f"GET jobs/{ids[-1]}/wait?timeout=90")
            trial.cluster.run("qdel", "*", check=False)


def scattered(trial: Trial, tasks: int) -> None:
    """a running array of which every other task has ended, and one that waits for it task by task"""
    trial.start(tasks // SLOTS)
    trial.send("PATCH config/global", {"max_aj_instances": 0})
    trial.names["tasks"] = tasks
    trial.time("start it", lambda: start_one(trial, "first", tasks=f"1-{tasks}"))
    trial.submit([LONG_JOB | {"tasks": f"1-{tasks}", "after_tasks": ["first"], "hold": True}])
    trial.until(lambda: trial.run("qstat -s r").count(" r  ") == tasks)
    trial.do("qdel -f {job} -t 1-{tasks}:2")
    for task in range(2, 20, 2):
        trial.names["task"] = task
        trial.do("DELETE jobs/{job}?force=true&tasks={task}")
    trial.look(*VIEWS_OF_A_JOB, *LISTINGS, "GET jobs/{job}/tasks")
    trial.do("qdel -f *")


def accounting(trial: Trial, records: int) -> None:
    """qacct on a month's records"""
    trial.clusters.fill(trial.cluster, 10, records)
    trial.start()
    trial.look(*(f"qacct {flags}".strip() for flags in ("", "-o", "-h -q -o -P", "-o bob", "-j 1", "-d 1", "-d 1 -o")))
    trial.look("qacct -d 1 -j backup", "qacct -d 7", "qacct -d 31 -o", "qacct -ar", "GET accounting/totals?job=align")
    trial.cluster.stop()  # checking it would take longer than all else


@contextmanager
def slow_syncs(trial: Trial, delay: int) -> Iterator[None]:
    """For the server, the agent and the database."""

    def restart_database() -> None:
        if postgresql := trial.clusters.postgresql:
            postgresql.stop(signal.SIGINT)
            postgresql.start()

    with tempfile.TemporaryDirectory() as directory:
        Path(directory).chmod(0o755)
        shim = {"LD_PRELOAD": f"{directory}/slow_sync.so", "SYNC_MS": str(delay)}
        source = Path(__file__).with_name("slow_sync.c")
        subprocess.run(["gcc", "-shared", "-fPIC", "-o", shim["LD_PRELOAD"], source], check=True)
        with mock.patch.dict(os.environ, shim), mock.patch.dict(trial.cluster.env, shim):
            restart_database()
            yield
            trial.cluster.close()
        restart_database()


def disk(trial: Trial, delay: int) -> None:
    """real jobs, on a disk whose syncs are slower"""

    def submit_singly(count: int) -> None:
        with trial.client() as api:
            for _ in range(count):
                api.post("jobs", json=LONG_JOB).raise_for_status()

    with slow_syncs(trial, delay), ThreadPoolExecutor(16) as clients:
        trial.start()
        trial.start_agent()
        for _ in range(9):
            trial.time("run a job", run_all, trial, [REAL_JOB])
            trial.do("qsub -h -b y true")
            trial.do("POST jobs", LONG_JOB)
        trial.time("run an array of 1,000", run_all, trial, [REAL_JOB | {"tasks": "1-1000"}])
        for count in 4, 16:
            submitting = lambda count=count: list(clients.map(submit_singly, [400 // count] * count))  # noqa: E731
            trial.time(f"POST jobs, 400 from {count} clients", submitting)


def contention(trial: Trial, jobs: int) -> None:
    """one submission after another, while something heavy runs"""

    def submit_during(label: str, heavy: Callable[[], object]) -> None:
        with ThreadPoolExecutor(1) as other, trial.client() as api:
            running, times = other.submit(trial.time, label, heavy), []
            while not (times and running.done()):
                times.append(milliseconds(lambda: api.post("jobs", json=LONG_JOB | {"hold": True}).raise_for_status()))
                time.sleep(0.005)
            running.result()
        trial.note(f"POST jobs during {label}", median(times))
        trial.note(f"POST jobs during {label}, the slowest", max(times))

    def dispatch() -> None:
        trial.run("qmod -e all.q")
        trial.wait_for("last", "running")

    trial.start(jobs // SLOTS)
    trial.run("qmod -d all.q")
    backlog = [*differing(jobs - 1, 1), LONG_JOB | {"name": "last", "priority": -1}]
    submit_during("nothing", lambda: time.sleep(0.3))
    submit_during("POST jobs, all", lambda: trial.submit(backlog))
    submit_during("qstat", lambda: trial.run("qstat"))
    submit_during("qstat -xml -r", lambda: trial.run("qstat -xml -r"))
    submit_during("their dispatch", dispatch)
    submit_during("qdel *", lambda: trial.run("qdel *"))


def memory(trial: Trial, jobs: int) -> None:
    """what running jobs cost their host, in KiB and not in ms"""
    trial.start()
    trial.start_agent(jobs)
    trial.submit([REAL_JOB | {"command": "sleep", "args": ["3000"], "tasks": f"1-{jobs}"}])
    trial.until(lambda: trial.run("qstat -s r").count(" r  ") == jobs)
    agent = trial.cluster.agents["real"].pid
    shepherds = [each for zygote in children(agent) for each in children(zygote) if children(each)]
    assert len(shepherds) == jobs
    trial.note("KiB of PSS, a shepherd", median(map(proportional_size, shepherds)))
    trial.note("KiB of PSS, the agent", proportional_size(agent))


def children(process: int) -> list[int]:
    listed = subprocess.run(["pgrep", "-P", str(process)], stdout=subprocess.PIPE, check=False).stdout
    return list(map(int, listed.split()))


def proportional_size(process: int) -> int:
    return int(re.findall(r"Pss: +(\d+)", Path(f"/proc/{process}/smaps_rollup").read_text())[0])


WORKLOADS = {
    "doors": Workload(doors, (100, 1000), "hosts"),
    "distinct": Workload(distinct, (2000, 20_000), "jobs"),
    "environments": Workload(environments, (10, 100), "KiB"),
    "parallel": Workload(parallel, (100, 1000), "hosts"),
    "graphs": Workload(graphs, (1000, 10_000), "jobs"),
    "scattered": Workload(scattered, (1600, 16_000), "tasks"),
    "accounting": Workload(accounting, (100_000, 1_000_000), "records"),
    "disk": Workload(disk, (0, 5), "ms a sync"),
    "contention": Workload(contention, (2000, 20_000), "jobs"),
    "memory": Workload(memory, (10, 100), "jobs"),
}
