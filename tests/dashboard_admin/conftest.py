import pytest

from support.browsing import signed_in
from support.cluster import ALICE, ROOT


@pytest.fixture
def root(played):
    return signed_in(ROOT)


@pytest.fixture
def alice(played):
    return signed_in(ALICE)
