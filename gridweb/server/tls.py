"""The server's certificate: the one given, or one from the cluster's own authority."""

import ipaddress
import logging
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID
from OpenSSL import SSL

from gridweb_agent.durable import write_durably, write_if_changed

AUTHORITY_DAYS, SERVER_DAYS, RENEW_DAYS = 7300, 825, 365
REREAD_SECONDS = 60
PEM = serialization.Encoding.PEM
Pair = tuple[x509.Certificate, Any]  # with its private key

log = logging.getLogger(__name__)


class Context:
    """As Twisted takes it, for each connection. It follows its files, so a new certificate needs no restart."""

    def __init__(self, certificate: Path, key: Path, renew: Callable[[], None] = lambda: None) -> None:
        self._certificate, self._key, self._renew = certificate, key, renew
        self._context = self._read()
        self._read_at = time.time()

    def getContext(self) -> SSL.Context:  # noqa: N802
        if abs(time.time() - self._read_at) > REREAD_SECONDS:
            self._read_at = time.time()
            try:
                self._renew()
                self._context = self._read()
            except (OSError, ValueError, SSL.Error) as error:
                log.warning("cannot renew the certificate from %s, so the old one stays: %s", self._certificate, error)
        return self._context

    def _read(self) -> SSL.Context:
        context = SSL.Context(SSL.TLS_SERVER_METHOD)
        context.set_min_proto_version(SSL.TLS1_2_VERSION)
        context.use_certificate_chain_file(str(self._certificate))
        context.use_privatekey_file(str(self._key))
        context.check_privatekey()
        return context


def own_certificate(data: Path, names: set[str]) -> tuple[Context, str]:
    """A context for these host names and addresses, and the authority's certificate, which is also saved as ca.crt."""
    authority_file, server_file = data / "authority.pem", data / "server.pem"
    if not authority_file.exists():
        _save(authority_file, _issue("Gridweb cluster authority", AUTHORITY_DAYS, None, []))
    authority = _load(authority_file)
    wanted = [_general_name(name) for name in sorted(names)]

    def renew() -> None:
        if not (server_file.exists() and _still_serves(_load(server_file)[0], authority[0], wanted)):
            _save(server_file, _issue("Gridweb server", SERVER_DAYS, authority, wanted))

    renew()
    public = authority[0].public_bytes(PEM)
    write_if_changed(str(data / "ca.crt"), public, 0o644)
    return Context(server_file, server_file, renew), public.decode()


def _still_serves(certificate: x509.Certificate, authority: x509.Certificate, names: list[x509.GeneralName]) -> bool:
    covered = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    fresh = certificate.not_valid_after_utc > datetime.now(UTC) + timedelta(RENEW_DAYS)
    return fresh and list(covered) == names and certificate.not_valid_before_utc >= authority.not_valid_before_utc


def _general_name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)


def _issue(name: str, days: int, authority: Pair | None, names: list[x509.GeneralName]) -> Pair:
    """With no authority, the certificate is one."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
    issuer, signer = (authority[0].subject, authority[1]) if authority else (subject, key)
    signs_others = authority is None
    builder = (
        x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(1))  # hosts' clocks differ
        .not_valid_after(now + timedelta(days))
        .add_extension(x509.BasicConstraints(signs_others, None), critical=True)
        .add_extension(
            x509.KeyUsage(True, False, False, False, False, signs_others, False, False, False), critical=True
        )
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False)
    )
    if authority:
        builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=False)
        builder = builder.add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
    return builder.sign(signer, hashes.SHA256()), key


def _save(path: Path, pair: Pair) -> None:
    key = pair[1].private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    write_durably(str(path), pair[0].public_bytes(PEM) + key)


def _load(path: Path) -> Pair:
    text = path.read_bytes()
    return x509.load_pem_x509_certificate(text), serialization.load_pem_private_key(text, None)
