import os
import subprocess
import sys

import pytest

from support.processes import BIN, eventually

GPUS = "echo 0, GPU-aaaa; echo 1, GPU-bbbb"
WORK = """
import time
held = b"x" * (100 << 20)
with open("/dev/null", "wb", 0) as sink:
    sink.write(held)
while time.process_time() < 0.8:
    pass
"""


def program(cluster, name, text):
    path = cluster.directory / name
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


def output_of(cluster, script, *options, **env):
    said = cluster.run("qsub", "-terse", "-cwd", "-sync", "y", *options, stdin=script, **env).stdout
    return (cluster.work / f"STDIN.o{said.split()[0]}").read_text()


def test_a_job_sees_the_gpus_that_it_was_granted_and_no_others(unstarted):
    program(unstarted, "nvidia-smi", GPUS)
    unstarted.env["PATH"] = f"{unstarted.directory}:{os.environ['PATH']}"
    unstarted.env.pop("CUDA_VISIBLE_DEVICES", None)
    unstarted.start()
    eventually(lambda: "RSMAP" in unstarted.run("qconf", "-sc").stdout)
    show = 'echo "${CUDA_VISIBLE_DEVICES-unset}/${SGE_HGR_gpu-unset}"'
    grasping = {"CUDA_VISIBLE_DEVICES": "5", "SGE_HGR_gpu": "5"}
    assert output_of(unstarted, show, "-V", **grasping) == "/unset\n"
    assert output_of(unstarted, show, "-V", "-l", "gpu=2", **grasping) == "0,1/0 1\n"


def test_a_failing_health_check_closes_the_host_until_it_passes(cluster):
    check = program(cluster, "check", f". {cluster.work}/state")

    def become(state):
        """In one step, since a check that found the file empty would pass."""
        (draft := cluster.work / "draft").write_text(state)
        draft.replace(cluster.work / "state")

    def explained(state, words):
        become(state)
        eventually(lambda: words in cluster.run("qstat", "-f", "-explain", "E").stdout)

    with cluster.api() as api:
        settings = {"health_check": check, "health_check_interval": "0:0:1", "health_check_timeout": "0:0:1"}
        become("exit 1")
        api.patch("config/global", json=settings).raise_for_status()
        explained("echo /scratch is full; exit 1", "/scratch is full")
        job = api.post("jobs", json={"command": "true", "workdir": str(cluster.work)}).json()["id"]
        explained("sleep 100", "did not end within 1 s")
        assert api.get(f"jobs/{job}").json()["runs"] == []
        become("")
        assert api.get(f"jobs/{job}/wait").json()["state"] == "succeeded"


def test_accounting_has_real_figures_and_h_rss_holds(cluster):
    with cluster.api() as api:

        def ended(seconds, **fields):
            code = f"{WORK}time.sleep({seconds})"  # long enough to be sampled
            spec = {"command": sys.executable, "args": ["-Sc", code], "use_shell": False, "workdir": str(cluster.work)}
            return api.get(f"jobs/{api.post('jobs', json=spec | fields).json()['id']}/wait").json()

        usage = ended(3)["usage"]
        assert usage["cpu"] >= 0.75
        assert min(usage["maxvmem"], usage["ru_maxrss"] * 1024, usage["io"] * 2**30) >= 100 << 20
        assert usage["mem"] > 0
        assert ended(600, resources={"h_rss": "50M"})["end"]["reason"].startswith("killed: over h_rss 50M, used ")


def test_token_commands_get_the_account_and_the_lifetime(cluster):
    hooks = {
        "set_token_cmd": program(cluster, "set", 'echo "TICKET=$*"'),
        "clear_token_cmd": program(cluster, "clear", f'echo "$*" >{cluster.work}/cleared') + " $job_id",
    }
    with cluster.api() as api:
        api.patch("config/global", json=hooks | {"token_extend_time": "1:0:0"}).raise_for_status()
    ticket, user = output_of(cluster, "echo $TICKET; echo $USER").splitlines()
    assert (ticket, (cluster.work / "cleared").read_text()) == (f"{user} 3600", f"1 {user}\n")


def test_a_job_that_finds_no_free_core_runs_unbound_and_says_so(cluster):
    cluster.run("qconf", "-rattr", "queue", "slots", "2", cluster.run("qselect").stdout.strip())
    for _ in range(2):
        cluster.run("qsub", "-cwd", "-binding", "explicit:0,0", stdin="sleep 100")
    with cluster.api() as api:

        def bindings():
            found = [run["binding"] for job in (1, 2) for run in api.get(f"jobs/{job}").json()["runs"]]
            return len(found) == 2 and all(found) and found

        bound, unbound = eventually(bindings)
    assert bound.startswith(("Sc", "sc"))
    assert unbound.startswith("unbound: ")
    shown = cluster.run("qstat", "-j", "1,2").stdout
    assert all(text in shown for text in ("set explicit:0,0", f"1:            {bound}\n", f"it runs {unbound}"))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can start a job as another user")
def test_a_mapped_user_runs_submits_and_reads_as_its_account(unstarted):
    unstarted.directory.chmod(0o755)
    unstarted.work.chmod(0o777)
    unstarted.start("--no-agent")
    unstarted.start_agent("node1")
    relay = {"GRIDWEB_SOCKET": str(unstarted.directory / "node1.sock")}

    def qsub(user, **env):
        command = [BIN / "qsub", "-cwd", "-sync", "y"]
        script = "id -un; chmod 600 $SGE_STDOUT_PATH"
        options = {"cwd": unstarted.work, "env": unstarted.env | env, "user": user, "text": True, "timeout": 60}
        return subprocess.run(command, input=script, capture_output=True, check=False, **options)

    with unstarted.api() as api:
        api.post("config/host-configurations", json={"name": "node1", "user_map": "daemon=nobody"}).raise_for_status()
        assert [qsub("daemon").returncode, qsub("nobody", **relay).returncode] == [0, 0]
        for job in 1, 2:
            assert api.get(f"jobs/{job}").json()["owner"] == "daemon"
            assert api.get(f"jobs/{job}/output").text == "nobody\n"
    assert 'has the account "nobody"' in qsub("daemon", **relay).stderr
