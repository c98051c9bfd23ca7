import os
import signal
import subprocess
import sys

import pytest

from gridweb_agent.shepherd.tree import Tree
from gridweb_agent.wire import Hook

DAEMON = "(setsid env -i sleep 100 & echo $!)"
TRAPS = '#!/bin/bash\nfor s in USR1 USR2 TERM; do trap "echo got $s" $s; done\necho ready\nwhile :; do sleep 0.02; done'
HOG = f"{sys.executable} -Sc 'import time; held = b\"x\" * (40 << 20); time.sleep(100)'"


def test_what_a_job_leaves_running_is_dead_before_its_end_is_reported(node):
    assert node.state(node.run(DAEMON)) is None


def test_suspend_resume_and_kill_reach_daemons_too(node):
    run = node.submit(f"{DAEMON}; sleep 100")
    daemon = node.printed(run, "\n")
    serial = node.order(run, "suspend")
    node.eventually(lambda: node.state(daemon) == "T")
    node.report(run, lambda report: report.serial == serial)
    node.order(run, "run")
    node.eventually(lambda: node.state(daemon) == "S")
    node.order(run, "kill")
    end = node.ended(run)
    assert (end.failure, end.signal, node.state(daemon)) == ("killed", signal.SIGKILL, None)


def test_a_job_may_start_suspended(node):
    run = node.submit("sleep 100", wanted="suspend", suspend_method=Hook(["echo", "suspending", "$job_pid"]))
    assert node.state(node.printed(run, "\n").split()[1])
    node.order(run, "kill")
    node.ended(run)


def test_a_kill_cuts_the_prolog_short_and_the_epilog_still_runs(node):
    prolog = Hook(["sh", "-c", "touch in-prolog; sleep 100"])
    run = node.submit("echo job", stdout="cut.log", prolog=prolog, epilog=Hook(["echo", "epilog"]))
    node.eventually((node.work / "in-prolog").exists)
    node.order(run, "kill")
    assert node.ended(run).failure == "killed"
    assert (node.work / "cut.log").read_text() == "epilog\n"


@pytest.mark.parametrize(("fields", "warning"), [({"notify": True}, "USR2"), ({"terminate_method": "SIGTERM"}, "TERM")])
def test_a_job_that_ignores_its_warning_is_killed(node, fields, warning):
    run = node.submit(TRAPS, notify_seconds=2, **fields)
    node.printed(run, "ready")
    node.order(run, "kill")
    assert node.ended(run).signal == signal.SIGKILL
    assert f"got {warning}" in node.output(run)


def test_limits_become_ulimits_and_the_priority_a_nice_value(node):
    limits = {"h_vmem": 2**30, "s_vmem": 2**29, "s_cpu": 60, "h_fsize": 2**20}
    script = "#!/bin/bash\nulimit -Sv; ulimit -Hv; ulimit -St; ulimit -Sf; nice"
    assert node.run(script, limits=limits, nice=19).split() == ["524288", "1048576", "60", "1024", "19"]


@pytest.mark.parametrize(
    ("script", "limits", "reason"),
    [
        ("sleep 100", {"h_rt": 0.1}, "killed: over h_rt 0.1s, used "),
        (f"{HOG} & {HOG} & {HOG}", {"h_rss": 100 * 2**20}, "killed: over h_rss 100M, used 1"),
        (f"{HOG} & {HOG} & {HOG}", {"h_vmem": 100 * 2**20}, "killed: over h_vmem 100M, used "),
        ("while :; do /bin/true; done", {"h_cpu": 0.1}, "killed: over h_cpu 0.1s, used "),
    ],
)
def test_hard_limits_hold_over_the_whole_tree(node, script, limits, reason):
    end = node.ended(node.submit(script, limits=limits))
    assert (end.failure, end.signal) == ("limit", signal.SIGKILL)
    assert end.reason.startswith(reason)


def test_memory_that_processes_share_counts_once(node):
    code = 'import os, time; held = b"x" * (40 << 20); os.fork(); os.fork(); time.sleep(0.8)'
    node.run(command=sys.executable, args=["-Sc", code], use_shell=False, limits={"h_rss": 100 * 2**20})


def test_a_job_that_dies_of_a_soft_limit_says_so(node):
    end = node.ended(node.submit("exec sleep 100", limits={"s_rt": 0.05}))
    assert (end.failure, end.signal) == (None, signal.SIGUSR1)
    assert "over s_rt" in end.reason


def test_descendants_are_found_without_a_cgroup():
    tree = Tree(None)
    tree.processes()
    with subprocess.Popen(["sh", "-c", "sleep 100 & echo $!; wait"], stdout=subprocess.PIPE) as child:
        grandchild = int(child.stdout.readline())
        found, rest = ({process.pid for process in tree.processes(sparing)} for sparing in ((), [child.pid]))
        os.kill(grandchild, signal.SIGKILL)
    assert found - rest == {child.pid, grandchild}
    assert not found & {os.getpid(), os.getppid()}
