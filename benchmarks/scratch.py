"""What the benchmarks share that need no lab: a real server in a scratch directory, and a clock."""

import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
signal.signal(signal.SIGTERM, signal.default_int_handler)

from support.processes import LiveCluster  # noqa: E402


@contextmanager
def scratch_cluster() -> Iterator[LiveCluster]:
    """Not yet started. If it still runs at the end, its jobs are deleted and what it stored is checked."""
    with tempfile.TemporaryDirectory(prefix="gridweb-") as directory:
        cluster = LiveCluster(directory)
        try:
            yield cluster
        finally:
            if cluster.server and cluster.server.poll() is None:
                cluster.close()


def milliseconds(action: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    action(*arguments)
    return (time.perf_counter() - start) * 1000


def print_ratios(headings: tuple[str, str], figures: dict[str, list[float]]) -> None:
    """Each figure is a pair of times. The worst comes first."""
    print(f"{'median, ms':64}{headings[0]:>18}{headings[1]:>18}{'ratio':>8}")
    for label, (few, many) in sorted(figures.items(), key=lambda item: item[1][0] / item[1][1]):
        print(f"{label:64}{few:18.2f}{many:18.2f}{many / few:8.2f}", flush=True)
