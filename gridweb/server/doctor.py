"""`gridweb doctor`. A server that answers looks at itself. For one that does not, this looks for the cause."""

import fcntl
import os
import sqlite3
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

from gridweb import datadir
from gridweb.checkup import Fault, in_data_directory
from gridweb.server.asking import post
from gridweb_client.connection import Failure


def doctor(options: Namespace) -> None:
    """Say what is wrong with the cluster, and how to mend it. Exits with 1 if it finds an error."""
    try:
        me = post("me")
        print("The server answers, and takes you for {name}@{host} ({role}).".format(**me))
        if me["role"] == "user":
            print("The cluster's own checks are for operators. `qstat -j JOB` says why a job waits.")
            return
        found = [Fault(**each) for each in post("diagnosis")]
    except Failure as failure:
        found = list(_without_server(str(failure), options.data.absolute()))
    for fault in found:
        print(f"{fault.severity}: {fault.problem}\n    {fault.remedy}")
    if not found:
        print("Nothing is wrong.")
    sys.exit(any(fault.severity == "error" for fault in found))


def _without_server(complaint: str, data: Path) -> Iterator[Fault]:
    problem, is_here = f"{complaint[0].upper()}{complaint[1:]}.", os.access(data / "server.lock", os.R_OK)
    if os.environ.get("GRIDWEB_URL"):
        yield Fault("error", problem, "Check GRIDWEB_URL, GRIDWEB_TOKEN and GRIDWEB_CA, or unset them.")
    elif not is_here:
        remedy = (
            "On the server's host, start `gridweb up`, or give this command its --data. On others, `gridweb-agent`."
        )
        yield Fault("error", problem, remedy)
    elif _is_locked(data / "server.lock"):
        remedy = f"A server runs on {data}. Set GRIDWEB_SOCKET as it has it, and see {data / 'server.log'}."
        yield Fault("error", problem, remedy)
    else:
        yield Fault("error", f"The server of {data} is not running.", f"`gridweb up --data {data}`")
    if is_here:
        yield from in_data_directory(data)
        yield from _postgresql() if (data / datadir.ON_POSTGRESQL).exists() else _sqlite(data / datadir.DATABASE)


def _is_locked(path: Path) -> bool:
    with path.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _sqlite(path: Path) -> Iterator[Fault]:
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
            (verdict,) = database.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.Error as error:
        verdict = str(error)
    if verdict != "ok":
        remedy = f"`gridweb restore BACKUP --replace --data {path.parent}`"
        yield Fault("error", f"{path} cannot be read, or is damaged: {' '.join(verdict.split())}", remedy)


def _postgresql() -> Iterator[Fault]:
    if not (os.environ.get("DATABASE_URL") and find_spec("psycopg")):
        remedy = "Set DATABASE_URL as the server has it, with gridweb[scaled] installed."
        yield Fault("warning", "The cluster is on PostgreSQL, which could not be tried.", remedy)
        return
    import psycopg

    try:
        psycopg.connect(os.environ["DATABASE_URL"], connect_timeout=5).close()
    except psycopg.OperationalError as error:
        problem = f"PostgreSQL does not answer: {' '.join(str(error).split())}"
        yield Fault("error", problem, "Start it, or correct DATABASE_URL. Running jobs go on meanwhile.")
    except psycopg.ProgrammingError:  # its message may quote the password
        yield Fault("error", "DATABASE_URL is not a PostgreSQL URL.", "postgresql://USER:PASSWORD@HOST/DATABASE")
