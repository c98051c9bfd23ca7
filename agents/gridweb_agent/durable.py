import os
from contextlib import suppress


def write_if_changed(path: str, content: bytes, mode: int) -> None:
    """For what is written at each start, which a full disk must not prevent."""
    with suppress(FileNotFoundError), open(path, "rb") as file:
        if file.read() == content:
            return
    write_durably(path, content, mode)


def write_durably(path: str, content: bytes, mode: int = 0o600) -> None:
    """Replace a file, so that even after a power cut it holds the old content or the new."""
    draft = f"{path}.new"
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    os.replace(draft, path)
    sync(os.path.dirname(path))


def sync(path: str) -> None:
    """A file, or a directory's names."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
