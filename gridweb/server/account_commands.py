"""`gridweb whoami`, `password`, `disable`, `enable` and `revoke-host`."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from getpass import getpass
from typing import Any

from gridweb.server.asking import post
from gridweb_client.connection import Failure


def add_commands(command: Callable[[str, Any], ArgumentParser]) -> None:
    command("whoami", whoami)
    passwords = command("password", password)
    passwords.add_argument("user", nargs="?", help="someone else (managers only)")
    passwords.add_argument("--remove", action="store_true", help="have no password")
    command("disable", disable).add_argument("user")
    command("enable", enable).add_argument("user")
    command("revoke-host", revoke_host).add_argument("host")


def whoami(_: Namespace) -> None:
    """Print who the server takes you for, and your role."""
    print("{name}@{host} {role}".format(**post("me")))


def password(options: Namespace) -> None:
    """Set your password for the dashboard. It is asked for, or read from the standard input."""
    post("password", user=options.user, password=None if options.remove else _typed_password())
    print(f"The password is {'removed' if options.remove else 'set'}.")


def _typed_password() -> str:
    if not sys.stdin.isatty():
        return sys.stdin.readline().removeprefix("\ufeff").rstrip("\r\n")
    try:
        first, second = getpass("New password: "), getpass("Once more: ")
    except EOFError:
        raise Failure("no password was typed") from None
    if first != second:
        raise Failure("the two passwords differ")
    return first


def disable(options: Namespace) -> None:
    """End a user's sessions, tokens and password, and refuse their commands (managers only)."""
    post("user", action="disable", user=options.user)
    print(f'"{options.user}" is disabled. Their jobs are left alone: `qdel -u {options.user}` deletes them.')


def enable(options: Namespace) -> None:
    """Let a disabled user back in (managers only)."""
    post("user", action="enable", user=options.user)
    print(f'"{options.user}" is enabled.')


def revoke_host(options: Namespace) -> None:
    """End a host's credential, all that was made on its word, and the join tokens that it can use (managers only)."""
    post("revoke-host", host=options.host)
    print(f"{options.host} is shut out. To come back, it needs a new token from `gridweb join-token`.")
