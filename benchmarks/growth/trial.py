"""One workload at one size: drives a live cluster through its doors, and keeps the times."""

import re
import shlex
import time
from collections import defaultdict
from collections.abc import Callable
from statistics import median
from typing import Any

import httpx
from clusters import ME, Clusters
from scratch import LiveCluster

SLOTS = 8  # of a simulated host
LONG_JOB = {"command": "sleep", "args": ["86400"], "resources": {"h_rt": "24:0:0"}}
REPEATS, REPEAT_SECONDS = 3, 0.5
FORECASTS = "GET timeline", "GET sharing/reservations"


class Trial:
    """Commands and paths may hold `{name}`, which is filled from `names`. They are their own labels."""

    def __init__(self, clusters: Clusters, cluster: LiveCluster) -> None:
        self.clusters, self.cluster = clusters, cluster
        self.names: dict[str, object] = {}
        self.prefix = ""  # of labels
        self._times: defaultdict[str, list[float]] = defaultdict(list)

    def start(self, hosts: int = 0, **fields: object) -> None:
        """all.q gets this many simulated hosts, and no others."""
        self.cluster.start("--no-agent")
        self.api = self.client()
        self.send("PATCH config/global", {"qmaster_params": "SIMULATE_EXECDS=true", "login_shells": "none"})
        names = [f"sim{number}" for number in range(hosts)]
        if names:
            self.send("POST config/hosts", [{"name": name, **fields} for name in names])
        self.send("POST config/host-groups", {"name": "@simulated", "hostlist": names})
        self.send("PATCH config/pes/mpi", {"slots": 1_000_000})
        self.send("PATCH config/queues/all.q", {"hostlist": ["@simulated"], "slots": str(SLOTS)})

    def start_agent(self, slots: int = 64) -> None:
        """Its host runs real jobs in real.q, and is closed to a LONG_JOB."""
        self.cluster.join("real")
        self.until(lambda: re.search(r"(?m)^real +lx", self.run("qhost")))
        queue = {"name": "real.q", "hostlist": ["real"], "slots": str(slots), "load_thresholds": "NONE"}
        self.send("POST config/queues", queue | {"h_rt": "1:0:0"})

    def client(self) -> httpx.Client:
        headers = self.clusters.headers[ME]
        return httpx.Client(base_url=f"{self.cluster.url}/api/v1/", headers=headers, timeout=120, trust_env=False)

    def run(self, line: str, **env: str) -> str:
        return self.cluster.run(*shlex.split(line.format(**self.names)), **env).stdout

    def send(self, line: str, body: object = None) -> httpx.Response:
        """A path that starts with a slash is a page's."""
        method, path = line.format(**self.names).split()
        response = self.api.request(method, self.cluster.url * path.startswith("/") + path, json=body)
        assert response.is_success, f"{line}: {response.text}"
        return response

    def submit(self, jobs: list[dict[str, Any]]) -> list[int]:
        return [job["id"] for job in self.send("POST jobs", jobs).json()]

    def wait_for(self, job: object, state: str) -> None:
        self.until(lambda: self.send(f"GET jobs?state={state}&sort=-id&limit=1&name={job}").json()["results"])

    def until(self, check: Callable[[], object]) -> None:
        start = time.monotonic()
        while not check():
            waited = time.monotonic() - start
            assert waited < 60, "it never happened"
            time.sleep(waited / 10)

    def time(self, label: str, action: Callable[..., Any], *arguments: object, **options: str) -> Any:
        start = time.perf_counter()
        result = action(*arguments, **options)
        self.note(label, (time.perf_counter() - start) * 1000)
        return result

    def do(self, line: str, body: object = None, remark: str = "") -> Any:
        """Times a command or a request once."""
        label = f"{line} {remark}".strip()
        return self.time(label, self.send, line, body) if line[0].isupper() else self.time(label, self.run, line)

    def look(self, *lines: str, body: object = None) -> None:
        """Times what changes nothing: a few times, unless it is slow."""
        for line in lines:
            enough = time.monotonic() + REPEAT_SECONDS
            for _ in range(REPEATS):
                self.do(line, body)
                if time.monotonic() > enough:
                    break

    def look_at_forecasts(self) -> None:
        """After a change each time, or the median would mix new forecasts with kept ones."""
        for line in REPEATS * FORECASTS:
            self.submit([LONG_JOB | {"hold": True}])
            self.do(line)

    def note(self, label: str, figure: float) -> None:
        self._times[self.prefix + label].append(figure)

    def figures(self) -> dict[str, float]:
        return {label: median(times) for label, times in self._times.items()}
