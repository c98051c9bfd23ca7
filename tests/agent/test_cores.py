import os
import signal

import pytest

from gridweb_agent.cores import Core, find_cores, pin
from gridweb_agent.wire import Binding, Launch

# Two sockets of four cores, whose second threads are numbered from 8.
CORES = [Core((number // 4, number % 4), (number, number + 8)) for number in range(8)]
SHOW = "grep Cpus_allowed_list /proc/self/status | cut -f2; echo ${SGE_BINDING-none}"
ONE_CORE = Binding("set", "linear", 1)
HERE = find_cores()


def pinned(binding, used=(), **fields):
    return pin(CORES, set(used), Launch("ann", "job", "all.q", binding=binding, **fields))


@pytest.mark.parametrize(
    ("binding", "used", "places"),
    [
        (Binding("set", "linear", 2), [], "0,0:0,1"),
        (Binding("set", "linear", 2), [0], "1,0:1,1"),
        (Binding("set", "linear", 4), [0, 1, 4], "0,2:1,1:1,2:1,3"),
        (Binding("set", "linear"), [], "0,0:0,1:0,2"),
        (Binding("set", "linear", 2, cores=[(0, 3)]), [], "0,3:1,0"),
        (Binding("set", "linear", 2, cores=[(0, 3)]), [4], ""),
        (Binding("set", "linear", 9), [], ""),
        (Binding("set", "striding", 2, 4), [8], "0,1:1,1"),
        (Binding("set", "striding", 2, 4, [(1, 0)]), [], ""),
        (Binding("set", "explicit", cores=[(1, 3), (0, 0)]), [], "0,0:1,3"),
        (Binding("set", "explicit", cores=[(1, 3), (0, 0)]), [7], ""),
        (Binding("set", "explicit", cores=[(0, 0), (2, 0)]), [], ""),
    ],
)
def test_a_binding_gets_all_that_it_asks_for_or_nothing(binding, used, places):
    pinning = pinned(binding, used, slots=3)
    assert (pinning.places, pinning.outcome.startswith("unbound: ")) == (places, not places)


def test_a_binding_takes_whole_cores_within_the_processors_of_its_queue():
    pinning = pinned(ONE_CORE, processors=[(2, 3), (10, 11)])
    assert (pinning.processors, pinning.outcome) == ([2, 10], "SCTTCTTcttCTTSCTTCTTCTTCTT")


def test_no_core_goes_to_two_jobs_even_after_a_restart_of_the_agent(host):
    host.start()
    first = host.submit(f"{SHOW}; sleep 100", binding=ONE_CORE)
    assert host.printed(first, "\n" + str(HERE[0].processors[0])).split("\n")[1].split() == [
        *map(str, HERE[0].processors)
    ]
    host.stop(signal.SIGKILL)
    assert host.start().load["m_topology_inuse"].startswith(("Sc", "sc"))
    same = Binding("set", "explicit", cores=[(0, 0)])
    second = host.submit(SHOW, binding=same)
    host.ended(second)
    assert host.started(second).binding.startswith("unbound: ")
    assert host.output(second) == host.run(SHOW)
    host.order(first, "kill")
    host.ended(first)
    assert host.run(SHOW, binding=same) == host.output(first)


@pytest.mark.skipif(len(HERE) < 2, reason="one core is all or nothing")
def test_only_set_pins_and_pe_fills_in_the_host_file(node):
    everywhere = node.run(SHOW).split()[0]
    assert node.run(SHOW, binding=ONE_CORE).split()[0] != everywhere
    assert node.run(SHOW, binding=Binding("env", "linear", 1)).split()[:2] == [everywhere, str(HERE[0].processors[0])]
    hostfile = "node 1 all.q@node UNDEFINED\n"
    output = node.run(f"{SHOW}; cat $PE_HOSTFILE", binding=Binding("pe", "linear", 1), hostfile=hostfile)
    assert output == f"{everywhere}\nnone\nnode 1 all.q@node 0,0\n"


def test_a_job_runs_on_the_processors_of_its_queue(node):
    last = max(os.sched_getaffinity(0))
    output = node.run(SHOW, processors=[(last, last + 5)], user_env={"SGE_BINDING": "7"})
    assert output.split() == [str(last), "none"]
    end = node.ended(node.submit(SHOW, processors=[(last + 1, last + 1)]))
    assert (end.failure, end.reason) == ("host", "this host has none of the queue's processors")
