import pytest
from django.test import Client, override_settings

from gridweb.services import accounts
from support.cluster import ALICE, BOB, ROOT


class Api:
    def __init__(self, token):
        self.client = Client(headers={"Authorization": f"Bearer {token}"} if token else {})

    def __call__(self, method, path, body=None, **headers):
        send = getattr(self.client, method.lower())
        given = (
            {}
            if method.upper() == "GET"
            else {"data": "" if body is None else body, "content_type": "application/json"}
        )
        return send(f"/api/v1/{path}", headers=headers, **given)


@pytest.fixture
def api_with(played):
    return Api


@pytest.fixture(autouse=True)
def no_middleware():
    """The server runs none for the API."""
    with override_settings(MIDDLEWARE=[]):
        yield


@pytest.fixture
def alice(played):
    return Api(accounts.create_token(ALICE, "test").token)


@pytest.fixture
def bob(played):
    return Api(accounts.create_token(BOB, "test").token)


@pytest.fixture
def root(played):
    return Api(accounts.create_token(ROOT, "test").token)
