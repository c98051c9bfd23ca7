import socket
import subprocess

import pytest

from support.processes import eventually


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="module")
def serve():
    """Starts a program, and waits until it listens on a port of loopback."""
    started = []

    def start(command, port, **options):
        started.append(process := subprocess.Popen(command, **options))
        eventually(lambda: process.poll() is not None or is_listening(port), 90)
        assert process.poll() is None

    yield start
    for process in started:
        process.terminate()
        process.wait(30)
