"""`gridweb inspect`."""

import argparse
import json
import re

from gridweb.server.asking import post


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", type=_job, metavar="JOB[.TASK]", help="of an array, by default the first running task")
    parser.add_argument("--json", action="store_true", help="print what the REST API answers")


def _job(text: str) -> tuple[int, int | None]:
    if not (match := re.fullmatch(r"([0-9]{1,18})(?:\.([1-9][0-9]{0,9}))?", text)):
        raise argparse.ArgumentTypeError(f'"{text[:80]}" is not a job\'s id, as in 12 or 12.3')
    return int(match[1]), int(match[2]) if match[2] else None


def inspect(options: argparse.Namespace) -> None:
    """Look inside a running job: its processes, their stacks, and what its MPI ranks wait for."""
    import msgspec

    from gridweb.diagnosis import text
    from gridweb.diagnosis.report import Inspection

    job, task = options.job
    found = post(f"inspect/{job}", task=task)
    print(json.dumps(found, indent=2) if options.json else "\n".join(text.lines(msgspec.convert(found, Inspection))))
