"""For the subcommands that work on the cluster's database themselves, whether or not the server runs."""

import argparse
import os
from pathlib import Path

from gridweb.datadir import DATABASE, default_data_directory
from gridweb.server import sockets


def add_data_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data", type=Path, default=default_data_directory(), metavar="DIR", help="default: %(default)s"
    )


def open_cluster(data: Path) -> None:
    if not os.access(data if os.environ.get("DATABASE_URL") else data / DATABASE, os.R_OK):
        sockets.give_up(f"there is no cluster in {data} that you may read")
    set_up_django(data.absolute())


def set_up_django(data: Path) -> None:
    # Nothing here is worth a BLAS thread pool.
    os.environ.update(GRIDWEB_DATA=str(data), DJANGO_SETTINGS_MODULE="gridweb.settings", OPENBLAS_NUM_THREADS="1")
    import django

    django.setup()
