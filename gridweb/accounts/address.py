"""Where this server can be reached. `gridweb up` says, once it listens."""

import socket
from dataclasses import dataclass, field

from gridweb.language.hostnames import host_key


@dataclass
class Address:
    browser_url: str = "http://localhost:8000"
    agent_url: str = ""
    authority: str = ""  # the certificate of its own CA as PEM, if it speaks TLS with one
    servers: list[str] = field(default_factory=list)  # every server's URL for agents, where there can be several
    is_serving: bool = True  # not while it has lost its database


address = Address()


def server_host() -> str:
    return host_key(socket.gethostname())
