"""Where this server can be reached. `gridweb up` says, once it listens."""

from dataclasses import dataclass


@dataclass
class Address:
    browser_url: str = "http://localhost:8000"
    agent_url: str = ""
    authority: str = ""  # the certificate of its own CA as PEM, if it speaks TLS with one


address = Address()
