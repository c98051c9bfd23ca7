"""Browsing one's own directories, as an execution host sees them."""

import msgspec

from gridweb.accounts.caller import Caller
from gridweb.dispatch import files
from gridweb.language.errors import Invalid, NotFound, Unavailable
from gridweb.language.validation import MAX_PATH

MAX_NAMES = 1000


class Directory(msgspec.Struct):
    host: str
    path: str
    directories: list[str]
    complete: bool  # False if it has more than are given


def list_directory(caller: Caller, path: str) -> Directory:
    """A relative path starts from the caller's home."""
    if len(path) > MAX_PATH:
        raise Invalid(f"a path has up to {MAX_PATH} characters", "path")
    if (host := files.host_for(caller.name, caller.host)) is None:
        raise Unavailable("no execution host that could list your directories is heard")
    reply = files.list_directory(host, caller.name, path, MAX_NAMES)
    if reply.listing is None:
        raise NotFound(f"{reply.error} (on {host})", "path")
    return Directory(host, reply.listing.path, reply.listing.names, reply.listing.complete)
