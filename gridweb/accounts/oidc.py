"""OpenID Connect's code flow, with PKCE. Needs the extra `oidc`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.requests_client import OAuth2Session
from authlib.oidc.core import CodeIDToken
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import KeySet

from gridweb.accounts.ways import PATIENCE_SECONDS, Oidc, is_private
from gridweb.language.errors import Denied, Unavailable

SIGNATURES = "RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512"
ENDPOINTS = "authorization_endpoint", "token_endpoint", "jwks_uri"
CLOCK_LEEWAY_SECONDS = 120

log = logging.getLogger(__name__)


def authorization_url(provider: Oidc, back_to: str, state: str, nonce: str, verifier: str) -> str:
    with _talking(provider, back_to) as (client, about):
        url, _ = client.create_authorization_url(about["authorization_endpoint"], state, verifier, nonce=nonce)
        return str(url)


def account_for(provider: Oidc, back_to: str, code: str, nonce: str, verifier: str) -> str:
    source = provider.rule.source
    with _talking(provider, back_to) as (client, about):
        tokens = client.fetch_token(about["token_endpoint"], code=code, code_verifier=verifier, **_manners(provider))
        claims = verified_claims(provider, tokens, _get(provider, about["jwks_uri"]), nonce)
        if source not in claims and is_private(about.get("userinfo_endpoint", "")):
            more = client.get(about["userinfo_endpoint"], **_manners(provider)).json()
            claims |= more if more.get("sub") == claims["sub"] else {}
    if source == "email" and claims.get("email_verified") is not True:
        raise Denied("your provider has not verified your mail address")
    return provider.rule.account_for(claims.get(source))


def verified_claims(provider: Oidc, tokens: dict[str, Any], keys: Any, nonce: str) -> dict[str, Any]:
    token = jwt.decode(tokens["id_token"], KeySet.import_key_set(keys), SIGNATURES)
    expected = {"iss": {"values": [provider.issuer]}, "aud": {"values": [provider.client_id]}}
    ours = {"nonce": nonce, "client_id": provider.client_id, "access_token": tokens.get("access_token")}
    CodeIDToken(token.claims, token.header, expected, ours).validate(leeway=CLOCK_LEEWAY_SECONDS)
    return dict(token.claims)


@contextmanager
def _talking(provider: Oidc, back_to: str) -> Iterator[tuple[Any, dict[str, Any]]]:
    """A client, and what the provider says of itself."""
    ours = {"scope": provider.scope, "redirect_uri": back_to, "code_challenge_method": "S256"}
    try:
        about = _get(provider, f"{provider.issuer.rstrip('/')}/.well-known/openid-configuration")
        if about["issuer"] != provider.issuer or not all(is_private(about[name]) for name in ENDPOINTS):
            raise ValueError(f"it calls itself {about['issuer']}, or has an endpoint without https")
        with OAuth2Session(provider.client_id, provider.client_secret, **ours) as client:
            yield client, about
    except (AuthlibBaseError, JoseError) as error:
        log.warning("a sign-in through %s was refused: %s", provider.issuer, error)
        raise Denied("the provider has not confirmed this sign-in; try again") from None
    except (OSError, ValueError, LookupError, TypeError) as error:
        log.warning("the provider %s failed: %r", provider.issuer, error)
        raise Unavailable("the sign-in provider cannot be asked; the server's log says why") from None


def _get(provider: Oidc, url: str) -> Any:
    answer = requests.get(url, **_manners(provider))
    answer.raise_for_status()
    return answer.json()


def _manners(provider: Oidc) -> dict[str, Any]:
    return {"timeout": PATIENCE_SECONDS, "verify": provider.ca_file or True}
