"""The directory that holds a cluster's database, keys and logs."""

import os
import secrets
from pathlib import Path

from gridweb_agent.durable import write_durably
from gridweb_client.places import state_directory

DATABASE = "gridweb.sqlite3"
ON_POSTGRESQL = "on-postgresql"  # keeps a start without DATABASE_URL from making a new, empty cluster


def default_data_directory() -> Path:
    if chosen := os.environ.get("GRIDWEB_DATA"):
        return Path(chosen).absolute()
    return Path("/var/lib/gridweb") if os.geteuid() == 0 else Path(state_directory(), "data")


def prepare(data: Path) -> str:
    """Make the directory on first use, with files that only this user can read. Returns Django's secret."""
    secret = data / "secret-key"
    if not secret.exists():
        data.mkdir(0o700, parents=True, exist_ok=True)
        (data / DATABASE).touch(0o600)
        write_durably(str(secret), secrets.token_urlsafe(50).encode())
    return secret.read_text()
