"""What `gridweb doctor` says, and its look at a data directory, which needs neither Django nor a running server."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import msgspec

from gridweb import datadir

PRIVATE = datadir.DATABASE, "secret-key", "authority.pem", "server.pem", "sign-in.toml"
NETWORK_FILE_SYSTEMS = "nfs", "nfs4", "cifs", "smb3", "lustre", "gpfs", "ceph", "beegfs", "afs", "fuse.sshfs"
LOW_BYTES, NAMES_SHOWN = 2**30, 5


class Fault(msgspec.Struct):
    severity: Literal["error", "warning"]  # an error keeps jobs from running, or puts the cluster at risk
    problem: str
    remedy: str


def some(names: Sequence[object]) -> str:
    more = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(map(str, names[:NAMES_SHOWN])) + more


def in_data_directory(data: Path) -> Iterator[Fault]:
    for path in map(data.joinpath, PRIVATE):
        if path.exists() and path.stat().st_mode & 0o077:
            yield Fault("error", f"{path} holds secrets, and is open to other users.", f"`chmod 600 {path}`")
    if (free := shutil.disk_usage(data).free) < LOW_BYTES:
        remedy = "Make room there. keep_history_days in `qconf -mconf` bounds the database."
        yield Fault("error" if free < LOW_BYTES / 10 else "warning", f"{data} has {free >> 20} MiB left.", remedy)
    if (kind := _file_system(data)) in NETWORK_FILE_SYSTEMS and not (data / datadir.ON_POSTGRESQL).exists():
        problem = f"{data} is on {kind}, where SQLite can be corrupted."
        yield Fault("error", problem, "Stop the server, move the directory to a local disk, and give it with --data.")


def _file_system(path: Path) -> str:
    mounts = map(str.split, Path("/proc/self/mounts").read_text(errors="replace").splitlines())
    kinds = {Path(point): kind for _, point, kind, *_ in mounts}
    real = path.resolve()
    return next((kinds[place] for place in (real, *real.parents) if place in kinds), "")
