"""`gridweb backup` and `restore`.

A backup is one SQLite file, whichever database the cluster is on: its tables at one moment, and the keys.
"""

import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from gridweb import datadir
from gridweb.server import doctor, offline, sockets
from gridweb_agent.durable import sync, write_durably

FILES = "secret-key", "authority.pem", "ca.crt", "sign-in.toml"
ON_SQLITE = {"DATABASE_URL": "", "REDIS_URL": ""}
MOST_SKIPPED = 10**12


def add_commands(command: Callable[[str, Any], ArgumentParser]) -> None:
    saving, restoring = command("backup", backup), command("restore", restore)
    for each in saving, restoring:
        each.add_argument("file", type=Path)
    for each in saving, restoring, command("doctor", doctor.doctor):
        offline.add_data_option(each)
    restoring.add_argument("--replace", action="store_true", help="put aside the database that DIR holds")
    restoring.add_argument("--skip", type=int, metavar="N", help="more job ids than were given out since the backup")


def backup(options: Namespace) -> None:
    """Save the cluster's database and keys in a new file. The server may be running."""
    data, target = options.data.absolute(), options.file.absolute()
    if not os.access(data / "secret-key", os.R_OK):
        sockets.give_up(f"there is no cluster in {data} that you may read")
    if os.path.lexists(target):
        sockets.give_up(f"{target} exists already")
    offline.check_variables(data)
    try:
        with tempfile.TemporaryDirectory(prefix=".gridweb-backup-", dir=target.parent) as scratch:
            draft, began = Path(scratch, datadir.DATABASE), time.time()
            (_copy_postgresql if os.environ.get("DATABASE_URL") else _copy_sqlite)(data, draft)
            jobs = _seal(draft, data, began)
            draft.rename(target)
        sync(str(target.parent))
    except (OSError, sqlite3.Error) as error:
        sockets.give_up(f"no backup was made in {target}: {error}")
    print(f"Saved {jobs} jobs, the configuration and the keys in {target}. Keep it secret.")


def _copy_sqlite(data: Path, draft: Path) -> None:
    draft.touch(0o600)
    with closing(_reading(data / datadir.DATABASE)) as source:
        source.execute("VACUUM INTO ?", [str(draft)])


def _copy_postgresql(data: Path, draft: Path) -> None:
    variables = {"GRIDWEB_DATA": str(draft.parent), "DJANGO_SETTINGS_MODULE": "gridweb.settings", **ON_SQLITE}
    migrate = [sys.executable, "-P", "-m", "django", "migrate", "--skip-checks", "--verbosity", "0"]
    if subprocess.call(migrate, env=os.environ | variables):
        raise OSError("its tables could not be made")
    offline.set_up_django(data)
    from gridweb.server.scaled import copying

    copying.copy_out(draft)


def _seal(draft: Path, data: Path, began: float) -> int:
    with closing(sqlite3.connect(draft)) as copy:
        copy.execute("PRAGMA journal_mode=DELETE")
        with copy:
            copy.execute("CREATE TABLE backup (name, content)")
            files = [(name, (data / name).read_bytes()) for name in FILES if (data / name).exists()]
            copy.executemany("INSERT INTO backup VALUES (?, ?)", [("time", began), *files])
        _check(copy)
        (jobs,) = copy.execute("SELECT count(*) FROM jobs_job").fetchone()
    sync(str(draft))
    return int(jobs)


