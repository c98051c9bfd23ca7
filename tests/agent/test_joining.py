import hashlib
import ipaddress
import ssl
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from gridweb_agent.wire import JoinToken


def serve_tls(host):
    """A token for a server whose certificate is its own authority."""
    key, name, now = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string("CN=test"),
        datetime.now(UTC),
    )
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    host.server.authority = certificate.public_bytes(pem)
    both = host.directory / "server.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    both.write_bytes(host.server.authority + private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(both)
    fingerprint = hashlib.sha256(certificate.public_bytes(serialization.Encoding.DER)).hexdigest()
    return JoinToken(host.listen_with_tls(context), fingerprint, "secret")


def test_a_host_joins_once_over_tls_and_keeps_its_credential_private(host):
    host.token = serve_tls(host)
    for join in True, True, False:
        host.start(join=join)
        assert host.stop() == 0
    assert [request.host for request in host.server.joins] == ["node"]
    assert (host.data / "membership.json").stat().st_mode & 0o077 == 0
    log = (host.data / "agent.log").read_text()
    assert "secret" not in log
    assert host.server.credential not in log


def test_a_server_with_another_fingerprint_is_told_nothing(host):
    host.token = serve_tls(host)
    host.token.fingerprint = "0" * 64
    assert "fingerprint differs" in host.refusal()
    assert not host.server.joins


def test_a_refused_join_exits_with_the_message_of_the_server(host):
    host.token.secret = "old"
    assert host.refusal() == "gridweb-agent: cannot join: the join token has expired\n"


@pytest.mark.parametrize(("options", "said"), [((), "has not joined"), (("--join", "rubbish"), "not a join token")])
def test_an_agent_without_a_good_token_says_what_to_do(host, options, said):
    assert said in host.refusal(*options, join=False)


def test_a_credential_that_is_refused_needs_a_token_to_join_anew(host):
    host.start()
    host.stop()
    host.server.change(credential="second-credential")
    assert "no longer accepts this host" in host.refusal(join=False)
    host.start()
    assert len(host.server.joins) == 2


def test_a_second_agent_on_one_data_directory_is_refused(node):
    assert "another agent is already running" in node.refusal()
    node.run("true")


def test_the_agent_of_a_server_uses_its_socket_and_ends_with_it(host):
    host.token.url = "https://127.0.0.1:1"
    host.start("--server-socket", host.server_socket, stdin=subprocess.PIPE)
    assert host.run("echo $GRIDWEB_SOCKET") == f"{host.server_socket}\n"
    assert not Path(host.socket).exists()
    host.agent.communicate(timeout=20)
    assert host.agent.returncode == 0
