"""The commands that Nextflow's sge executor runs, and what it reads from them."""

import os
import re
import subprocess
from pathlib import Path

from grid import LINGER, call, eventually, exit_status, lingering, records

STATES = dict.fromkeys(("t", "r", "R", "hr"), "running") | dict.fromkeys(("qw", "h", "w", "P", "N"), "pending")
STATES |= dict.fromkeys(("S", "s", "T", "Tr", "hqw"), "hold") | dict.fromkeys(("Eqw", "E"), "error")
WORK = Path("work dir").absolute()
WORK.mkdir()


def script(name, command, *directives):
    usual = f"-N {name}", f'-o "{WORK}/{name}.log"', "-j y", "-terse", "-notify", "-q all.q", "-l h_rt=00:20:00"
    lines = "".join(f"#$ {line}\n" for line in (*usual, "-l h_rss=200M,mem_free=200M", *directives))
    return f"#!/bin/bash\n{lines}cd {os.getcwd()}\n{command}\n"


def submit(*parts):
    Path(".command.run").write_text(script(*parts))
    return re.fullmatch(r"(\d+)(\..*)?", call("qsub", "-terse", ".command.run").stdout.splitlines()[-1])[1]


def statuses(*queue):
    text = subprocess.check_output(["qstat", *queue], stderr=subprocess.STDOUT, text=True)
    return {row[0]: STATES.get(row[4]) for row in map(str.split, text.splitlines()[2:]) if len(row) > 5}


name = "nf-ALIGN_(sample_1)"
good = submit(name, "echo $NSLOTS; echo err >&2", "-pe smp 2", f'-wd "{WORK}"')
assert (exit_status(good), (WORK / f"{name}.log").read_text()) == (0, "2\nerr\n")
assert good not in statuses()
assert exit_status(submit("nf-" + "x" * 253, "exit 3", "-o /dev/null")) == 3

slow = submit("nf-slow", f"trap 'touch warned; exit 140' USR2; ({LINGER}) & wait")
held, waiting = submit("nf-held", "true", "-h"), submit("nf-waiting", "true", "-l hostname=node1", "-pe smp 99")
stuck = submit("nf-stuck", "true", "-wd /nowhere")
array = submit("nf-array", "touch task.$SGE_TASK_ID; sleep 1000", "-t 1-2", "-o /dev/null")
assert lingering() == slow
wanted = {slow: "running", held: "hold", waiting: "pending", stuck: "error", array: "running"}
eventually(lambda: wanted.items() <= statuses().items() and len(list(Path().glob("task.*"))) == 2)
assert wanted.items() <= statuses("-q", "all.q").items()
call("qdel", slow, held, waiting, stuck, f"{array}.1", f"{array}.2")
eventually(lambda: not wanted.keys() & statuses().keys())
assert (exit_status(slow), Path("warned").exists(), len(records(array))) == (140, True, 2)

# With Fusion, and with no parallel environment set. Son of Grid Engine refuses both.
piped = call("qsub", "-", stdin=script("nf-fusion", "echo piped")).stdout.splitlines()[-1]
assert (exit_status(piped), (WORK / "nf-fusion.log").read_text()) == (0, "piped\n")
assert exit_status(submit("nf-slots", "exit $NSLOTS", "-l slots=2")) == 2
