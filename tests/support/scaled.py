"""Several real server processes on one PostgreSQL and one Redis, with an agent that knows them all."""

import json
import os
import signal
import ssl
from contextlib import ExitStack
from pathlib import Path

import httpx
import psycopg

from gridweb.database.postgresql.presence import peers
from support.processes import LiveCluster, eventually
from support.settings import with_values


class ScaledCluster:
    """Each process has the directory, socket and port of a LiveCluster. Jobs write to `work`."""

    def __init__(self, directory, database_url, redis_url):
        self.directory, self.servers = Path(directory), []
        self.database_url, self._variables = database_url, {"DATABASE_URL": database_url, "REDIS_URL": redis_url}
        self.work = self.directory / "work"
        self.work.mkdir()

    def add(self):
        (directory := self.directory / str(len(self.servers))).mkdir()
        self.servers.append(server := LiveCluster(directory))
        server.env |= self._variables
        return server

    def start(self, server, *options):
        server.start("--tls", "--no-agent", *options)
        eventually(lambda: server.server.pid in self.roles())
        return server

    def start_worker(self):
        worker = self.add()
        worker.server = worker._spawn(["gridweb", "worker", "--data", str(worker.data)], worker.directory / "out")
        eventually(lambda: worker.server.pid in self.roles(), 90)
        return worker

    def start_agent(self):
        """node1, once it knows every server."""
        first = self.servers[0]
        (settings := first.work / "global").write_text(
            with_values(first.run("qconf", "-sconf").stdout, load_report_time="0:0:5")
        )
        first.run("qconf", "-Mconf", settings)
        first.start_agent("node1")
        first.run("qconf", "-rattr", "queue", "slots", "4", "all.q@node1")
        first.run("qconf", "-rattr", "queue", "load_thresholds", "NONE", "all.q")
        urls = sorted(server.url for server in self.servers if server.url.startswith("https"))
        self._remote = {"GRIDWEB_URL": ",".join(urls), "GRIDWEB_CA": str(first.data / "ca.crt")}
        self._remote["GRIDWEB_TOKEN"] = first.run("gridweb", "token").stdout.strip()
        eventually(
            lambda: json.loads((first.directory / "node1/membership.json").read_text()).get("servers") == urls, 90
        )

    def roles(self):
        """Of each process, by pid: `active`, `standby` or `no`."""
        with psycopg.connect(self.database_url) as connection:
            return {peer.pid: peer.role for peer in peers(connection)}

    def active(self):
        def find():
            roles = self.roles()
            return [each for each in self.servers if each.server and roles.get(each.server.pid) == "active"]

        (server,) = eventually(find)
        return server

    def agents_server(self):
        """The one that the agent last said it uses."""
        log = (self.servers[0].directory / "node1/agent.log").read_text()
        urls = [line.split(" to ")[1].split(": ")[0] for line in log.splitlines() if "moving from" in line]
        urls = urls or [line.split()[-1] for line in log.splitlines() if "serving as" in line]
        return next(server for server in self.servers if server.url == urls[-1])

    def run(self, *command, **options):
        """A q-command on a machine that is no cluster host."""
        return self.servers[0].run(*command, **self._remote, **options)

    def api(self, server):
        headers = {"Authorization": f"Bearer {self._remote['GRIDWEB_TOKEN']}"}
        trust = ssl.create_default_context(cafile=self._remote["GRIDWEB_CA"])
        return httpx.Client(
            base_url=f"{server.url}/api/v1/", headers=headers, timeout=90, trust_env=False, verify=trust
        )

    def submit(self, *options, script=""):
        """The job notes each of its starts."""
        script = f"echo $JOB_ID >>{self.work}/starts\n{script}"
        return self.run("qsub", "-terse", "-S", "/bin/sh", "-wd", self.work, *options, stdin=script).stdout.split()[0]

    def starts(self):
        return (self.work / "starts").read_text().split() if (self.work / "starts").exists() else []

    def close(self):
        for server in self.servers:
            if server.server and server.server.poll() is None:
                os.kill(server.server.pid, signal.SIGCONT)
                if not server.url.startswith("https"):
                    server.stop()
        with ExitStack() as stack:  # the first has the agent, and goes last
            for server in self.servers:
                stack.callback(server.close)
