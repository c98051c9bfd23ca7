"""The subcommands for a cluster on PostgreSQL."""

import argparse
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gridweb import datadir
from gridweb.server import offline, sockets


def add_commands(command: Callable[[str, Any], argparse.ArgumentParser], server: argparse.ArgumentParser) -> None:
    server.add_argument("--web-only", action="store_true", help="leave scheduling to other processes")
    server.add_argument("--url", help="where browsers reach the cluster, if that is through a proxy")
    command("servers", servers)
    for each in command("worker", worker), command("move-to-postgresql", move):
        offline.add_data_option(each)


def check_options(options: argparse.Namespace) -> None:
    if options.web_only and not os.environ.get("DATABASE_URL"):
        sockets.give_up("--web-only needs DATABASE_URL: on SQLite there is no other process to schedule")
    if options.url and not re.fullmatch(r"https?://[^/\s?#@]+/?", options.url):
        sockets.give_up(f'--url takes https://HOST or https://HOST:PORT, not "{options.url}"')


def worker(options: argparse.Namespace) -> None:
    """Start a scheduler, with Celery's worker and beat, that serves no requests (PostgreSQL only)."""
    with sockets.lock(options.data):
        _set_up(options.data)
        from gridweb.server import serve

        serve.work()


def servers(_: argparse.Namespace) -> None:
    """List the running server processes, and say which of them schedules (PostgreSQL only)."""
    _require_postgresql()
    from gridweb.server.scaled import listing

    listing.show(os.environ["DATABASE_URL"])


def move(options: argparse.Namespace) -> None:
    """Move a stopped cluster from SQLite to the empty database that DATABASE_URL names."""
    if not (os.access(file := options.data / datadir.DATABASE, os.R_OK) and file.stat().st_size):
        sockets.give_up(f"there is no SQLite cluster in {options.data} that you may read")
    with sockets.lock(options.data):
        _set_up(options.data)
        from gridweb.server.scaled import moving

        moving.move(options.data.absolute())


def _require_postgresql() -> None:
    if not os.environ.get("DATABASE_URL"):
        sockets.give_up("this command needs DATABASE_URL")
    offline.check_variables(datadir.default_data_directory())


def _set_up(data: Path) -> None:
    _require_postgresql()
    offline.set_up_django(data.absolute())
