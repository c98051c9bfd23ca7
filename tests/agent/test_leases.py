import os
import signal

import pytest

from gridweb_agent.shepherd.lease import Lease, boot_clock
from gridweb_agent.wire import HostSettings, Receipt

LEASE = 3
STUBBORN = "trap '' USR2 TERM; echo $PPID $(setsid sleep 100 >/dev/null & echo $!); sleep 100"


@pytest.fixture
def agent(host):
    host.server.settings = HostSettings("2", 0.1)
    host.start()
    return host


@pytest.mark.parametrize("trouble", ["link", "dead agent", "stopped agent"])
def test_a_host_that_is_cut_off_kills_what_has_a_lease_and_nothing_else(agent, trouble):
    leased, other = agent.submit(STUBBORN, lease=LEASE, notify=True), agent.submit(STUBBORN)
    doomed, spared = (agent.printed(run, "\n").split()[1] for run in (leased, other))
    agent.server.change(available=False)
    if trouble != "link":
        agent.agent.send_signal(signal.SIGKILL if trouble == "dead agent" else signal.SIGSTOP)
    agent.eventually(lambda: agent.state(doomed) is None)
    agent.server.change(available=True)
    agent.start() if trouble == "dead agent" else agent.agent.send_signal(signal.SIGCONT)
    assert agent.ended(leased).failure == "cut_off"
    assert agent.state(spared)
    agent.order(other, "kill")
    assert agent.ended(other).failure == "killed"


def test_the_agent_steps_in_for_a_shepherd_that_is_stopped(agent):
    run = agent.submit(STUBBORN, lease=LEASE)
    shepherd, doomed = agent.printed(run, "\n").split()
    agent.stop()  # with it goes the zygote, which would wake the shepherd
    before = len(agent.server.reports)
    agent.start()
    agent.eventually(lambda: len(agent.server.reports) > before + 2)
    agent.server.change(available=False)
    if agent.state(shepherd):
        os.kill(int(shepherd), signal.SIGSTOP)
    agent.eventually(lambda: agent.state(doomed) is None)
    agent.server.change(available=True)
    assert agent.ended(run).failure == "cut_off"


def test_an_agent_that_has_yet_to_reach_the_server_kills_what_a_dead_shepherd_left(agent):
    run = agent.submit(STUBBORN, lease=100)
    shepherd, doomed = agent.printed(run, "\n").split()
    agent.stop(signal.SIGKILL)
    os.kill(int(shepherd), signal.SIGKILL)
    agent.server.change(available=False)
    agent.spawn()
    agent.eventually(lambda: agent.state(doomed) is None)


def test_a_lease_is_renewed_by_each_load_report_until_it_is_withdrawn(agent):
    def outlasts_a_lease(pid):
        until = boot_clock() + LEASE + 0.5
        agent.eventually(lambda: boot_clock() > until)
        return agent.state(pid)

    run = agent.submit(STUBBORN, lease=LEASE)
    pid = agent.printed(run, "\n").split()[1]
    assert outlasts_a_lease(pid)
    agent.server.change(receipt=Receipt(leases_withdrawn=True))
    agent.eventually(lambda: not [report for report in agent.server.reports if report.load][-1].leased)
    agent.server.change(available=False)
    assert outlasts_a_lease(pid)
    agent.server.change(available=True)
    agent.order(run, "kill")
    assert agent.ended(run).failure == "killed"


def test_a_renewal_that_was_made_after_the_end_revives_nothing():
    lease = Lease(until=boot_clock() - 10)
    lease.renew(boot_clock(), None)
    assert lease.left() < 0
    lease.renew(boot_clock() - 20, boot_clock() + 100)
    assert lease.left() > 0
