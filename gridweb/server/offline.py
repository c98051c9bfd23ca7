"""For the subcommands that work on the cluster's database themselves, whether or not the server runs."""

import argparse
import os
from importlib.util import find_spec
from pathlib import Path

from gridweb.datadir import DATABASE, ON_POSTGRESQL, default_data_directory
from gridweb.server import sockets


def add_data_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data", type=Path, default=default_data_directory(), metavar="DIR", help="default: %(default)s"
    )


def open_cluster(data: Path) -> None:
    if not os.access(data if os.environ.get("DATABASE_URL") else data / DATABASE, os.R_OK):
        sockets.give_up(f"there is no cluster in {data} that you may read")
    set_up_django(data.absolute())
    if os.environ.get("DATABASE_URL"):
        from gridweb.server.scaled import startup

        startup.open_cluster()


def set_up_django(data: Path) -> None:
    # Nothing here is worth a BLAS thread pool.
    os.environ.update(GRIDWEB_DATA=str(data), DJANGO_SETTINGS_MODULE="gridweb.settings", OPENBLAS_NUM_THREADS="1")
    check_variables(data)
    import django
    from django.core.exceptions import ImproperlyConfigured

    try:
        django.setup()
    except ImproperlyConfigured as error:
        sockets.give_up(str(error))


def check_variables(data: Path) -> None:
    if os.environ.get("DATABASE_URL"):
        if not (find_spec("psycopg") and find_spec("redis")):
            sockets.give_up("DATABASE_URL needs more libraries: install gridweb[scaled]")
    elif os.environ.get("REDIS_URL"):
        sockets.give_up("REDIS_URL is of use only together with DATABASE_URL")
    elif os.access(data / ON_POSTGRESQL, os.F_OK):
        sockets.give_up(f"the cluster of {data} is on PostgreSQL: set DATABASE_URL")
