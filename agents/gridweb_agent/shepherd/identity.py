"""Acting with a user's rights. Without root, the only user there is is the agent's own."""

import os
import pwd
import time
from functools import lru_cache
from typing import NamedTuple

from gridweb_agent.shepherd.failure import Failed

CACHE_SECONDS = 10
IS_ROOT = os.geteuid() == 0


class User(NamedTuple):
    name: str
    uid: int
    gid: int
    groups: list[int]
    home: str
    shell: str


def user_named(name: str) -> User:
    return _look_up(name, time.monotonic() // CACHE_SECONDS)


@lru_cache(maxsize=8)
def _look_up(name: str, _period: float) -> User:
    try:
        entry = pwd.getpwnam(name)
    except (KeyError, ValueError):
        raise Failed("owner", f'can\'t get password entry for user "{name}"', host_lacks=True) from None
    if entry.pw_uid == 0 and name != "root":
        raise Failed("owner", f'"{name}" is another name for root on this host')
    if not IS_ROOT and entry.pw_uid != os.geteuid():
        raise Failed("owner", f'the agent on this host does not run as root, so it cannot act as "{name}"')
    groups = os.getgrouplist(name, entry.pw_gid)
    return User(name, entry.pw_uid, entry.pw_gid, groups, entry.pw_dir, entry.pw_shell or "/bin/sh")


class Acting:
    """Within this context, files are reached with the user's rights.

    With `for_exec` the real ids change too. Only the saved id is then root's, and exec discards it. The user can
    signal this process meanwhile, so that is kept to the spawn itself.
    """

    def __init__(self, user: User, for_exec: bool = False) -> None:
        self._user = user
        self._for_exec = for_exec

    def __enter__(self) -> None:
        if IS_ROOT:
            user = self._user
            os.setgroups(user.groups)
            os.setresgid(user.gid, user.gid, user.gid)
            os.setresuid(user.uid if self._for_exec else 0, user.uid, 0)

    def __exit__(self, *_: object) -> None:
        if IS_ROOT:
            os.setresuid(0, 0, 0)
            os.setresgid(0, 0, 0)


def become(user: User) -> None:
    """Give up root for good."""
    if IS_ROOT:
        os.setgroups(user.groups)
        os.setresgid(user.gid, user.gid, user.gid)
        os.setresuid(user.uid, user.uid, user.uid)
