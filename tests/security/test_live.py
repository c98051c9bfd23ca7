"""Against a real server, over TLS."""

import re
import socket
import ssl
from pathlib import Path

import httpx

from gridweb_agent import logs
from gridweb_agent.wire import JoinToken
from support.processes import eventually

PASSWORD = "correct horse battery"


def test_secrets_stay_out_of_logs_open_files_and_process_listings_and_a_host_can_be_shut_out(unstarted):
    cluster = unstarted
    cluster.start("--tls", "--no-agent")
    cluster.start_agent("node1")
    name, _, role = re.split("[@ ]", cluster.run("gridweb", "whoami").stdout.strip())
    assert role == "manager"
    cluster.run("gridweb", "password", stdin=f"{PASSWORD}\r\n")
    link, token = cluster.sign_in_link(), cluster.run("gridweb", "token").stdout.strip()
    trust = ssl.create_default_context(cafile=cluster.data / "ca.crt")
    with httpx.Client(base_url=cluster.url, verify=trust, trust_env=False, timeout=60) as browser:
        assert browser.post(link).status_code == 403  # which Django logs, with the path
        form = dict(re.findall(r'name="(csrfmiddlewaretoken)" value="(\w+)"', browser.get("/").text))
        form |= {"name": name, "password": PASSWORD}
        assert browser.post("/sign-in/password", data=form, headers={"Origin": cluster.url}).status_code == 302
        assert browser.get("/account/access").status_code == 200
        secrets = [PASSWORD, token, link.rpartition("/")[2], *browser.cookies.values()]

    agent = cluster.agents["node1"]
    join_token = agent.args[agent.args.index("--join") + 1]
    assert join_token not in Path(f"/proc/{agent.pid}/cmdline").read_text()
    secrets += join_token, JoinToken.parse(join_token).secret
    files = [*cluster.data.iterdir(), *(cluster.directory / "node1").iterdir()]
    for path in filter(Path.is_file, files):
        content = path.read_bytes()
        assert [secret for secret in secrets if secret.encode() in content] == [], path
        if b"PRIVATE KEY" in content or b"gw_" in content or path.name.startswith(("secret", "gridweb.sqlite3")):
            assert path.stat().st_mode & 0o077 == 0, path
        if path.suffix == ".log":
            assert not logs.SECRET.search(content.decode()), path
    assert "gw_..." in (cluster.data / "server.log").read_text()

    cluster.run("gridweb", "revoke-host", "node1")
    assert eventually(agent.poll, 60) == 1
    assert "no longer accepts this host" in (cluster.directory / "node1.out").read_text()


def test_a_long_url_is_refused_and_so_is_a_large_body_before_it_is_sent(unstarted):
    unstarted.start("--no-agent")
    for path in "/api/v1/jobs", "/sign-in/password":
        with socket.create_connection(("127.0.0.1", unstarted.port), 60) as connection:
            connection.sendall(f"POST {path} HTTP/1.1\r\nHost: a\r\nContent-Length: {2**25 + 1}\r\n\r\n".encode())
            assert connection.recv(1000).startswith(b"HTTP/1.1 413")
    assert unstarted.api().get(f"jobs?name={'x' * 17_000}").json()["error"]["code"] == "too_large"
