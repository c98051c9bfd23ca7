"""Scripts that start the q-commands whatever Python the caller's environment names, and `gridweb-link`.

pip's own scripts cannot, since it drops the interpreter's flags.
"""

import argparse
import os
import re
import sys
from pathlib import Path

import gridweb_client
from gridweb_agent.durable import write_if_changed
from gridweb_agent.wire import COMMANDS

PROGRAMS = "gridweb", "gridweb-agent", "gridweb-link"
CALLS_GRIDWEB = re.compile(rb"(?m)^from gridweb[\w.]+ import main$")


def is_ours(command: Path) -> bool:
    """One of these scripts, or one that pip has made for Gridweb."""
    if not (command.is_file() and os.access(command, os.R_OK)):
        return False
    with command.open("rb") as file:
        return bool(CALLS_GRIDWEB.search(file.read(4096)))


def write_all(directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    script = _script()
    for name in COMMANDS:
        write_if_changed(str(directory / name), script, mode=0o755)


def _script() -> bytes:
    python, packages = os.path.realpath(sys.executable), str(Path(gridweb_client.__file__).parents[1])
    interpreter = f"/usr/bin/env -S '{python}'" if " " in python else python
    start = f"import sys\nsys.path.append({packages!a})\nfrom gridweb_client.front import main\nmain()\n"
    return os.fsencode(f"#!{interpreter} -IS\n{start}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="gridweb-link", description="Put Gridweb's commands into a directory.")
    parser.add_argument("directory", type=Path, help="one on your users' PATH, such as /usr/local/bin")
    os.umask(0o022)
    try:
        _link(parser.parse_args().directory)
    except OSError as error:
        sys.exit(f"gridweb-link: {error}")


def _link(directory: Path) -> None:
    """Broken links are replaced, whoever made them."""
    for command in (directory / name for name in (*COMMANDS, *PROGRAMS)):
        if command.exists() and not is_ours(command):
            sys.exit(f"gridweb-link: {command} is another program's, so nothing was changed")
    write_all(directory)
    for program in map(Path(sys.argv[0]).resolve().with_name, PROGRAMS):
        if program.exists() and os.path.realpath(link := directory / program.name) != str(program):
            link.unlink(missing_ok=True)
            link.symlink_to(program)
