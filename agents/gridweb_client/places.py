"""Where the local socket is. Only root or the user can write to these places, so nobody else can pose as Gridweb."""

import posix  # `os` and what it imports would add a tenth to a q-command's time
import sys

SYSTEM_DIRECTORY = "/run/gridweb"
SERVER_SOCKET = "server.sock"
AGENT_SOCKET = "agent.sock"


def variable(name: str) -> str:
    return posix.environ.get(name.encode(), b"").decode(sys.getfilesystemencoding(), "surrogateescape")


def at_home(path: str) -> str:
    if home := variable("HOME"):
        return f"{home.rstrip('/')}/{path}"
    from os.path import expanduser

    return expanduser(f"~/{path}")


def state_directory() -> str:
    return f"{(variable('XDG_STATE_HOME') or at_home('.local/state')).rstrip('/')}/gridweb"


def listening_path(name: str) -> str:
    """Where a server or an agent that this user starts will listen."""
    directory = SYSTEM_DIRECTORY if posix.geteuid() == 0 else state_directory()
    return variable("GRIDWEB_SOCKET") or f"{directory}/{name}"


def candidates() -> list[str]:
    """Where a command looks, in order."""
    if chosen := variable("GRIDWEB_SOCKET"):
        return [chosen]
    directories = SYSTEM_DIRECTORY, state_directory()
    return [f"{directory}/{name}" for directory in directories for name in (SERVER_SOCKET, AGENT_SOCKET)]
