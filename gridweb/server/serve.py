"""A whole cluster's server in one process. Import this only once Django is set up."""

import logging
import multiprocessing
import os
import resource
import signal
import socket
import sys
import threading
import time
from argparse import Namespace
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.urls import get_resolver
from OpenSSL import SSL

from gridweb.accounts.address import address, server_host
from gridweb.accounts.caller import Caller
from gridweb.celery import import_tasks
from gridweb.cluster.setup import create_cluster, enrol_server
from gridweb.dispatch import hosts
from gridweb.server import background, memory, sockets, tls
from gridweb.server.application import build_application
from gridweb.server.local_agent import LocalAgent
from gridweb.server.web import WebServer
from gridweb.services import accounts, agents
from gridweb.services.identity import local_caller
from gridweb_agent import logs

AGENT_PATIENCE_SECONDS = 10
STOPPING = signal.SIGINT, signal.SIGTERM

log = logging.getLogger(__name__)


def serve(
    options: Namespace, local: socket.socket, network: socket.socket, extra: Callable[[Caller], None] | None
) -> None:
    """Runs until a signal stops it. `extra` is called once the cluster exists."""
    data, socket_path = Path(settings.DATA), Path(local.getsockname())
    logs.configure(str(data / "server.log"), "INFO")
    with _database_ready(data):
        context = _publish_address(options, data, socket_path, network)
    address.browser_url = (options.url or address.browser_url).rstrip("/")
    admin = local_caller(os.geteuid())
    create_cluster(admin.name, admin.host)
    enrol_server(admin.host)
    background.follow_log_level()
    if extra:
        extra(admin)
    agent = None
    if not options.no_agent:
        token = agents.offer_to_join(admin, f"unix:{socket_path}", admin.host).token
        agent = LocalAgent(data / "agent", socket_path, token)

    def ready() -> None:
        try:
            background.start(may_schedule=not options.web_only)
        except Exception:  # daphne would say nothing, and take jobs that never start
            log.exception("cannot start the scheduler")
            os._exit(1)
        if agent:
            agent.start()
        log.info("serving %s and %s", address.browser_url, socket_path)
        threading.Thread(target=_greet, args=(admin, data, agent is not None), daemon=True).start()

    server = WebServer(build_application(), local, network, context, ready)
    _tune()
    try:
        server.run()
    finally:
        if agent:
            agent.stop()
        socket_path.unlink(missing_ok=True)
    log.info("stopped")
    print("Gridweb has stopped. Running jobs go on, and are picked up at the next start.", flush=True)


def work() -> None:
    """Schedules whenever it is this process's turn, until a signal stops it."""
    data = Path(settings.DATA)
    logs.configure(str(data / "server.log"), "INFO")
    signal.pthread_sigmask(signal.SIG_BLOCK, STOPPING)  # before any thread starts
    with _database_ready(data):
        background.follow_log_level()
    enrol_server(server_host())
    _tune()
    background.start(serves=False)
    print(f"A Gridweb worker is up, with its log in {data}. Ctrl-C stops it.", flush=True)
    signal.sigwait(STOPPING)
    log.info("stopped")


def _database_ready(data: Path) -> AbstractContextManager[None]:
    """Within it, a new cluster's keys may be made."""
    if not settings.DATABASE_URL:
        _migrate()
        return nullcontext()
    from gridweb.server.scaled import startup

    startup.prepare(data)
    return startup.shared_files(data)


def _migrate() -> None:
    """In a child, which takes the memory that this needs with it. No connection or thread may exist yet."""

    def migrate() -> None:
        call_command("migrate", verbosity=0, skip_checks=True)
        connection.close()

    child = multiprocessing.get_context("fork").Process(target=migrate, name="migration")
    child.start()
    child.join()
    if child.exitcode:
        sockets.give_up("the database could not be made ready")


def _publish_address(options: Namespace, data: Path, socket_path: Path, network: socket.socket) -> tls.Context | None:
    """Beyond loopback the server speaks only TLS."""
    bound, (host, _) = sockets.bound_address(network), sockets.split_address(options.listen)
    host = socket.getfqdn() if bound.is_unspecified else host
    place = f"{f'[{host}]' if ':' in host else host}:{network.getsockname()[1]}"
    if bound.is_loopback and not (options.tls or options.cert):
        address.browser_url, address.agent_url = f"http://{place}", f"unix:{socket_path}"
        return None
    address.browser_url = address.agent_url = f"https://{place}"
    if not options.cert:
        context, address.authority = tls.own_certificate(data, {host, socket.gethostname(), "localhost", "127.0.0.1"})
        return context
    try:
        return tls.Context(options.cert, options.key or options.cert)
    except SSL.Error as error:
        sockets.give_up(f"cannot use the certificate {options.cert} and its key: {error}")


def _tune() -> None:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]  # two for each host, one for each waiting qsub
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    sys.setswitchinterval(0.0005)  # or one busy thread holds up each step of every request for 5 ms
    if not settings.DATABASE_URL:
        connection.keep_writer()  # type: ignore[attr-defined]
    get_resolver().url_patterns  # noqa: B018  # import every view now
    import_tasks()
    memory.economise()


def _greet(admin: Caller, data: Path, with_agent: bool) -> None:
    deadline = time.monotonic() + AGENT_PATIENCE_SECONDS
    while with_agent and not hosts.is_heard(admin.host) and time.monotonic() < deadline:
        time.sleep(0.05)
    shell = [f'export PATH="$PATH:{Path(sys.executable).parent}"']
    if chosen := os.environ.get("GRIDWEB_SOCKET"):
        shell.append(f"export GRIDWEB_SOCKET={chosen}")
    lines = [
        f"Gridweb is up, with its data and logs in {data}",
        "",
        "Sign in (the link works once; `gridweb login` prints another):",
        f"    {address.browser_url}{accounts.sign_in_path(admin)}",
        "",
        "For qsub, qstat and the rest, in another shell:",
        *(f"    {line}" for line in shell),
        "",
        "Ctrl-C stops the server. Running jobs go on.",
    ]
    print("\n".join(lines), flush=True)
