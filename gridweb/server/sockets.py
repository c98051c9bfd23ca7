"""What a server must have to itself: its data directory, its local socket and its port."""

import errno
import fcntl
import ipaddress
import socket
import sys
from pathlib import Path
from typing import IO, NoReturn


def give_up(message: str) -> NoReturn:
    sys.exit(f"gridweb: {message}")


def lock(data: Path) -> IO[str]:
    """Held until the file is closed."""
    try:
        data.mkdir(0o700, parents=True, exist_ok=True)
        file = (data / "server.lock").open("a")
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        give_up(f"a server is already running on {data}; `gridweb login` signs you in to it")
    except OSError as error:
        give_up(f"cannot use {data} as the data directory: {error.strerror}")
    return file


def listen_locally(path: Path) -> socket.socket:
    with socket.socket(socket.AF_UNIX) as probe:
        listener = socket.socket(socket.AF_UNIX)
        try:
            if probe.connect_ex(str(path)) == 0:
                give_up(
                    f"another Gridweb already serves {path}; set GRIDWEB_SOCKET to give this one a socket of its own"
                )
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.is_socket():
                path.unlink()
            listener.bind(str(path))
        except OSError as error:
            give_up(f"cannot listen on {path}: {error.strerror or error}")
    path.chmod(0o666)  # the kernel says who calls
    listener.listen(socket.SOMAXCONN)
    return listener


def split_address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16):
        give_up(f'--listen takes HOST:PORT, not "{text}"')
    return host.strip("[]"), int(port)


def listen_on(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=socket.SOMAXCONN)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            give_up(f"port {port} on {host} is already in use; choose another with --listen {host}:PORT")
        give_up(f"cannot listen on {host}:{port}: {error.strerror}")
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def bound_address(listener: socket.socket) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    return ipaddress.ip_address(listener.getsockname()[0])
