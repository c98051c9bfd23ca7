"""A Toil workflow. With --step it is that one shell command."""

import os
import subprocess
from pathlib import Path

from toil.common import Toil
from toil.job import Job

SMALL = {"memory": "2G", "disk": "1M", "cores": 1}


def square(number):
    return number * number


def total(squares):
    return sum(squares), os.environ["NSLOTS"], os.environ["GREETING"]


def fan_out(job):
    squares = [job.addChildFn(square, number, **SMALL).rv() for number in (2, 3)]
    return job.addFollowOnFn(total, squares, **SMALL | {"cores": 2}).rv()


def shell(command, directory):
    subprocess.run(command, shell=True, cwd=directory, check=True)


if __name__ == "__main__":
    parser = Job.Runner.getDefaultArgumentParser()
    parser.add_argument("--step")
    options = parser.parse_args()
    root = Job.wrapFn(shell, options.step, os.getcwd(), **SMALL) if options.step else Job.wrapJobFn(fan_out, **SMALL)
    with Toil(options) as toil:
        Path(f"{Path(options.jobStore).name}.result").write_text(repr(toil.start(root)))
