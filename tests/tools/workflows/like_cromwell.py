"""The commands of Cromwell's example configuration for SGE."""

import os
import re
from pathlib import Path

from grid import LINGER, call, exit_status, lingering, records, was_killed


def submit(name, command):
    Path(name).write_text(command)
    here = os.getcwd()
    line = f"qsub -terse -V -b y -N cromwell_0a1b2c3d_{name} -wd {here} -o {here}/{name}.out -e {here}/{name}.err"
    line += f" -pe smp 2 -l mem_free=0.25g -q all.q -P science /usr/bin/env bash {here}/{name}"
    return re.search(r"(\d+)", call(*line.split()).stdout)[1]


def is_alive(job):
    return call("qstat", "-j", job, status=None).returncode == 0


os.environ["CARRIED"] = "a b,c"
good, bad, slow = submit("good", 'echo "$CARRIED"; echo err >&2'), submit("bad", "exit 3"), submit("slow", LINGER)
assert is_alive(slow)
assert (exit_status(good), Path("good.out").read_text(), Path("good.err").read_text()) == (0, "a b,c\n", "err\n")
assert [records(good)[0][key] for key in ("project", "slots")] == ["science", "2"]
assert (exit_status(bad), is_alive(bad)) == (3, False)
assert lingering() == slow
call("qdel", slow)
assert (was_killed(slow), is_alive(slow)) == (True, False)
