"""Where the local socket is. Only root or the user can write to these places, so nobody else can pose as Gridweb."""

import os

SYSTEM_DIRECTORY = "/run/gridweb"
SERVER_SOCKET = "server.sock"
AGENT_SOCKET = "agent.sock"


def state_directory() -> str:
    return os.path.join(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"), "gridweb")


def listening_path(name: str) -> str:
    """Where a server or an agent that this user starts will listen."""
    directory = SYSTEM_DIRECTORY if os.geteuid() == 0 else state_directory()
    return os.environ.get("GRIDWEB_SOCKET") or os.path.join(directory, name)


def candidates() -> list[str]:
    """Where a command looks, in order."""
    if chosen := os.environ.get("GRIDWEB_SOCKET"):
        return [chosen]
    directories = SYSTEM_DIRECTORY, state_directory()
    return [os.path.join(directory, name) for directory in directories for name in (SERVER_SOCKET, AGENT_SOCKET)]
