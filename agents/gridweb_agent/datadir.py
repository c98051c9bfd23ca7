"""Where an agent keeps its files."""

import fcntl
import hashlib
import logging
import os
import resource
import stat
from pathlib import Path

from gridweb_agent import launchers
from gridweb_agent.contact import instance_of
from gridweb_agent.durable import write_if_changed
from gridweb_agent.errors import Fatal
from gridweb_agent.load import architecture
from gridweb_agent.shepherd.environment import BASH_ENV
from gridweb_agent.shepherd.failure import cause
from gridweb_agent.shepherd.messages import Site
from gridweb_agent.shepherd.spare_root import SPARE_ROOTS
from gridweb_client.places import state_directory

SYSTEM_DATA = "/var/lib/gridweb-agent"

log = logging.getLogger(__name__)


def default_path() -> str:
    return SYSTEM_DATA if os.geteuid() == 0 else os.path.join(state_directory(), "agent")


class DataDirectory:
    """Making one takes the directory's lock, until the process ends."""

    def __init__(self, path: str) -> None:
        self.path = os.path.realpath(path)
        self.membership = os.path.join(self.path, "membership.json")
        self.journal = os.path.join(self.path, "journal")
        self.log = os.path.join(self.path, "agent.log")
        try:
            os.makedirs(self.path, 0o711 if os.geteuid() == 0 else 0o700, exist_ok=True)
            lock = os.open(os.path.join(self.path, "lock"), os.O_RDWR | os.O_CREAT, 0o600)
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self.instance = instance_of(lock)
        except BlockingIOError:
            raise Fatal(f"another agent is already running on {self.path}") from None
        except OSError as error:
            raise Fatal(f"cannot use {self.path} as the data directory: {cause(error)}") from None

    def prepare_site(self, host: str, socket: str) -> Site:
        open_files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        shepherds = os.path.join(self.path, "shepherds")
        site = Site(host, architecture(), self.sge_root(host), shepherds, socket, open_files, os.environ.get("TZ"))
        os.makedirs(shepherds, 0o700, exist_ok=True)
        os.makedirs(site.spool_directory(), exist_ok=True)
        try:
            launchers.write_all(Path(site.bin_directory()))
        except OSError as error:  # a full disk must not keep it from reporting its jobs
            log.error("cannot renew the jobs' q-commands: %s", cause(error))
        write_if_changed(site.bash_env_path(), BASH_ENV.encode(), mode=0o644)
        return site

    def sge_root(self, host: str) -> str:
        """A spare one, if other users cannot enter the data directory."""
        if os.geteuid() != 0 or _open_to_all(self.path):
            return os.path.join(self.path, "root")
        return os.path.join(SPARE_ROOTS, hashlib.sha256(os.fsencode(f"{host}:{self.path}")).hexdigest()[:16])


def _open_to_all(path: str) -> bool:
    return bool(os.stat(path).st_mode & stat.S_IXOTH) and (path == "/" or _open_to_all(os.path.dirname(path)))
