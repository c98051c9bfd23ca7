"""The log of a server or an agent: a private, rotating file, with warnings also on standard error."""

import logging
import os
from io import TextIOWrapper
from logging.handlers import RotatingFileHandler

MAX_BYTES = 10 * 2**20
OLD_FILES = 5


class PrivateFileHandler(RotatingFileHandler):
    def _open(self) -> TextIOWrapper:
        descriptor = os.open(self.baseFilename, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        return open(descriptor, "a", encoding="utf-8", errors="backslashreplace")


def configure(path: str, level: str) -> None:
    terminal = logging.StreamHandler()
    terminal.setLevel(logging.WARNING)
    logging.basicConfig(
        level=level,
        format="%(asctime)s %(levelname)s %(name)s: %(message)s",
        handlers=[PrivateFileHandler(path, maxBytes=MAX_BYTES, backupCount=OLD_FILES), terminal],
        force=True,
    )
