"""The log of a server or an agent: a private, rotating file, with warnings also on standard error."""

import logging
import os
import re
from io import TextIOWrapper
from logging.handlers import RotatingFileHandler

MAX_BYTES = 10 * 2**20
OLD_FILES = 5
SECRET = re.compile(r"gw_[\w-]{43}")


class PrivateFileHandler(RotatingFileHandler):
    def _open(self) -> TextIOWrapper:
        descriptor = os.open(self.baseFilename, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        return open(descriptor, "a", encoding="utf-8", errors="backslashreplace")


class Discreet(logging.Formatter):
    """A credential can reach a message in a sign-in link's path, or in an exception's text."""

    def format(self, record: logging.LogRecord) -> str:
        return SECRET.sub("gw_...", super().format(record))


def configure(path: str, level: str) -> None:
    terminal = logging.StreamHandler()
    terminal.setLevel(logging.WARNING)
    handlers = PrivateFileHandler(path, maxBytes=MAX_BYTES, backupCount=OLD_FILES), terminal
    for handler in handlers:
        handler.setFormatter(Discreet("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logging.basicConfig(level=level, handlers=handlers, force=True)
