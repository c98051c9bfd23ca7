import os
import signal
import sys
from pathlib import Path

from grid import LINGER, exit_status, lingering, start, was_killed

os.environ.update(TOIL_GRIDENGINE_PE="smp", TOIL_CHECK_ENV="True")
DIRECTORIES = [f"--{option}={os.getcwd()}" for option in ("workDir", "batchLogsDir")]
OPTIONS = "--batchSystem=grid_engine", "--retryCount=0", "--publishWorkflowMetrics=no", "--setEnv=GREETING=hello"


def toil(store, *options):
    return start(
        sys.executable, Path(__file__).with_name("toil_flow.py"), f"./{store}", *OPTIONS, *DIRECTORIES, *options
    )


good, bad, slow = toil("good"), toil("bad", "--step", "echo $JOB_ID >broken; exit 3"), toil("slow", "--step", LINGER)

assert bad.wait() == 1
assert exit_status(Path("broken").read_text().strip()) == 1

job = lingering()
slow.send_signal(signal.SIGINT)
assert slow.wait() != 0
assert was_killed(job)

assert good.wait() == 0
assert Path("good.result").read_text() == "(13, '2', 'hello')"
