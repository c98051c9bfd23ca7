"""What the workflows share. It knows the cluster only through the q-commands."""

import re
import signal
import subprocess
import time
from pathlib import Path

# A step that tells which job it is, and then waits to be cancelled.
LINGER = "echo $JOB_ID >lingering.new; mv lingering.new lingering; sleep 1000"


def eventually(check, seconds=400):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "never became true"
        time.sleep(0.5)
    return result


def call(*command, stdin="", status=0):
    done = subprocess.run(list(map(str, command)), input=stdin, capture_output=True, text=True)
    assert status in (None, done.returncode), f"{command}: {done.returncode}\n{done.stdout}{done.stderr}"
    return done


def start(*command):
    """Able to take a Ctrl-C, whatever this process has inherited."""
    return subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))


def lingering(directory="."):
    path = Path(directory, "lingering")
    eventually(path.exists)
    return path.read_text().strip()


def records(job):
    """Its accounting records, once it has left qstat."""
    eventually(lambda: call("qstat", "-j", job, status=None).returncode)
    text = eventually(lambda: call("qacct", "-j", job, status=None).stdout)
    return [dict(re.findall(r"^(\S+) +(.*?) *$", block, re.MULTILINE)) for block in re.split("={10,}", text)[1:]]


def exit_status(job):
    return int(records(job)[0]["exit_status"].split()[0])


def was_killed(job):
    return exit_status(job) == 128 + signal.SIGKILL
