"""A steady mix of jobs, each submitted until it is acknowledged, and what they have written so far."""

import random
import threading
from pathlib import Path

from faults.cluster import SRV, insist, is_scaled, run
from faults.judge import Job, Line

SCRIPT = Path(__file__).with_name("job.sh").read_text()
LOG = SRV / "jobs.log"
EXPORTS = SRV if is_scaled() else Path("/var/spool/gridweb")  # several servers need a shared directory
MIX = {"plain": 58, "dependent": 20, "rerunnable": 12, "array": 8, "parallel": 2}
LICENCES, SLOTS = 30, 16
LEASE_SECONDS = 8
BATCH = 20


def set_up_cluster():
    run("install", "-d", "-o", "user1", SRV / "locks")
    for file in LOG, SRV / "output.log":
        run("install", "-o", "user1", "-m", "644", "/dev/null", file)
    insist("PATCH", "config/global", {
        "load_report_time": "0:0:1", "max_unheard": "0:0:5", "reschedule_unknown": f"0:0:{LEASE_SECONDS - 5}",
        "reporting_params": f"accounting=true flush_time=00:00:01 directory={EXPORTS}",
    })  # fmt: skip
    (SRV / "complexes").write_text(run("qconf", "-sc") + "licence lic INT <= YES YES 0 0\n")
    run("qconf", "-Mc", SRV / "complexes")
    run("qconf", "-mattr", "exechost", "complex_values", f"licence={LICENCES}", "global")
    insist("POST", "config/pes", {"name": "tight", "slots": 999, "allocation_rule": "1", "control_slaves": True})
    insist("PATCH", "config/queues/all.q", {"slots": SLOTS, "pe_list": "tight"})


class Workload:
    def __init__(self, seed):
        self.jobs, self.lines = [], []
        self.submitted = self.started = 0  # tasks
        self._random = random.Random(f"jobs {seed}")
        self._token = run(
            "setpriv", "--reuid", "user1", "--regid", "user1", "--clear-groups", "gridweb", "token"
        ).strip()
        self._log, self._reading = LOG.open(), threading.Lock()
        self._unfinished_line = ""
        self._mixed = []

    def submit_some(self, most):
        """In one request, or in one each. The first has one job of every kind but the dependent."""
        jobs, choose = [], self._random
        kinds = (
            choose.choices(list(MIX), list(MIX.values()), k=BATCH)
            if self._mixed
            else sorted(MIX.keys() - {"dependent"})
        )
        for kind in kinds:
            tasks = min(choose.randint(2, 40) if kind == "array" else 1, most)
            if not tasks:
                break
            most -= tasks
            job = Job(
                f"j{len(self._mixed) + len(jobs)}", kind, tasks, seconds=choose.choices([0, 0.1, 1], [90, 8, 2])[0]
            )
            if kind == "dependent":
                job.after = choose.choice(self._mixed[-2 * BATCH :])
            jobs.append(job)
        for request in [[job] for job in jobs] if choose.random() < 0.2 else [jobs]:
            self.submit(request)
        self._mixed += jobs
        self.submitted += sum(job.tasks for job in jobs)

    def submit(self, jobs):
        headers = {"Authorization": f"Bearer {self._token}", "Idempotency-Key": jobs[0].name}
        for job, answer in zip(jobs, insist("POST", "jobs", list(map(_spec, jobs)), headers), strict=True):
            job.id = answer["id"]
        self.jobs += jobs

    def read(self):
        """All the lines so far."""
        with self._reading:
            *texts, self._unfinished_line = (self._unfinished_line + self._log.read()).split("\n")
            new = [Line.parse(text) for text in texts]
            self.lines += new
            self.started += sum(line.what == "start" for line in new)
        return self.lines


def _spec(job):
    number = int(job.name[1:])
    spec = {"script": SCRIPT, "name": job.name, "args": [job.kind, str(number), str(job.seconds)]}
    spec |= {"stdout": "/srv/output.log", "merge": True, "rerun": job.rerunnable}
    if job.kind == "array":
        spec["tasks"] = f"1-{job.tasks}"
    if job.kind == "parallel":
        spec["parallel"] = {"name": "tight", "slots": 2}
    if job.after:
        spec["after"] = [job.after.id]
    if number % 3 == 0:
        spec["resources"] = {"licence": 1}
    return spec
