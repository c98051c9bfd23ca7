"""A host's short name and its full name are the same host."""

import re

from gridweb.language.errors import Invalid

LABEL = re.compile(r"[a-z0-9_][a-z0-9_-]{0,62}")


def host_key(name: str) -> str:
    """The name under which a host is stored and compared: its first label, in lower case."""
    return name.partition(".")[0].lower()


def parse_host(name: str) -> str:
    key = host_key(name)
    if not LABEL.fullmatch(key) or ("." in name and key.isdigit()):
        raise Invalid(f'"{name}" is not a host name')
    return key
