"""Reaching a cluster in this process by HTTP, as a user, as a host, or on a host's word."""

from django.test import Client, override_settings

from gridweb.services import accounts
from gridweb_agent.wire import PROTOCOL, PROTOCOL_HEADER, VOUCH_HEADER, encode


def bearer(secret):
    return {"Authorization": f"Bearer {secret}", PROTOCOL_HEADER: str(PROTOCOL)}


def token_of(caller):
    return bearer(accounts.create_token(caller, "test").token)


def through(host, caller):
    return bearer(host.credential) | {VOUCH_HEADER: encode(caller.account).decode()}


def api(headers, method, path, body=None, **environ):
    data = body if isinstance(body, bytes) else b"" if body is None else encode(body)
    with override_settings(MIDDLEWARE=[]):  # the server runs none for the API
        return Client().generic(method, f"/api/v1/{path}", data, "application/json", headers=headers, **environ)
