"""Scripts that start the q-commands whatever Python the caller's environment names, and `gridweb-link`.

pip's own scripts cannot, since it drops the interpreter's flags.
"""

import argparse
import os
import sys
from pathlib import Path

import gridweb_client
from gridweb_agent.wire import COMMANDS

IMPORT = "from gridweb_client.front import main"


def is_ours(command: Path) -> bool:
    """One of these scripts, or of pip's."""
    with command.open("rb") as file:
        return IMPORT.encode() in file.read(4096)


def write_all(directory: Path) -> None:
    """Those that are up to date are left alone, so that a full disk stops no agent."""
    directory.mkdir(parents=True, exist_ok=True)
    script = _script()
    for name in COMMANDS:
        command, draft = directory / name, directory / f".{name}.{os.getpid()}"
        if not (command.exists() and command.read_bytes() == script):
            draft.write_bytes(script)
            draft.chmod(0o755)
            draft.replace(command)


def _script() -> bytes:
    python, packages = os.path.realpath(sys.executable), str(Path(gridweb_client.__file__).parents[1])
    interpreter = f"/usr/bin/env -S '{python}'" if " " in python else python
    return os.fsencode(f"#!{interpreter} -IS\nimport sys\nsys.path.append({packages!a})\n{IMPORT}\nmain()\n")


def main() -> None:
    parser = argparse.ArgumentParser(prog="gridweb-link", description="Put Gridweb's commands into a directory.")
    parser.add_argument("directory", type=Path, help="one on your users' PATH, such as /usr/local/bin")
    os.umask(0o022)
    try:
        _link(parser.parse_args().directory)
    except OSError as error:
        sys.exit(f"gridweb-link: {error}")


def _link(directory: Path) -> None:
    for command in (directory / name for name in COMMANDS):
        if command.exists() and not is_ours(command):
            sys.exit(f"gridweb-link: {command} is another program's, so nothing was changed")
    write_all(directory)
    for program in Path(sys.argv[0]).resolve().parent.glob("gridweb*"):
        if (link := directory / program.name).resolve() != program:
            if link.is_symlink():
                link.unlink()
            link.symlink_to(program)
