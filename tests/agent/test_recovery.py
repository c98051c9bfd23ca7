import os
import signal
from collections import Counter

import pytest

from gridweb_agent.wire import RunKey

GATED = "echo $PPID $$; until [ -e go ]; do sleep 0.01; done; exit $1"


def test_a_repeated_order_is_answered_and_starts_nothing(host):
    host.start()
    run = host.submit(GATED, args=["0"])
    host.started(run)
    serial = host.order(run, launch=host.launch(GATED))
    host.report(run, lambda report: report.serial == serial)
    (host.work / "go").touch()
    host.ended(run)
    assert host.output(run).count("\n") == 1


@pytest.mark.parametrize(("wanted", "failure"), [("kill", "killed"), ("run", "lost"), ("suspend", "lost")])
def test_an_order_for_an_unknown_run_is_answered_with_an_end(node, wanted, failure):
    run = RunKey(1_000_000, len(wanted), 1)
    node.order(run, wanted)
    assert node.ended(run).failure == failure
    assert node.server.runs[run].start is None


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_jobs_outlive_the_agent_and_the_next_one_takes_them_over(host, number):
    host.start()
    ends_meanwhile, goes_on = host.submit(GATED, args=["7"]), host.submit("echo $$; sleep 100")
    shepherd = host.printed(ends_meanwhile, "\n").split()[0]
    sleeper = host.printed(goes_on, "\n")
    assert host.stop(number) == (0 if number == signal.SIGINT else -number)
    (host.work / "go").touch()
    host.eventually(lambda: host.state(shepherd) is None)
    first = host.start()
    assert set(first.holding) == {ends_meanwhile, goes_on}
    assert host.ended(ends_meanwhile).exit_status == 7
    assert host.state(sleeper)
    host.order(goes_on, "kill")
    assert host.ended(goes_on).signal == signal.SIGKILL


def test_limits_hold_with_no_agent(host):
    host.start()
    run = host.submit("echo $$; sleep 100", limits={"h_rt": 2})
    pid = host.printed(run, "\n")
    host.stop(signal.SIGKILL)
    host.eventually(lambda: host.state(pid) is None)
    host.start()
    assert host.ended(run).failure == "limit"


def test_a_result_is_kept_until_the_server_has_taken_it(host):
    host.start()
    run = host.submit(GATED, args=["5"])
    pid = host.printed(run, "\n").split()[1]
    host.server.change(available=False)
    (host.work / "go").touch()
    host.eventually(lambda: host.state(pid) is None)
    host.stop(signal.SIGKILL)
    host.server.change(available=True)
    host.start()
    assert host.ended(run).exit_status == 5


def test_the_first_report_after_a_break_carries_the_load(host):
    host.start()
    run = host.submit(GATED, args=["5"])
    host.started(run)
    host.server.change(available=False, reports=[])
    (host.work / "go").touch()
    host.eventually(lambda: b'"exit_status":5' in (host.data / "journal").read_bytes())
    host.eventually(lambda: host.server.refused)
    host.server.change(available=True)
    assert host.ended(run).exit_status == 5
    assert host.server.reports[0].load
    assert host.server.reports[0].holding is None


@pytest.mark.parametrize("with_agent", [False, True])
def test_a_job_whose_shepherd_died_is_lost_and_cleared_away(host, with_agent):
    host.start()
    run = host.submit("touch $TMPDIR/file; echo $PPID $(setsid sleep 100 >/dev/null & echo $!); sleep 100")
    shepherd, daemon = host.printed(run, "\n").split()
    if with_agent:
        host.stop(signal.SIGKILL)
    os.kill(int(shepherd), signal.SIGKILL)
    if with_agent:
        host.start()
    assert host.ended(run).failure == "lost"
    host.eventually(lambda: host.state(daemon) is None and not list(host.tmp.iterdir()))
    assert host.output(run).count("\n") == 1


def test_a_dead_zygote_is_replaced(host):
    host.start()
    zygote = host.run("cut -d' ' -f4 /proc/$PPID/stat")
    os.kill(int(zygote), signal.SIGKILL)
    host.eventually(lambda: host.state(zygote) is None)
    runs = [host.submit(GATED, args=["0"]) for _ in range(6)]
    for run in runs:
        host.started(run)
    (host.work / "go").touch()
    assert {host.ended(run).exit_status for run in runs} == {0}


def test_killing_the_agent_under_load_neither_loses_nor_doubles_a_job(host):
    runs = []
    for _ in range(4):
        host.start()
        for count in range(24):
            runs.append(host.submit("echo $JOB_ID >>ran; exit $((JOB_ID % 7))"))
            if count == 8:
                host.started(runs[-8])
        host.stop(signal.SIGKILL)
    host.start()
    assert [host.ended(run).exit_status for run in runs] == [run.job % 7 for run in runs]
    assert Counter((host.work / "ran").read_text().split()) == Counter(str(run.job) for run in runs)
