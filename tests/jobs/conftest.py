import time

import pytest


@pytest.fixture
def wait(monkeypatch):
    def move_on(seconds):
        later = time.time() + seconds
        monkeypatch.setattr(time, "time", lambda: later)

    return move_on
