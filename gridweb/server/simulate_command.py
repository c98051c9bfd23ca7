"""`gridweb simulate`. It works in this process, at a low priority, and only reads the cluster's database."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from gridweb.language.errors import Invalid
from gridweb.server import offline

NICE = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    trace = "an accounting file or a Standard Workload Format trace, perhaps as .gz; default: this cluster's history"
    parser.add_argument("trace", nargs="?", type=Path, metavar="FILE", help=trace)
    parser.add_argument("--propose", type=Path, metavar="DIR", help="compare with what `gridweb apply DIR` would leave")
    parser.add_argument("--present", type=Path, metavar="DIR", help="a saved configuration, in place of the cluster's")
    parser.add_argument("--days", type=float, metavar="N", help="only the jobs of the last N days of the history")
    parser.add_argument("--pe", help="for a Standard Workload Format trace's wide jobs; default: any")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    offline.add_data_option(parser)


def simulate(options: argparse.Namespace) -> None:
    """Replay a history through the scheduler, under the present and a proposed configuration."""
    if options.days is not None and not options.days > 0:
        raise Invalid("--days needs a number above 0")
    if options.trace and options.present:
        with tempfile.TemporaryDirectory(prefix="gridweb-simulate-") as scratch:
            offline.set_up_django(Path(scratch))
            _simulate(options, has_cluster=False)
    else:
        offline.open_cluster(options.data)
        _simulate(options, has_cluster=True)


def _simulate(options: argparse.Namespace, has_cluster: bool) -> None:
    from gridweb.cluster import inventory
    from gridweb.cluster.resolve import resolve
    from gridweb.moving.line_files import LineFile
    from gridweb.replay import comparison, hosts, traces
    from gridweb_agent.wire import encode

    if options.pe and not options.trace:
        raise Invalid(traces.ONLY_FOR_TRACES)
    os.nice(NICE)
    notes: list[str] = []
    if options.present:
        present, notes = comparison.with_directory(inventory.blank(), options.present, foreign=True)
    else:
        present = inventory.load()[1]
    configurations = {"present": resolve(present, "")}
    if options.propose:
        proposed, more = comparison.with_directory(present, options.propose, foreign=False)
        configurations["proposed"], notes = resolve(proposed, ""), notes + more
    file = LineFile(options.trace) if options.trace else None
    newest = configurations.get("proposed", configurations["present"])
    jobs = traces.in_order(traces.of_file(file, newest, options.pe) if file else traces.of_history(), options.days)
    for note in notes + (file.notes() if file else []):
        print(f"note: {note}", file=sys.stderr)
    if not jobs:
        raise Invalid(f"{options.trace or 'the history'} has no job that ran")
    compared = comparison.compare(jobs, configurations, hosts.last_reports() if has_cluster else {})
    print(encode(compared).decode() if options.json else "\n".join(comparison.lines(compared)))
