"""Where this server can be reached. `gridweb up` says, once it listens."""

import socket
from dataclasses import dataclass

from gridweb.language.hostnames import host_key


@dataclass
class Address:
    browser_url: str = "http://localhost:8000"
    agent_url: str = ""
    authority: str = ""  # the certificate of its own CA as PEM, if it speaks TLS with one


address = Address()


def server_host() -> str:
    return host_key(socket.gethostname())
