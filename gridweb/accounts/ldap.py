"""Checks a password against an LDAP directory. Needs the extra `ldap`."""

import logging
from typing import Any

import ldap
from ldap.cidict import cidict
from ldap.filter import escape_filter_chars

from gridweb.accounts.ways import PATIENCE_SECONDS, Ldap, is_private
from gridweb.language.errors import Unavailable

log = logging.getLogger(__name__)


def account_for(directory: Ldap, name: str, password: str) -> str | None:
    """None if the name or the password is wrong."""
    if not password:  # to LDAP that is an anonymous bind, which succeeds
        return None
    try:
        values = _ask(directory, name, password)
    except ldap.LDAPError as error:
        log.warning("the directory %s failed: %r", directory.url, error)
        raise Unavailable("the LDAP directory cannot be asked; the server's log says why") from None
    if values is None:
        return None
    return directory.rule.account_for(values[0].decode(errors="replace") if len(values) == 1 else None)


def _ask(directory: Ldap, name: str, password: str) -> list[bytes] | None:
    """The values of the rule's attribute in the one entry that has this name and password."""
    connection, source = _connect(directory), directory.rule.source
    connection.simple_bind_s(directory.bind_dn, directory.bind_password)
    wanted = directory.filter.replace("{name}", escape_filter_chars(name))
    found = connection.search_s(directory.base, ldap.SCOPE_SUBTREE, wanted, [source])
    entries = [(dn, attributes) for dn, attributes in found if dn]  # a referral has none
    if len(entries) != 1:
        return None
    try:
        connection.simple_bind_s(entries[0][0], password)
    except ldap.INVALID_CREDENTIALS:
        return None
    return list(cidict(entries[0][1]).get(source, []))


def _connect(directory: Ldap) -> Any:
    """It closes when it is dropped."""
    connection = ldap.initialize(directory.url)
    connection.timeout = PATIENCE_SECONDS
    connection.set_option(ldap.OPT_NETWORK_TIMEOUT, PATIENCE_SECONDS)
    connection.set_option(ldap.OPT_TIMEOUT, PATIENCE_SECONDS)
    connection.set_option(ldap.OPT_REFERRALS, 0)
    connection.set_option(ldap.OPT_X_TLS_REQUIRE_CERT, ldap.OPT_X_TLS_DEMAND)
    if authorities := directory.ca_file or ldap.get_option(ldap.OPT_X_TLS_CACERTFILE):
        connection.set_option(ldap.OPT_X_TLS_CACERTFILE, authorities)
    try:
        connection.set_option(ldap.OPT_X_TLS_NEWCTX, 0)
    except ValueError:
        raise ldap.LOCAL_ERROR(f"cannot read the certificates in {authorities}") from None
    if directory.url.startswith("ldap:") and (directory.ca_file or not is_private(directory.url)):
        connection.start_tls_s()
    return connection
