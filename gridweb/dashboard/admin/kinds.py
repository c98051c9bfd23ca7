"""Kinds of configuration and their objects, as the pages address them."""

from urllib.parse import quote

from gridweb.accounts.caller import Caller
from gridweb.cluster.description import Kind
from gridweb.cluster.kinds import KINDS
from gridweb.language.errors import Denied, NotFound
from gridweb.services import configuration


def kind_at(key: str) -> Kind:
    if key not in KINDS:
        raise NotFound(f'there is no kind of configuration called "{key}"')
    return KINDS[key]


def url_of(kind: Kind, name: str) -> str:
    return f"/config/{kind.key}/{quote(name, safe='@')}"


def may_change(caller: Caller, kind: Kind) -> bool:
    try:
        configuration.require_permission(caller, kind)
    except Denied:
        return False
    return True
