import fcntl
import os
import random
import select
import signal
import struct
import subprocess
import termios
from pathlib import Path

from support.processes import BIN, eventually

# Copies its input, and stops at every hundredth line until it is let go.
TASK = """while read -r n; do
  echo $n
  [ $((n % 100)) != 0 ] || { touch at$n; until [ -e go$n ]; do sleep 0.05; done; }
done
test -d $TMPDIR && exit 4
"""


def qrsh(cluster, *arguments, **options):
    return subprocess.Popen([BIN / "qrsh", "-cwd", *arguments], cwd=cluster.work, env=cluster.env, **options)


class Screen:
    """A command on a terminal of the test's."""

    def __init__(self, cluster, name, *options):
        self.ours, self.theirs = os.openpty()
        self.resize(31, 91)
        self.modes, self.seen = termios.tcgetattr(self.theirs), b""
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.theirs)
        self.process = subprocess.Popen(
            ["setsid", "-c", BIN / name, "-S", "/bin/sh", *options], env=cluster.env, **streams
        )

    def resize(self, rows, columns):
        fcntl.ioctl(self.ours, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.ours, keys)

    def shows(self, text):
        while select.select([self.ours], [], [], 0.05)[0]:
            self.seen += os.read(self.ours, 4096)
        return text in self.seen


def test_a_command_has_the_callers_streams_and_status(cluster):
    data = random.Random(1).randbytes(3 * 2**20)
    process = qrsh(cluster, "cat; echo said >/dev/stderr; exit 99", stdin=-1, stdout=-1, stderr=-1)
    assert (process.communicate(data, 60) == (data, b"said\n"), process.returncode) == (True, 99)
    assert cluster.run("qrsh", "head", "-c", "2", stdin="x" * 2**20).stdout == "xx"
    assert qrsh(cluster, "cat", preexec_fn=lambda: os.close(0)).wait(30) == 0
    assert cluster.run("qrsh", "-noshell", "-nostdin", "echo", "$HOME;").stdout == "$HOME;\n"
    assert cluster.run("qrsh", "kill -TERM $$", check=False).returncode == 143
    failed = cluster.run("qrsh", "-wd", "/no/such", "true", check=False)
    assert (failed.returncode, "can't chdir to /no/such" in failed.stderr) == (1, True)
    cluster.skip_terminals_profiles()
    assert cluster.run("qrsh", "-S", "/bin/bash", stdin="tty\n(exit 4)\n", check=False).returncode == 4
    assert cluster.run("qstat").stdout == ""
    with Path("/dev/full").open("w") as full:
        said = qrsh(cluster, "echo lost", stdin=subprocess.DEVNULL, stdout=full, stderr=-1).communicate(timeout=60)[1]
    assert said == b"error: cannot write the job's output: No space left on device\n"


def test_the_job_ends_with_its_qrsh_and_its_qrsh_with_the_job(cluster):
    for number, how in enumerate([signal.SIGINT, signal.SIGKILL, None], 1):
        process = qrsh(cluster, "-now", "n", "echo up; sleep 300", stdin=subprocess.DEVNULL, stdout=-1)
        assert process.stdout.readline() == b"up\n"
        process.send_signal(how) if how else cluster.run("qdel", number)
        assert process.wait(30) == {signal.SIGINT: 130, signal.SIGKILL: -9, None: 137}[how]
        eventually(lambda: not cluster.run("qstat").stdout)


def test_a_terminal_follows_size_and_signals_and_is_put_back(cluster):
    cluster.skip_terminals_profiles()
    screen = Screen(cluster, "qlogin")
    screen.type(b"stty size\n")
    eventually(lambda: screen.shows(b"31 91"))
    screen.resize(40, 120)
    eventually(lambda: screen.type(b"stty size\n") or screen.shows(b"40 120"))
    screen.type(b"sh -c 'echo $((6*7))up; exec sleep 300'\n")
    eventually(lambda: screen.shows(b"42up"))
    screen.type(b"\x03")
    eventually(lambda: screen.type(b"echo $((7*7))on\n") or screen.shows(b"49on"))
    screen.type(b"exit 5\n")
    assert screen.process.wait(30) == 5
    assert termios.tcgetattr(screen.theirs) == screen.modes
    refused = Screen(cluster, "qrsh", "-pe", "smp", "9999")
    assert refused.process.wait(30) == 1
    eventually(lambda: refused.shows(b"9999"))  # a person is told why


def test_a_terminal_that_is_taken_over_says_so_and_leaves_its_job(cluster):
    cluster.skip_terminals_profiles()
    screen = Screen(cluster, "qlogin")
    screen.type(b"echo $((6*7))up; while sleep 0.1; do echo on; done\n")
    eventually(lambda: screen.shows(b"42up"))
    with cluster.api() as api:
        api.post("commands/gridweb/stream", json={"stream": [1, 0, 0, 0], "input": {"turn": 2**20}})
    eventually(lambda: screen.shows(b"opened in a browser"))
    assert screen.process.wait(30) == 1
    assert "QLOGIN" in cluster.run("qstat").stdout


def test_a_task_loses_no_byte_when_its_agent_and_the_server_crash(unstarted):
    cluster = unstarted
    cluster.start("--no-agent")
    for name in "node1", "node2":
        cluster.start_agent(name)
    cluster.run("qconf", "-mattr", "pe", "allocation_rule", "1", "mpi")
    (cluster.work / "task").write_text(TASK)
    # No agent vouches for root, so the script calls the server's own socket.
    script = f"""export GRIDWEB_SOCKET={cluster.env["GRIDWEB_SOCKET"]}
        seq 250 | $SGE_BINARY_PATH/qrsh -inherit node2 sh task >lines; echo $? >status"""
    cluster.run("qsub", "-cwd", "-S", "/bin/sh", "-pe", "mpi", 2, "-masterq", "*@node1", stdin=script)
    eventually((cluster.work / "at100").exists)
    cluster.agents["node2"].kill()
    cluster.agents["node2"].wait()
    (cluster.work / "go100").touch()
    eventually((cluster.work / "at200").exists)
    cluster.start_agent("node2")
    cluster.stop(signal.SIGKILL)
    (cluster.work / "go200").touch()
    cluster.start("--no-agent")
    with cluster.api() as api:
        assert api.get("jobs/1/wait").json()["state"] == "succeeded"
        (told,) = api.get("jobs/1/parallel-tasks").json()["results"]
    assert (told["name"], told["end"]["exit_status"], (cluster.work / "status").read_text()) == ("1.node2", 4, "4\n")
    assert (cluster.work / "lines").read_text().split() == [str(n) for n in range(1, 251)]
