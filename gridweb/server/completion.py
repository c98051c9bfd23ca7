"""`gridweb completion`."""

import argparse
from pathlib import Path


def completion(_: argparse.Namespace) -> None:
    """Print completion for bash. Use it as: eval "$(gridweb completion)"."""
    from gridweb_agent.wire import COMMANDS

    print(Path(__file__).with_suffix(".bash").read_text())
    print("complete -o default -F _gridweb_complete gridweb gridweb-agent", *sorted(COMMANDS))
