"""The server's certificate: the one given, or one from the cluster's own authority."""

import ipaddress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID
from OpenSSL import SSL

from gridweb_agent.durable import write_durably

AUTHORITY_DAYS, SERVER_DAYS, RENEW_DAYS = 7300, 825, 365
PEM = serialization.Encoding.PEM
Pair = tuple[x509.Certificate, Any]  # with its private key


class Context:
    """As Twisted takes it."""

    def __init__(self, certificate: Path, key: Path) -> None:
        self._context = SSL.Context(SSL.TLS_SERVER_METHOD)
        self._context.set_min_proto_version(SSL.TLS1_2_VERSION)
        self._context.use_certificate_chain_file(str(certificate))
        self._context.use_privatekey_file(str(key))

    def getContext(self) -> SSL.Context:  # noqa: N802
        return self._context


def own_certificate(data: Path, names: set[str]) -> tuple[Context, str]:
    """A context for these host names and addresses, and the authority's certificate, which is also saved as ca.crt."""
    authority_file, server_file = data / "authority.pem", data / "server.pem"
    if not authority_file.exists():
        _save(authority_file, _issue("Gridweb cluster authority", AUTHORITY_DAYS, None, []))
    authority = _load(authority_file)
    wanted = [_general_name(name) for name in sorted(names)]
    if not (server_file.exists() and _still_serves(_load(server_file)[0], authority[0], wanted)):
        _save(server_file, _issue("Gridweb server", SERVER_DAYS, authority, wanted))
    public = authority[0].public_bytes(PEM)
    (data / "ca.crt").write_bytes(public)
    return Context(server_file, server_file), public.decode()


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
