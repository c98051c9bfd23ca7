"""`gridweb import`, `gridweb export` and `gridweb apply`."""

import argparse
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from gridweb.language.errors import Invalid
from gridweb.server import offline
from gridweb.server.asking import post

VERBS = {"added": "add", "modified": "change", "removed": "remove"}
DIFFERS = 3  # an exit status
LAST_JOB = 10**10 - 1


def add_commands(command: Callable[[str, Any], argparse.ArgumentParser]) -> None:
    importing, exporting, applying = command("import", import_), command("export", export), command("apply", apply)
    source = importing.add_mutually_exclusive_group()
    source.add_argument("directory", nargs="?", type=Path, metavar="DIR", help="saved files; default: ask its qconf")
    source.add_argument("--qconf", metavar="PROGRAM", help="Grid Engine's; default: the first in PATH that is not ours")
    importing.add_argument(
        "--accounting", action="append", type=Path, metavar="FILE", help="may be repeated, and .gz; default: its own"
    )
    importing.add_argument("--only", choices=("configuration", "accounting"), help="leave the other alone")
    importing.add_argument("--next-job", type=int, default=1, metavar="ID", help="start new ids no lower than this")
    offline.add_data_option(importing)
    exporting.add_argument("--qconf", metavar="PROGRAM", help="save a Grid Engine's instead, by asking this program")
    for each in exporting, applying:
        each.add_argument("directory", type=Path, metavar="DIR")
    for each in importing, applying:
        choice = each.add_mutually_exclusive_group()
        choice.add_argument("--dry-run", action="store_true", help="only show what would change")
        choice.add_argument("--yes", action="store_true", help="do not ask")
    applying.add_argument(
        "--check", action="store_true", help=f"a dry run that exits with {DIFFERS} if anything differs"
    )


def export(options: argparse.Namespace) -> None:
    """Write the configuration into a directory, as qconf's files."""
    from gridweb.moving import folders, grid_engine

    files = grid_engine.live(options.qconf).files if options.qconf else post("export")["files"]
    folders.write(options.directory, files)
    print(f"The configuration is in {options.directory}.")


def apply(options: argparse.Namespace) -> None:
    """Make the configuration like the files in a directory, in one change (managers only)."""
    from gridweb.moving import folders

    files, notes = folders.read(options.directory)
    compared = post("compare", files=files)
    _show(compared["differences"], notes + compared["warnings"])
    if not compared["differences"]:
        print("Nothing differs.")
    elif options.check:
        sys.exit(DIFFERS)
    elif _agreed(options):
        print(f"Applied as change {post('apply', files=files, stamp=compared['stamp'])['change']}.")


def import_(options: argparse.Namespace) -> None:
    """Take over a Grid Engine's configuration and accounting, all or nothing (as the server's user)."""
    if not 1 <= options.next_job <= LAST_JOB:
        raise Invalid(f"--next-job needs a number from 1 to {LAST_JOB}")
    if options.only == "configuration" and options.accounting:
        raise Invalid("--accounting cannot go with --only configuration")
    offline.open_cluster(options.data)
    import msgspec

    from gridweb.moving.importing import Import
    from gridweb.services.identity import local_caller

    files, accounting, last_job, notes = _source(options)
    planned = Import(local_caller(os.geteuid()), files, accounting, max(last_job, options.next_job - 1))
    applied, tally = planned.applied, planned.tally
    notes += planned.notes + (applied.warnings if applied else [])
    if tally.renumbered:
        notes.append(_renumbered(len(tally.renumbered), min(tally.renumbered).number))
    _show(msgspec.to_builtins(applied.differences) if applied else [], notes)
    print(f"Accounting records: {tally.new} new, {tally.known} here already. The next job id is {planned.next_job}.")
    if not planned.changes_anything:
        print("Nothing differs.")
    elif _agreed(options):
        planned.carry_out()
        if planned.tally.renumbered != tally.renumbered:
            _show([], [_renumbered(len(planned.tally.renumbered), min(planned.tally.renumbered).number)])
        changed = len(applied.differences) if applied else 0
        print(f"Imported {changed} changes and {planned.tally.new} records. The next job id is {planned.next_job}.")


def _source(options: argparse.Namespace) -> tuple[dict[str, str] | None, list[Path], int, list[str]]:
    from gridweb.moving import grid_engine

    if options.only == "accounting" and options.accounting:
        return None, options.accounting, 0, []
    files, own, last_job, notes = (
        grid_engine.saved(options.directory) if options.directory else grid_engine.live(options.qconf)
    )
    accounting = options.accounting or [own] * (options.only != "configuration")
    if not options.accounting and accounting and not own.exists():
        accounting, notes = [], [*notes, f"there is no {own}; --accounting names another"]
    return None if options.only == "accounting" else files, accounting, last_job, notes


def _renumbered(count: int, first: int) -> str:
    return f"jobs whose id is taken get a new one, with the old in their context: {count}, the first being {first}"


def _show(differences: Iterable[dict[str, Any]], notes: Iterable[str]) -> None:
    for each in differences:
        print(f"{VERBS[each['action']]:6} {each['object']}", *each["lines"], sep="\n       ")
    for note in notes:
        print(f"note: {note}")


def _agreed(options: argparse.Namespace) -> bool:
    import click

    if options.dry_run:
        print("This was a dry run: nothing was changed.")
        return False
    if not (options.yes or sys.stdin.isatty()):
        raise Invalid("nothing was changed: give --yes, as there is no terminal to ask")
    try:
        return bool(options.yes or click.confirm("Go ahead?", abort=True))
    except click.Abort:
        raise Invalid("nothing was changed") from None
