"""The `gridweb` command. Django is imported only by the subcommands that need it."""

import argparse
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from gridweb.language.errors import Refusal
from gridweb.server import (
    account_commands,
    backups,
    inspection,
    moving_commands,
    offline,
    scaling,
    simulate_command,
    sockets,
)
from gridweb.server.asking import post
from gridweb.server.completion import completion
from gridweb_client import places
from gridweb_client.connection import Failure

DEFAULT_ADDRESS = "127.0.0.1:8700"
DEMO_ADDRESS = "127.0.0.1:8701"


def main() -> None:
    options = _parser().parse_args()
    try:
        try:
            options.run(options)
        finally:
            print(end="", flush=True)
    except BrokenPipeError:  # as for `| head`
        os._exit(141)
    except (Failure, Refusal, OSError) as failure:
        sockets.give_up(str(failure))
    except KeyboardInterrupt:
        sys.exit(130)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="gridweb", description="A cluster batch scheduler that lives in the browser.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Any) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
        added.set_defaults(run=run)
        return added

    server, simulated = command("up", up), command("demo", demo)
    for each in server, command("check", check):
        offline.add_data_option(each)
    for each, address in (server, DEFAULT_ADDRESS), (simulated, DEMO_ADDRESS):
        each.add_argument("--listen", default=address, metavar="HOST:PORT", help="default: %(default)s")
    simulated.set_defaults(no_agent=True, tls=False, cert=None, url=None, web_only=False)
    server.add_argument("--no-agent", action="store_true", help="run no jobs on this host")
    server.add_argument("--tls", action="store_true", help="speak TLS on loopback too; beyond it, that is always so")
    server.add_argument("--cert", type=Path, metavar="FILE", help="a certificate chain, in place of the cluster's own")
    server.add_argument("--key", type=Path, metavar="FILE", help="its private key, if that is in another file")
    inspection.add_arguments(command("inspect", inspection.inspect))
    scaling.add_commands(command, server)
    command("login", login)
    command("completion", completion)
    joining = command("join-token", join_token)
    joining.add_argument("--host", help="for this host alone, as an admin host needs")
    joining.add_argument("--days", type=int, default=1, help="until it expires (default: %(default)s)")
    tokens = command("token", token)
    tokens.add_argument("label", nargs="?", default="command line", help="what it is for")
    tokens.add_argument("--days", type=int, help="let it expire")
    account_commands.add_commands(command)
    moving_commands.add_commands(command)
    simulate_command.add_arguments(command("simulate", simulate_command.simulate))
    command("drmaa", drmaa).add_argument("directory", type=Path, help="where they go")
    backups.add_commands(command)
    return parser


def up(options: argparse.Namespace) -> None:
    """Start the server, the scheduler and an agent for this host."""
    if options.key and not options.cert:
        sockets.give_up("--key needs --cert")
    scaling.check_options(options)
    _serve(options, options.data.absolute(), simulated=False)


def demo(options: argparse.Namespace) -> None:
    """Start a busy simulated cluster in a scratch directory."""
    with tempfile.TemporaryDirectory(prefix="gridweb-demo-") as scratch:
        os.environ.update(DATABASE_URL="", REDIS_URL="")
        os.environ.setdefault("GRIDWEB_SOCKET", str(Path(scratch, places.SERVER_SOCKET)))
        _serve(options, Path(scratch), simulated=True)


def _serve(options: argparse.Namespace, data: Path, simulated: bool) -> None:
    os.umask(0o022)
    with sockets.lock(data):
        network = sockets.listen_on(*sockets.split_address(options.listen))
        local = sockets.listen_locally(Path(places.listening_path(places.SERVER_SOCKET)).absolute())
        offline.set_up_django(data)
        from gridweb.server import demo, serve

        serve.serve(options, local, network, demo.start if simulated else None)


def check(options: argparse.Namespace) -> None:
    """Verify that what is stored is consistent. The server may be running."""
    offline.open_cluster(options.data)
    from gridweb.dispatch.invariants import violations

    found = violations()
    print("\n".join(found) or "All is consistent.")
    sys.exit(bool(found))


def login(_: argparse.Namespace) -> None:
    """Print a link that signs a browser in as you, once."""
    print(post("sign-in-link")["url"])


def join_token(options: argparse.Namespace) -> None:
    """Print a token with which hosts can join (managers only)."""
    offer = post("join-token", host=options.host, days=options.days)
    print(offer["token"])
    if offer["this_machine_only"]:
        print("Only this machine can join: for others, start the server with --listen HOST:PORT.", file=sys.stderr)


def token(options: argparse.Namespace) -> None:
    """Print a new token for the REST API, and for GRIDWEB_TOKEN."""
    print(post("token", label=options.label, days=options.days)["token"])


def drmaa(options: argparse.Namespace) -> None:
    """Build libdrmaa.so and drmaa.h, and print the library's path."""
    from gridweb_client.drmaa.build import build

    print(build(options.directory.absolute()))
