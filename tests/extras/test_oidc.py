"""A real server of ours, and a real provider."""

import re
import sys
import tempfile
import time
from pathlib import Path

import httpx
import pytest
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import KeySet, OctKey, RSAKey

from gridweb.accounts import oidc, ways
from support.browsing import words
from support.processes import LiveCluster, free_port

BY_EMAIL = r"source = 'email', pattern = '(\w+)@lab\.example'"


@pytest.fixture(scope="module")
def site(serve):
    with tempfile.TemporaryDirectory(prefix="gridweb-") as directory:
        cluster, port = LiveCluster(directory), free_port()
        cluster.issuer = f"http://127.0.0.1:{port}/o"
        provider = Path(__file__).with_name("provider.py")
        command = [sys.executable, provider, directory, str(port), f"{cluster.url}/sign-in/oidc/return"]
        serve(command, port, env=cluster.env)
        cluster.start("--no-agent")
        yield cluster
        cluster.close()


def use(site, rule=BY_EMAIL, secret="client-secret"):
    (site.data / "sign-in.toml").write_text(f"""
        [oidc]
        issuer = "{site.issuer}"
        client_id = "gridweb"
        client_secret = "{secret}"
        label = "the lab's account"
        rule = {{{rule}}}
    """)


@pytest.fixture
def visitor(site):
    use(site)
    with httpx.Client(base_url=site.url, follow_redirects=True, trust_env=False, timeout=60) as client:
        yield client


def way_back(visitor, name):
    """Log in at the provider. Returns where it sends the browser."""
    login = visitor.get("/sign-in/oidc")
    form = dict(re.findall(r'name="(csrfmiddlewaretoken)" value="(\w+)"', login.text))
    answer = visitor.post(login.url, data=form | {"username": name, "password": "secret"}, follow_redirects=False)
    return visitor.send(answer.next_request, follow_redirects=False).next_request.url


@pytest.mark.parametrize("rule", [BY_EMAIL, "source = 'unix_name', pattern = '(.+)'"], ids=["token", "userinfo"])
def test_a_user_signs_in_as_the_account_that_the_rule_gives(site, visitor, rule):
    use(site, rule)
    assert "Sign in with the lab's account" in words(visitor.get("/"))
    visitor.get(way_back(visitor, "ann"))
    assert "Unix user nobody (65534)" in words(visitor.get("/account"))


@pytest.mark.parametrize(
    ("name", "complaint"), [("unverified", "not verified"), ("stranger", "mapped to no"), ("boss", "system account")]
)
def test_an_identity_that_the_rule_does_not_admit_is_refused(visitor, name, complaint):
    assert complaint in words(visitor.get(way_back(visitor, name)))
    assert visitor.get("/account").status_code == 403


def test_a_code_works_once_and_only_in_the_browser_that_asked_for_it(site, visitor):
    back = way_back(visitor, "ann")
    with httpx.Client(trust_env=False, timeout=60) as other:
        assert "did not begin in this browser" in words(other.get(back))
        own_state = other.get(f"{site.url}/sign-in/oidc").next_request.url.params["state"]
        assert "did not begin in this browser" in words(other.get(back))
        assert "has not confirmed" in words(other.get(back.copy_set_param("state", own_state)))
    back, cookies = way_back_again(visitor), dict(visitor.cookies)
    assert visitor.get(back).status_code == 200
    with httpx.Client(cookies=cookies, trust_env=False, timeout=60) as again:
        assert "has not confirmed" in words(again.get(back))


def way_back_again(visitor):
    """The provider knows this browser by now."""
    leaving = visitor.get("/sign-in/oidc", follow_redirects=False)
    return visitor.send(leaving.next_request, follow_redirects=False).next_request.url


def test_a_wrong_client_secret_signs_nobody_in_and_is_not_logged(site, visitor):
    use(site, secret="outdated-secret")
    assert visitor.get(way_back(visitor, "ann")).status_code == 403
    log = (site.data / "server.log").read_text()
    assert ("invalid_client" in log, "-secret" in log) == (True, False)


def test_only_a_fresh_token_that_the_provider_signed_for_this_attempt_counts():
    provider = ways.Oidc("https://id.example", "gridweb", "secret", ways.Rule("sub", "(.+)"))
    key, now = RSAKey.generate_key(2048), int(time.time())
    right = {"iss": provider.issuer, "aud": "gridweb", "sub": "ann", "nonce": "n", "iat": now, "exp": now + 3600}

    def check(signer=key, algorithm="RS256", **changes):
        tokens = {"id_token": jwt.encode({"alg": algorithm}, right | changes, signer)}
        return oidc.verified_claims(provider, tokens, KeySet([key]).as_dict(private=False), "n")

    assert check()["sub"] == "ann"
    for wrong in (
        {"iss": "https://other.example"},
        {"aud": "other"},
        {"aud": "other", "azp": "gridweb"},
        {"nonce": "m"},
        {"exp": now - 3600},
        {"signer": RSAKey.generate_key(2048)},
        {"signer": OctKey.generate_key(256), "algorithm": "HS256"},
    ):
        with pytest.raises((JoseError, oidc.AuthlibBaseError)):
            check(**wrong)
