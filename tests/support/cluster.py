"""A cluster in this process, on the `db` fixture, whose hosts the test plays."""

import time

from gridweb.accounts.caller import Caller
from gridweb.accounts.credentials import Agent
from gridweb.cluster.kinds.settings import GLOBAL
from gridweb.cluster.setup import create_cluster
from gridweb.dispatch.cycle import run_cycle
from gridweb.jobs import rows
from gridweb.language.spec import JobSpec
from gridweb.services import agents, configuration, jobs, submission
from gridweb.services.targets import Target
from gridweb_agent.wire import Account, End, JoinRequest, JoinToken, Poll, Reports, RunReport, Start


def user(name, uid, host="master"):
    return Caller(Account(name, uid, name, uid, [name]), host)


ROOT, ALICE, BOB = user("root", 0), user("alice", 2001), user("bob", 2002)
LOAD = {"arch": "lx-amd64", "num_proc": 4.0, "np_load_avg": 0.0, "load_avg": 0.0, "mem_total": 16.0 * 2**30}
LOAD["mem_free"] = LOAD["mem_total"]


class PlayedHost:
    """Speaks to the services as an agent would."""

    def __init__(self, name, slots=4, only_user=None, token_for=None):
        secret = JoinToken.parse(agents.create_join_token(ROOT, token_for).token).secret
        self.credential = agents.join(JoinRequest(secret, name, slots, only_user)).credential
        self.name, self.agent, self.after = name, Agent(name, only_user), 0
        self.report(load=LOAD)

    def poll(self):
        answer = agents.orders(self.agent, Poll(self.after, ""))
        self.after = max([self.after, *(order.serial for order in answer.orders)])
        return answer

    def report(self, *runs, **fields):
        agents.report(self.agent, Reports(list(runs), **fields))

    def obey(self):
        """Start, suspend or kill whatever is ordered. Returns the orders."""
        orders, now = self.poll().orders, time.time()
        start, killed = Start(now, "/out", "/err"), End(now, signal=9, failure="killed")
        self.report(
            *(
                RunReport(order.run, order.serial, end=killed)
                if order.wanted == "kill"
                else RunReport(order.run, order.serial, start)
                for order in orders
            )
        )
        return orders

    def end(self, job, task=None, **end):
        """End the job's live runs here, by default with exit status 0."""
        runs = [run for run in rows.live_runs([job]).get(job, []) if run.host == self.name and task in (None, run.task)]
        self.report(*(RunReport(run.key, end=End(time.time(), **(end or {"exit_status": 0}))) for run in runs))


class PlayedCluster:
    """root manages it; all.q has 4 slots on each of node1 and node2."""

    def __init__(self):
        create_cluster("root", "master")
        self.hosts = self.node1, self.node2 = PlayedHost("node1"), PlayedHost("node2")

    def submit(self, caller=ALICE, **fields):
        if "script" not in fields:
            fields.setdefault("command", "true")
        return submission.submit(caller, [JobSpec(**fields)])[0].id

    def settle(self):
        """Run a cycle, and have every host obey."""
        while not run_cycle():
            pass
        for host in self.hosts:
            host.obey()

    def end(self, job, task=None, **end):
        for host in self.hosts:
            host.end(job, task, **end)

    def job(self, job):
        return jobs.existing_job(job)

    def runs(self, job):
        return jobs.runs_of(job)


def configure(**settings):
    """Change the global configuration."""
    configuration.update(ROOT, GLOBAL, "global", settings)


def targets(*ids, tasks=None):
    return [Target(str(job), tasks) for job in ids]
