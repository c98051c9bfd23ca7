import signal
import subprocess

import pytest

from support.processes import BIN, eventually, pause

GATE = "#!/bin/sh\necho started >>log\nuntil [ -e go ]; do sleep 0.05; done\ntouch ended\nexit 7\n"


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_job_and_its_waiting_qsub_outlive_the_server(cluster, how):
    (cluster.work / "gate").write_text(GATE)
    command = [BIN / "qsub", "-cwd", "-sync", "y", "gate"]
    waiting = subprocess.Popen(command, cwd=cluster.work, env=cluster.env, stdout=subprocess.PIPE, text=True)
    eventually((cluster.work / "log").exists)
    cluster.stop(how)
    (cluster.work / "go").touch()
    eventually((cluster.work / "ended").exists)
    cluster.start()
    assert waiting.communicate(timeout=60)[0].endswith("Job 1 exited with exit code 7.\n")
    assert (waiting.returncode, (cluster.work / "log").read_text()) == (7, "started\n")
    assert cluster.run("qsub", "-terse", "-h", "gate").stdout == "2\n"


def test_with_no_server_qstat_fails_and_lists_nothing(unstarted):
    done = unstarted.run("qstat", check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "cannot reach the Gridweb server" in done.stderr


def test_beat_marks_a_silent_host_and_its_delivery_starts_once_when_it_returns(unstarted):
    unstarted.start("--no-agent")
    with unstarted.api() as api:
        api.patch("config/global", json={"load_report_time": "0:0:1"}).raise_for_status()
        unstarted.start_agent("node1")
        pause(unstarted.agents["node1"])
        unstarted.run("qsub", "-cwd", stdin="echo ran >>log")
        eventually(lambda: api.get("jobs/1").json()["runs"])  # an unheard host would get none
        api.patch("config/global", json={"max_unheard": "0:0:3"}).raise_for_status()
        eventually(lambda: unstarted.unheard() == ["all.q@node1"])
        assert api.get("jobs/1").json()["runs"][0]["state"] == "transferring"
        unstarted.agents["node1"].send_signal(signal.SIGCONT)
        assert api.get("jobs/1/wait").json()["state"] == "succeeded"
    assert (unstarted.work / "log").read_text() == "ran\n"
