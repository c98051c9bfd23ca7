"""The `drmaa` package, in a Python that has neither Gridweb nor cffi, and on a host where it has no token."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from grid import LINGER, eventually, lingering, records

import drmaa

HERE, SECONDS = os.getcwd(), 400
session = drmaa.Session()
ANY, ALL = session.JOB_IDS_SESSION_ANY, session.JOB_IDS_SESSION_ALL


def template(script, **attributes):
    made = session.createJobTemplate()
    for name, value in (
        {"remoteCommand": "/bin/sh", "args": ["-c", script], "workingDirectory": HERE} | attributes
    ).items():
        setattr(made, name, value)
    return made


def run(script, **attributes):
    return session.runJob(template(script, **attributes))


def raised(kind, action, *arguments, **options):
    try:
        action(*arguments, **options)
    except kind as error:
        return str(error) or "raised"


def becomes(job, state):
    eventually(lambda: session.jobStatus(job) == state)


session.initialize()
assert (tuple(session.version), bool(session.drmsInfo)) == ((1, 0), True)
assert raised(drmaa.AlreadyActiveSessionException, session.initialize)

# One job, with its attributes and its usage.
Path("in").write_text("input\n")
os.environ["CARRIED"] = "carried"
job = run(
    'cat; echo "$A $CARRIED $NSLOTS $JOB_NAME" >&2; i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done; exit 3',
    jobName="first",
    jobEnvironment={"A": "a b,c"},
    inputPath=":$drmaa_wd_ph$/in",
    outputPath=":$drmaa_hd_ph$/drmaa_session/out",
    joinFiles=True,
    nativeSpecification="-V -pe smp 2 -P science",
)
info = session.wait(job, SECONDS)
assert (info.jobId, info.hasExited, info.exitStatus, info.hasSignal, info.wasAborted) == (job, True, 3, False, False)
assert Path("out").read_text() == "input\na b,c carried 2 first\n"
usage = {name: float(value) for name, value in info.resourceUsage.items()}
assert 0 < usage["cpu"] < 60
assert time.time() - 3600 < usage["submission_time"] <= usage["start_time"] + 1 <= usage["end_time"] + 1
assert records(job)[0]["project"] == "science"
assert raised(drmaa.InvalidJobException, session.wait, job, 0)

# Other ends.
info = session.wait(run("kill -TERM $$"), SECONDS)
assert (info.hasExited, info.hasSignal, info.terminatedSignal) == (False, True, "SIGTERM")
assert session.wait(run("true", workingDirectory="/nowhere"), SECONDS).wasAborted
assert "no suitable queues" in raised(drmaa.DeniedByDrmException, run, "true", nativeSpecification="-pe smp 99")
assert raised(drmaa.InvalidArgumentException, run, "true", deadlineTime="10:00")

# A bulk job, reaped by several threads at once.
tasks = session.runBulkJobs(
    template("echo $SGE_TASK_ID; exit $SGE_TASK_ID", outputPath=":part.$drmaa_incr_ph$"), 1, 8, 2
)
assert [task.partition(".")[2] for task in tasks] == ["1", "3", "5", "7"]
with ThreadPoolExecutor(4) as threads:
    ends = {info.jobId: info.exitStatus for info in threads.map(lambda _: session.wait(ANY, SECONDS), tasks)}
assert (ends, Path("part.5").read_text()) == (dict(zip(tasks, (1, 3, 5, 7), strict=True)), "5\n")
assert raised(drmaa.InvalidJobException, session.wait, ANY, 0)

# Control.
job = run(LINGER, jobSubmissionState=drmaa.JobSubmissionState.HOLD_STATE)
follower = run("true", nativeSpecification=f"-hold_jid {job}")
assert (session.jobStatus(job), session.jobStatus(follower)) == ("user_on_hold", "system_on_hold")
assert raised(drmaa.ExitTimeoutException, session.wait, job, 1)
assert raised(drmaa.ExitTimeoutException, session.synchronize, [ALL], 0)
assert raised(drmaa.SuspendInconsistentStateException, session.control, job, "suspend")
session.control(job, "release")
assert lingering() == job
for action, state in ("suspend", "user_suspended"), ("resume", "running"):
    session.control(job, action)
    becomes(job, state)
session.control(job, "terminate")
session.synchronize([ALL], SECONDS, False)
assert (session.jobStatus(job), session.jobStatus(follower)) == ("failed", "done")

# What follows goes beyond Grid Engine's library.
assert session.wait(job, 0).terminatedSignal == "SIGKILL"
session.synchronize([follower], 0, True)
tasks = session.runBulkJobs(template("true", jobSubmissionState=drmaa.JobSubmissionState.HOLD_STATE), 1, 9, 1)
session.control(tasks[1], "terminate")
info = session.wait(ANY, SECONDS)
assert (info.jobId, info.wasAborted) == (tasks[1], True)
session.control(ALL, "terminate")
session.synchronize(tasks, SECONDS, True)
assert session.wait(run("sleep 1000", hardWallclockTimeLimit=b"0:1"), SECONDS).terminatedSignal == "SIGKILL"

job = run("exit 4", jobSubmissionState=drmaa.JobSubmissionState.HOLD_STATE)
signal.signal(signal.SIGINT, signal.default_int_handler)


def interrupted_wait():
    threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
    session.wait(job, SECONDS)


assert raised(KeyboardInterrupt, interrupted_wait)
session.exit()
assert raised(drmaa.NoActiveSessionException, session.jobStatus, job)
with drmaa.Session():
    session.control(job, "release")
    assert session.wait(job, SECONDS).exitStatus == 4
