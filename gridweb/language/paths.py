"""Paths that may differ by host: `[[host]:]path,...`, as -o, -e, -i and -S take them."""

from gridweb.language.errors import Invalid
from gridweb.language.hostnames import host_key


def parse_paths(text: str) -> dict[str | None, str]:
    """By host; None for any other host. A colon after a slash belongs to the path."""
    paths: dict[str | None, str] = {}
    for entry in text.split(","):
        host, colon, path = entry.partition(":")
        if not colon or "/" in host:
            host, path = "", entry
        key = host_key(host) or None
        if not path or key in paths:
            raise Invalid(f'"{text}" must give one path for each host, as [host:]path,...')
        paths[key] = path
    return paths


def path_for_host(text: str | None, host: str) -> str | None:
    paths = parse_paths(text) if text else {}
    return paths.get(host, paths.get(None))
