"""Tells a full disk from the server's own faults, so that the caller hears the cause."""

import logging
import sqlite3

from gridweb.language.errors import DiskFull

CODES = sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE

log = logging.getLogger(__name__)


def disk_full(error: BaseException | None) -> DiskFull | None:
    """Django wraps SQLite's errors, and a rollback that fails may come on top."""
    if error is None:
        return None
    if getattr(error, "sqlite_errorcode", None) in CODES:
        log.error("the database cannot be written: %s", error)
        return DiskFull("the server's disk is full, so it can store nothing until an admin has made room")
    return disk_full(error.__cause__ or error.__context__)
