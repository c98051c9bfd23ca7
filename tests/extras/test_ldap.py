"""Against OpenLDAP's slapd. The Unix accounts are Debian's own: nobody, daemon and root."""

import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from django.conf import settings

from gridweb.language.errors import Denied, LimitReached, Unavailable
from gridweb.server import tls
from gridweb.services import access, accounts, sign_in
from support.cluster import ROOT
from support.processes import free_port

SLAPD = Path("/usr/sbin/slapd")
PEOPLE = {"ann": "nobody", "sys": "daemon", "boss": "root", "gone": "no-such-user", "guest": "guest-1", "reader": "x"}
CONFIGURATION = """
include /etc/ldap/schema/core.schema
modulepath /usr/lib/ldap
moduleload back_mdb
TLSCertificateFile {0}/server.pem
TLSCertificateKeyFile {0}/server.pem
allow bind_anon_dn
database mdb
suffix o=lab
directory {0}
access to attrs=userPassword by * auth
access to * by dn.exact=cn=reader,o=lab read by * none
"""


@pytest.fixture(scope="module")
def slapd(serve, tmp_path_factory):
    if not SLAPD.exists():
        pytest.skip("slapd is not installed")
    home, port, tls_port = tmp_path_factory.mktemp("slapd"), free_port(), free_port()
    tls.own_certificate(home, {"127.0.0.1"})
    (configuration := home / "slapd.conf").write_text(CONFIGURATION.format(home))
    entries = ["dn: o=lab\nobjectClass: organization\no: lab\n"] + [
        f"dn: cn={name},o=lab\nobjectClass: person\ncn: {name}\nsn: {account}\nuserPassword: {name}-secret\n"
        for name, account in PEOPLE.items()
    ]
    subprocess.run([SLAPD, "-T", "add", "-f", configuration], input="\n".join(entries), text=True, check=True)
    plain, secure = f"ldap://127.0.0.1:{port}", f"ldaps://127.0.0.1:{tls_port}"
    serve([SLAPD, "-d", "0", "-f", configuration, "-h", f"{plain} {secure}"], tls_port)
    return SimpleNamespace(plain=plain, secure=secure, authority=home / "ca.crt")


@pytest.fixture
def use(played, slapd):
    path = Path(settings.DATA, "sign-in.toml")

    def write(url=slapd.plain, ca_file="", bind_password="reader-secret", rule="pattern = '([a-z-]+)'"):
        path.write_text(f"""
            passwords = false
            [ldap]
            url = "{url}"
            ca_file = "{ca_file}"
            base = "o=lab"
            filter = "(cn={{name}})"
            bind_dn = "cn=reader,o=lab"
            bind_password = "{bind_password}"
            rule = {{source = "SN", {rule}}}
        """)

    write()
    yield write
    path.unlink()


def who(name, password=None):
    return accounts.signed_in(sign_in.with_password(name, f"{name}-secret" if password is None else password))


def test_the_right_password_signs_in_as_the_account_that_the_rule_gives(use):
    assert (who("ann").name, who("ANN", "ann-secret").account.uid) == ("nobody", 65534)
    use(rule="names = {guest-1 = 'nobody'}")
    assert who("guest").name == "nobody"


@pytest.mark.parametrize(
    ("name", "password"),
    [("ann", "wrong"), ("ann", ""), ("a*", "ann-secret"), ("ann)(cn=*", "ann-secret"), ("eve", "eve-secret")],
)
def test_a_wrong_or_empty_password_and_a_filter_as_a_name_are_refused(use, name, password):
    with pytest.raises(Denied, match="the name or the password is wrong"):
        who(name, password)


@pytest.mark.parametrize(
    ("name", "complaint"),
    [("sys", "system account"), ("boss", "system account"), ("gone", "no Unix account"), ("guest", "is mapped to no")],
)
def test_an_identity_that_maps_to_no_ordinary_account_is_refused(use, name, complaint):
    with pytest.raises(Denied, match=complaint):
        who(name)


def test_no_rule_gives_root(use):
    use(rule="names = {root = 'root'}, min_uid = 0")
    with pytest.raises(Denied, match="system account"):
        who("boss")


def test_guesses_are_throttled_and_a_disabled_account_stays_out(use):
    access.disable_user(ROOT, "nobody")
    for _ in range(5):
        with pytest.raises(Denied, match="has disabled"):
            who("ann")
    with pytest.raises(LimitReached):
        who("ann")


@pytest.mark.parametrize("way", ["plain", "secure"], ids=["StartTLS", "ldaps"])
def test_tls_is_used_and_its_certificate_is_checked(use, slapd, tmp_path, way):
    use(getattr(slapd, way), slapd.authority)
    assert who("ann").name == "nobody"
    tls.own_certificate(tmp_path, {"127.0.0.1"})
    for other in tmp_path / "ca.crt", tmp_path / "missing":
        use(getattr(slapd, way), other)
        with pytest.raises(Unavailable):
            who("ann")


def test_a_directory_that_refuses_the_server_is_not_taken_for_a_wrong_password(use, caplog):
    use(bind_password="outdated-secret")
    with pytest.raises(Unavailable, match="cannot be asked"):
        who("ann")
    assert "INVALID_CREDENTIALS" in caplog.text
    assert "-secret" not in caplog.text
