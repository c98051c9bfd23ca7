"""The fault test itself. `run` starts it as root on the master of a lab."""

import argparse
import random
import re
import shutil
import socket
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from faults.cluster import (
    NODES,
    SRV,
    Unanswered,
    ask,
    eventually,
    insist,
    is_scaled,
    listing,
    path_on,
    run,
    start_worker,
)
from faults.judge import Attempt, Judge
from faults.kinds import DATA, DISK, Faults
from faults.workload import EXPORTS, LICENCES, Workload, set_up_cluster

WAITING = 400  # tasks that are kept submitted and not yet started
AT_ONCE = 6  # faults
STALL_SECONDS = 120
MOST_SHOWN = 30


def plan(kinds, count, choose):
    """Every kind once, and then by their shares."""
    names = sorted(kinds)
    return (choose.sample(names, len(names)) + choose.choices(names, [kinds[name][0] for name in names], k=count))[
        :count
    ]


def play(options, workload, faults, planned):
    """Neither the jobs nor the faults get far ahead of the other."""

    def inflict(number):
        print(f"{time.strftime('%T')} begins {number} {planned[number]}", file=diary, flush=True)
        faults.kinds[planned[number]][1](random.Random(f"fault {options.seed} {number}"))
        print(f"{time.strftime('%T')} ends {number} {planned[number]}", file=diary, flush=True)

    def submit():
        while (left := options.jobs - workload.submitted) and not stopping:
            allowed = (
                options.jobs * (begun + 1) / (len(planned) + 2) if begun < len(planned) or active else options.jobs
            )
            if workload.submitted < min(allowed, workload.started + WAITING):
                workload.submit_some(left)
            else:
                time.sleep(0.02)

    begun, active, stopping = 0, [], False
    with (SRV / "faults.log").open("w") as diary, ThreadPoolExecutor(AT_ONCE + 2) as threads:
        helpers = [threads.submit(submit), threads.submit(_administer, faults, lambda: stopping)]
        progress, progress_at = None, 0
        try:
            while begun < len(planned) or active or not helpers[0].done():
                for future in [*active, *helpers]:
                    if future.done():
                        future.result()
                        active = [each for each in active if each is not future]
                workload.read()
                due = options.jobs * begun / (len(planned) + 2) - WAITING / 4 < workload.started > 0
                if begun < len(planned) and len(active) < AT_ONCE and due:
                    active.append(threads.submit(inflict, begun))
                    begun += 1
                    time.sleep(options.pause)
                if progress != workload.started:
                    progress, progress_at = workload.started, time.monotonic()
                assert time.monotonic() < progress_at + STALL_SECONDS, f"no job has started for {STALL_SECONDS} s"
                time.sleep(0.02)
            eventually("the last job's end", _is_idle, STALL_SECONDS)
        finally:
            stopping = True


def _administer(faults, stopping):
    """As an admin would: a full disk leaves its queue instance in the error state."""
    while not stopping():
        time.sleep(1)
        faults.revive()
        with suppress(Unanswered):
            ask("POST", "queues/actions", {"action": "clear", "queues": ["all.q"]})


def _is_idle():
    time.sleep(0.3)
    listed = subprocess.run(["qstat", "-u", "*"], capture_output=True, check=False)
    return not (listed.returncode or listed.stdout)


def _accounted():
    file = EXPORTS / "accounting"
    records = [row.split(":") for row in file.read_text().splitlines()] if file.exists() else []
    return [(int(fields[5]), int(fields[35]) or 1) for fields in records if fields[41:42] == ["NONE"]]


def verdict(workload, faults, began):
    runs = [record["run"] for record in listing("accounting") if not record["pe_task"]]
    attempts = [Attempt(*((run | run["end"])[name] for name in Attempt._fields)) for run in runs]
    with suppress(TimeoutError):  # the judge then names what is missing
        eventually("the accounting file", lambda: time.sleep(0.5) or len(_accounted()) >= len(attempts), 60)
    judge = Judge(workload.jobs, workload.read(), attempts, _accounted(), faults.killed_shepherds)
    problems = [*faults.problems, *judge.problems(), *_leftovers(workload)]
    for each in runs:
        if not began <= (each["started_at"] or began) <= each["ended_at"] <= time.time():
            problems.append(f"job {each['job']} is recorded from {each['started_at']} to {each['ended_at']}")
    return problems, judge.tally + Counter(attempts=len(attempts))


def _leftovers(workload):
    if (stored := sum(1 for _ in listing("jobs"))) != len(workload.jobs):
        yield f"{len(workload.jobs)} jobs were acknowledged, and {stored} are stored"
    yield from (
        f"{each['used']} slots on {each['host']} are in use" for each in insist("GET", "queues") if each["used"]
    )
    if set(left := re.findall(r"licence=(\d+)", run("qstat", "-F", "licence"))) != {str(LICENCES)}:
        yield f"of {LICENCES} licences, {left} are left"
    checked = subprocess.run(["gridweb", "check", "--data", DATA], capture_output=True, text=True, check=False)
    if checked.returncode:
        yield f"gridweb check: {checked.stdout}{checked.stderr}"


def _keep_logs():
    for host in "master", *NODES:
        for log in path_on(host, DISK).glob("gridweb*/*.log"):
            shutil.copy(log, SRV / f"{host}-{log.parent.name}.log")
    (SRV / "qstat.log").write_text(subprocess.getoutput("timeout 20 qstat -f -u '*' -explain E"))


def main():
    parser = argparse.ArgumentParser(prog="tests/faults/run SYSTEM")
    parser.add_argument("--seed", type=int, default=1, help="fixes the jobs and the faults, but not their timing")
    parser.add_argument("--faults", type=int, default=60)
    parser.add_argument("--jobs", type=int, default=3000, help="an array's tasks count one each")
    parser.add_argument("--pause", type=float, default=0.3, help="the least seconds from one fault to the next")
    parser.add_argument("--only", type=lambda text: text.split(","), metavar="KIND,...")
    options = parser.parse_args()
    if socket.gethostname() != "master" or not (SRV / "system").exists():
        parser.error("this breaks things, and runs only inside a lab")
    began = time.time()
    set_up_cluster()
    if is_scaled():
        start_worker()
    faults = Faults(workload := Workload(options.seed))
    if unknown := set(options.only or ()) - faults.kinds.keys():
        parser.error(f"{', '.join(unknown)} is not among {', '.join(sorted(faults.kinds))}")
    faults.prepare()
    kinds = {name: kind for name, kind in faults.kinds.items() if name in (options.only or faults.kinds)}
    planned = plan(kinds, options.faults, random.Random(options.seed))
    try:
        play(options, workload, faults, planned)
        problems, tally = verdict(workload, faults, began)
    finally:
        _keep_logs()
    tasks = sum(job.tasks for job in workload.jobs)
    seconds = time.time() - began
    print(f"seed {options.seed}: {len(planned)} faults, {tasks} tasks in {len(workload.jobs)} jobs, {seconds:.0f} s")
    messages = sum((garbler.tally for garbler in faults.garblers.values()), Counter())
    for title, counts in ("faults", Counter(planned)), ("messages", messages), ("runs", tally):
        print(f"  {title}: {', '.join(f'{count} {name}' for name, count in sorted(counts.items()))}")
    print("\n".join([*problems[:MOST_SHOWN], f"{len(problems)} problems"]))
    sys.exit(bool(problems))


if __name__ == "__main__":
    main()
