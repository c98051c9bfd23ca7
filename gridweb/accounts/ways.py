"""The ways of signing in that the admin has set up in `sign-in.toml`, which is read at each use."""

import re
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
from django.conf import settings

from gridweb.language.errors import Denied, Unavailable

FILE = "sign-in.toml"
LOOPBACK = "localhost", "127.0.0.1", "::1"
PATIENCE_SECONDS = 10


class Rule(msgspec.Struct, forbid_unknown_fields=True):
    """Which Unix account an identity from outside is. It has no default, since a provider may admit anyone."""

    source: str  # an LDAP attribute, or a claim
    pattern: str = ""  # must match all of its value; its one group is the account
    names: dict[str, str] = {}  # by value; these come before the pattern
    min_uid: int = 1000

    def __post_init__(self) -> None:
        try:
            groups = re.compile(self.pattern).groups
        except re.error as error:
            raise ValueError(f"the pattern is not a regular expression: {error}") from None
        if groups != 1 and (self.pattern or not self.names):
            raise ValueError("a rule needs names, or a pattern with exactly one group")

    def account_for(self, value: object) -> str:
        if not isinstance(value, str):
            raise Denied(f'your identity has no single "{self.source}", from which the Unix account follows')
        if value in self.names:
            return self.names[value]
        if self.pattern and (match := re.fullmatch(self.pattern, value)) and match[1]:
            return match[1]
        raise Denied(f'"{value}" is mapped to no Unix account of this cluster')


class Ldap(msgspec.Struct, forbid_unknown_fields=True):
    url: str
    base: str
    rule: Rule
    filter: str = "(uid={name})"
    bind_dn: str = ""  # who searches; nobody, if empty
    bind_password: str = ""
    ca_file: str = ""

    def __post_init__(self) -> None:
        if urlsplit(self.url).scheme not in ("ldap", "ldaps") or re.search(r"[\s,]", self.url):
            raise ValueError("the url must be one ldaps:// or ldap:// address")
        if "{name}" not in self.filter:
            raise ValueError("the filter must hold {name}")
        _need("ldap", extra="ldap")


class Oidc(msgspec.Struct, forbid_unknown_fields=True):
    issuer: str
    client_id: str
    client_secret: str
    rule: Rule
    label: str = "single sign-on"
    scope: str = "openid profile email"
    ca_file: str = ""

    def __post_init__(self) -> None:
        if not is_private(self.issuer):
            raise ValueError("the issuer must start with https://")
        _need("authlib", extra="oidc")


class Ways(msgspec.Struct, forbid_unknown_fields=True):
    passwords: bool = True  # Gridweb's own
    ldap: Ldap | None = None
    oidc: Oidc | None = None


def configured() -> Ways:
    path = Path(settings.DATA, FILE)
    try:
        return msgspec.toml.decode(path.read_text("utf-8-sig"), type=Ways)
    except FileNotFoundError:
        return Ways()
    except (OSError, ValueError) as error:
        raise Unavailable(f"the server's {FILE} cannot be used: {error}") from None


def is_private(url: str) -> bool:
    """Whether nobody on the network can read what is sent there."""
    parts = urlsplit(url)
    return parts.scheme in ("https", "ldaps") or parts.hostname in LOOPBACK


def _need(module: str, extra: str) -> None:
    if not find_spec(module):
        raise ValueError(f"this needs `pip install 'gridweb[{extra}]'`")