def restore(options: Namespace) -> None:
    """Bring a cluster back from a backup, into the empty database of DATABASE_URL if that is set. Stop it first."""
    data, to_postgresql, environment = options.data.absolute(), bool(os.environ.get("DATABASE_URL")), dict(os.environ)
    if options.skip is not None and not 0 < options.skip <= MOST_SKIPPED:
        sockets.give_up(f"--skip takes a number from 1 to {MOST_SKIPPED}")
    if not options.replace:
        offline.check_variables(data)
    with sockets.lock(data):
        if (old := data / datadir.DATABASE).exists() and old.stat().st_size and not options.replace:
            sockets.give_up(f"{data} holds a cluster: give --replace to put its database aside, or another --data")
        try:
            with tempfile.TemporaryDirectory(prefix=".restore-", dir=data) as scratch:
                _restore(options.file.absolute(), Path(scratch), data, options.skip)
        except (OSError, sqlite3.Error) as error:
            sockets.give_up(f"cannot restore from {options.file}: {error}")
    if to_postgresql:
        sys.stdout.flush()
        move = ["-P", "-c", "from gridweb.server.main import main; main()", "move-to-postgresql", "--data", str(data)]
        os.execve(sys.executable, [sys.executable, *move], environment)


def _restore(file: Path, scratch: Path, data: Path, skipped: int | None) -> None:
    """The data directory is touched only once the database is ready."""
    with closing(_reading(file)) as source:
        if not source.execute("SELECT 1 FROM sqlite_schema WHERE name = 'backup'").fetchone():
            raise OSError("`gridweb backup` has not made it")
        _check(source)
        saved = dict(source.execute("SELECT name, content FROM backup").fetchall())
    (draft := scratch / datadir.DATABASE).touch(0o600)
    shutil.copyfile(file, draft)
    os.environ.update(ON_SQLITE)
    offline.set_up_django(scratch)
    next_job, exports = _prepare(saved["time"], skipped)
    ending = time.strftime(".before-restore-%Y%m%d-%H%M%S")
    for name in FILES:
        if name in saved and not ((data / name).exists() and (data / name).read_bytes() == saved[name]):
            _put_aside(data / name, ending)
            write_durably(str(data / name), saved[name], 0o644 if name == "ca.crt" else 0o600)
    for path in data / "server.pem", *(data / name for name in exports):
        _put_aside(path, ending)
    for part in "-wal", "-shm", "":
        _put_aside(data / f"{datadir.DATABASE}{part}", ending, part)
    draft.rename(data / datadir.DATABASE)
    (data / datadir.ON_POSTGRESQL).unlink(missing_ok=True)
    sync(str(data))
    print(f"Restored the cluster as it was at {time.ctime(saved['time'])}. The next job is {next_job}.")
    print(f"The files that this replaces, and the accounting exports, now end in {ending}.")
    print("All unfinished jobs are on hold, since they may have run meanwhile. Once the server is up again at its")
    print("old address, the hosts tell what they ran: `gridweb doctor` says when they have, and what to do then.")


def _prepare(backup_time: float, skipped: int | None) -> tuple[int, list[Path]]:
    """Returns the next job's id, and the exports' files, which would get some of their records twice."""
    from django.core.management import call_command
    from django.db import connection
    from django.db.migrations.loader import MigrationLoader

    from gridweb.cluster.current import current
    from gridweb.database import sql
    from gridweb.exports.tasks import file_names
    from gridweb.upkeep import restoring

    sql.execute("DROP TABLE backup")
    known = MigrationLoader(connection)
    if known.applied_migrations.keys() - known.disk_migrations.keys():
        raise OSError("it is of a later version of Gridweb")
    call_command("migrate", verbosity=0, skip_checks=True)
    next_job = restoring.prepare(backup_time, skipped or restoring.ids_to_skip(backup_time))
    exports = file_names(current().settings.reporting)
    connection.close()
    return next_job, exports


def _put_aside(path: Path, ending: str, part: str = "") -> None:
    """A database's log goes with it, under the name that SQLite looks for."""
    if path.exists():
        path.rename(f"{str(path).removesuffix(part)}{ending}{part}")


def _reading(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.as_uri()}?mode=ro", timeout=60, uri=True)


def _check(database: sqlite3.Connection) -> None:
    if (verdict := database.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
        raise OSError(f"the database is damaged: {verdict}")
