import http.client
import json
import os
import socket
from pathlib import Path

import pytest

from gridweb_agent.accounts import account_of
from gridweb_agent.wire import COMMANDS_PATH, ORDERS_PATH, VOUCH_HEADER, Account, decode

QSTAT = COMMANDS_PATH + "qstat"


def listens(host):
    """The socket's file is there a moment sooner."""
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(host.socket) == 0


def connect(host):
    connection = http.client.HTTPConnection("localhost")
    connection.sock = socket.socket(socket.AF_UNIX)
    connection.sock.connect(host.socket)
    return connection


def ask(connection, method="POST", path=QSTAT, body=b"{}", headers=()):
    connection.request(method, path, body, dict(headers))
    reply = connection.getresponse()
    return reply.status, json.loads(reply.read())


def test_commands_are_relayed_as_the_user_that_the_kernel_names(node):
    connection = connect(node)
    for number in range(2):
        assert ask(connection, body=b"[%d]" % number, headers={VOUCH_HEADER: "someone else"}) == (200, [number])
        path, headers, _ = node.server.commands[-1]
        assert path == QSTAT
        assert [decode(text, Account) for text in headers.get_all(VOUCH_HEADER)] == [account_of(os.geteuid())]


@pytest.mark.parametrize(
    ("request_fields", "status"),
    [
        ({"method": "TRACE"}, 404),
        ({"path": "/jobs"}, 404),
        ({"path": "/api/v1/%61gent/orders"}, 404),
        ({"headers": {"Authorization": "Bearer x"}}, 400),
        ({"headers": {"Idempotency-Key": "a\tb"}}, 400),
        ({"path": ORDERS_PATH}, 404),
        ({"path": COMMANDS_PATH + "../agent/orders"}, 404),
        ({"path": COMMANDS_PATH + "%2e%2e/agent/orders"}, 404),
        ({"body": bytes(2**25 + 1)}, 413),
        ({"headers": {"Content-Length": "-1"}}, 411),
    ],
)
def test_anything_but_a_users_request_is_refused(node, request_fields, status):
    before = len(node.server.commands)
    assert ask(connect(node), **request_fields)[0] == status
    assert len(node.server.commands) == before


def test_a_submit_host_only_relays_and_says_when_the_server_is_away(host):
    host.agent = host.spawn("--submit-only")
    host.eventually(lambda: host.server.reports)
    host.stop()
    away = Path(host.server_socket).rename(host.directory / "away")
    host.spawn("--submit-only")
    host.eventually(lambda: listens(host))
    status, answer = ask(connect(host))
    assert (status, answer["error"]["code"]) == (503, "unavailable")
    away.rename(host.server_socket)
    assert ask(connect(host)) == (200, {})
    assert host.server.joins[0].submit_only
    assert not any(report.load for report in host.server.reports)


def test_the_socket_of_another_agent_is_not_taken_over(node):
    assert "another agent already serves" in node.refusal("--data", node.directory / "second")
    assert ask(connect(node)) == (200, {})


def test_the_socket_of_a_server_on_the_same_machine_is_shared(host):
    host.socket = str(host.directory / "alias.sock")
    os.link(host.server_socket, host.socket)
    host.start()
    host.stop()
    assert Path(host.socket).samefile(host.server_socket)
