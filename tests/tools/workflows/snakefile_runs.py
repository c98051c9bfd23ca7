"""Runs the Snakefile to success, to failure and to a Ctrl-C, side by side."""

import os
import signal
import time
from pathlib import Path

from grid import call, exit_status, lingering, records, start, was_killed

HERE = Path(__file__).parent


def snakemake(target, directory, pause, options):
    os.mkdir(directory)
    common = "--snakefile", HERE / "Snakefile", "--directory", directory, "--jobs", "4"
    return start("snakemake", target, *common, "--seconds-between-status-checks", str(pause), *options)


def cancels(directory, options):
    """Snakemake overlooks a job if the Ctrl-C comes just as it records or checks that job."""
    run = snakemake("slow", directory, 600, options)
    job = lingering(directory)
    run.send_signal(signal.SIGINT)
    deadline = time.monotonic() + 60
    while (is_alive := call("qstat", "-j", job, status=None).returncode == 0) and time.monotonic() < deadline:
        time.sleep(0.5)
    run.kill()  # it would sleep until its next check
    run.wait()
    return not is_alive and was_killed(job)


def check(*options):
    good, bad = (snakemake(target, target, 2, options) for target in ("total", "broken"))
    assert any(cancels(f"slow{attempt}", options) for attempt in range(3))

    assert bad.wait() == 1
    assert exit_status(Path("broken/broken").read_text().strip()) != 0

    assert good.wait() == 0
    total, slots, job = Path("total/total").read_text().split()
    assert (total, slots, records(job)[0]["granted_pe"]) == ("14", "2", "smp")
