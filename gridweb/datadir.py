"""The directory that holds a cluster's database, keys and logs."""

import os
import secrets
from pathlib import Path

from gridweb_client.places import state_directory


def default_data_directory() -> Path:
    return Path("/var/lib/gridweb") if os.geteuid() == 0 else Path(state_directory(), "data")


def write_private(path: Path, content: bytes) -> None:
    """Write a file whole or not at all, for this user's eyes only."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def secret_key(data: Path) -> str:
    """Django's secret, made together with the directory on first use."""
    path = data / "secret-key"
    if not path.exists():
        data.mkdir(parents=True, exist_ok=True)
        data.chmod(0o700)
        write_private(path, secrets.token_urlsafe(50).encode())
    return path.read_text()
