"""The gridweb-agent command."""

import argparse
import asyncio
import logging
import os
import resource
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import closing, suppress

import msgspec

from gridweb_agent import datadir, logs
from gridweb_agent.accounts import account_of
from gridweb_agent.agent import Agent, keep_name
from gridweb_agent.connection import UNIX
from gridweb_agent.errors import Fatal
from gridweb_agent.load import processors
from gridweb_agent.relay import relaying
from gridweb_agent.server import Server
from gridweb_agent.shepherd import spare_root
from gridweb_agent.wire import JoinRequest, JoinToken
from gridweb_client.places import AGENT_SOCKET, listening_path

log = logging.getLogger("gridweb_agent")

TOKEN_VARIABLE = "GRIDWEB_JOIN_TOKEN"


def main() -> None:
    parser = _parser()
    options = parser.parse_args()
    if options.disabled and options.submit_only:
        parser.error("a host that joins with --submit-only has no queues for --disabled")
    os.umask(0o022)
    try:
        token = _token(options.join)
        if options.join:
            _start_again_without(options.join)
        data = datadir.DataDirectory(options.data)
        logs.configure(data.log, "INFO")
        asyncio.run(_run(options, token, data))
    except* Fatal as errors:
        log.info("stopped: %s", errors.exceptions[0])
        sys.stderr.write(f"gridweb-agent: {errors.exceptions[0]}\n")
    except* Exception as errors:
        log.critical("stopped by an error", exc_info=errors)
    else:
        return
    sys.exit(1)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="gridweb-agent", description="Run a Gridweb cluster's jobs on this host.")
    add = parser.add_argument
    add("--join", metavar="TOKEN", help=f"what `gridweb join-token` prints; also read from {TOKEN_VARIABLE}")
    add("--data", metavar="DIR", default=datadir.default_path(), help="the agent's files (default: %(default)s)")
    add("--submit-only", action="store_true", help="serve the q-commands here, but run no jobs")
    add("--disabled", action="store_true", help="join with this host's queues disabled, until qmod -e")
    add("--hostname", metavar="NAME", default=socket.gethostname(), help="the name to join under")
    add("--server-socket", metavar="PATH", type=os.path.abspath, help="used by `gridweb up` for its own agent")
    return parser


def _token(given: str | None) -> JoinToken | None:
    inherited = os.environ.pop(TOKEN_VARIABLE, "")  # load sensors must not inherit it
    if not (text := (given or inherited).strip()):
        return None
    with suppress(ValueError, msgspec.ValidationError):
        token = JoinToken.parse(text)
        if token.url.startswith((UNIX, "https://")):
            return token
    raise Fatal("that is not a join token: give all of what `gridweb join-token` prints")


def _start_again_without(token: str) -> None:
    """Every user can read a process's arguments, and only its owner its environment."""
    arguments = [argument.replace(token, "") for argument in sys.orig_argv[1:]]
    os.execve(sys.executable, [sys.executable, *arguments], os.environ | {TOKEN_VARIABLE: token})


def _applicant(options: argparse.Namespace, instance: str) -> JoinRequest:
    uid = os.geteuid()
    try:
        only_user = account_of(uid).name if uid else None
    except KeyError:
        raise Fatal(f"user id {uid} has no account on this host") from None
    return JoinRequest("", options.hostname, processors(), only_user, options.submit_only, options.disabled, instance)


async def _run(options: argparse.Namespace, token: JoinToken | None, data: datadir.DataDirectory) -> None:
    loop = asyncio.get_running_loop()
    serving = asyncio.create_task(_serve(options, token, data))
    for number in signal.SIGINT, signal.SIGTERM:
        loop.add_signal_handler(number, serving.cancel)
    if options.server_socket:
        threading.Thread(target=_after_input_ends, args=(loop, serving.cancel), daemon=True).start()
    with suppress(asyncio.CancelledError):
        await serving
    log.info("stopped; running jobs go on")


def _after_input_ends(loop: asyncio.AbstractEventLoop, stop: Callable[[], object]) -> None:
    while os.read(0, 4096):
        pass
    with suppress(RuntimeError):  # it has stopped already
        loop.call_soon_threadsafe(stop)


async def _serve(options: argparse.Namespace, token: JoinToken | None, data: datadir.DataDirectory) -> None:
    server = Server(data.membership, token, _applicant(options, data.instance), options.server_socket)
    await server.enrol()
    socket_path = options.server_socket or os.path.abspath(listening_path(AGENT_SOCKET))
    spare_root.remove_unused()
    with closing(spare_root.Hold(data.sge_root(server.host))):
        await _work(server, socket_path, data, options.submit_only)


async def _work(server: Server, socket_path: str, data: datadir.DataDirectory, submit_only: bool) -> None:
    site = None if submit_only else data.prepare_site(server.host, socket_path)
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]  # one for each shepherd, two for each waiting command
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    async with relaying(socket_path, server):
        log.info("serving as %s for %s", server.host, server.url)
        if site is None:
            await keep_name(server)
        else:
            await Agent(server, site, data.journal).run()
