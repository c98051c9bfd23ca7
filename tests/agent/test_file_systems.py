"""File systems that hang, are full, or give root no rights."""

import os
import shutil
import struct
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from gridweb_agent.wire import HealthCheck, HostSettings

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 or not Path("/dev/fuse").exists(), reason="mounting takes root and /dev/fuse"
)
MOUNT = 'mount -i -t fuse -o fd=0,rootmode=40755,user_id=0,group_id=0,allow_other dead "$0" && exec "$@" </dev/null'


class DeadMount:
    """It takes each request and answers none, and whoever waits for such an answer cannot be killed."""

    def __init__(self, host):
        self.path, self.taken = host.directory / "dead", []
        self.path.mkdir()
        self._device = os.open("/dev/fuse", os.O_RDWR | os.O_NONBLOCK)
        self._closing = threading.Event()
        host.start(under=["unshare", "--mount", "sh", "-c", MOUNT, self.path], stdin=self._device)
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def _serve(self):
        while not self._closing.wait(0.01):
            with suppress(OSError):
                _, opcode, unique, *_, pid = struct.unpack_from("IIQQIII", os.read(self._device, 2**18))
                if opcode == 26:  # FUSE_INIT: protocol 7.31, with lookups in parallel
                    os.write(self._device, struct.pack("IiQIIIIHHI40x", 80, 0, unique, 7, 31, 0, 1 << 18, 0, 0, 4096))
                else:
                    self.taken.append(pid)

    def close(self):
        if not self._closing.is_set():
            self._closing.set()
            self._thread.join()
            os.close(self._device)


@pytest.fixture
def dead(host):
    mount = DeadMount(host)
    yield mount
    mount.close()


def test_a_hung_directory_and_an_unkillable_process_hold_up_their_own_jobs_alone(host, dead):
    at_start, stuck = host.submit("true", workdir=f"{dead.path}/a"), host.submit(f"echo $$; exec ls {dead.path}/b")
    pid = int(host.printed(stuck, "\n"))
    host.eventually(lambda: pid in dead.taken and len(set(dead.taken)) > 1)
    for run in at_start, stuck:
        host.order(run, "kill")
    host.eventually(lambda: host.state(pid) == "D")
    assert [host.run(f"echo {number}") for number in range(3)] == ["0\n", "1\n", "2\n"]
    assert host.server.runs[stuck].end is None
    assert host.stop() == 0
    host.start()
    assert host.run("echo on") == "on\n"
    dead.close()
    assert host.ended(stuck).failure == "killed"
    assert host.ended(at_start).failure in ("killed", "workdir")


def test_a_health_check_and_sensors_on_a_hung_mount_do_not_stop_the_agent(host, dead):
    sensors = [f"{dead.path}/sensor{number}" for number in range(40)]
    host.server.change(settings=HostSettings("2", 0.1, sensors, health_check=HealthCheck([f"{dead.path}/x"], 60, 0.2)))
    host.eventually(lambda: any("did not end" in (report.health or "") for report in host.server.reports))
    assert host.run("echo on") == "on\n"
    dead.close()


def test_a_home_that_root_cannot_read_works(host):
    """As under root_squash, root has no more than a stranger's rights to files."""
    home = host.work / "home"
    home.mkdir(0o700)
    (home / "in").write_text("read\n")
    (home / "program").write_text("#!/bin/sh\ncat; touch $TMPDIR/left made\n")
    (home / "program").chmod(0o700)
    for path in home, *home.iterdir():
        shutil.chown(path, "nobody")
    host.start(under=["setpriv", "--bounding-set", "-dac_override,-dac_read_search,-fowner"])
    places = {"workdir": str(home), "stdin": "in", "owner": "nobody"}
    assert "Permission denied" in host.read(home / "in").error
    for fields in {"script": "./program"}, {"command": "./program", "use_shell": False, "nice": 1}:
        run = host.submit(**fields, **places)
        assert host.ended(run).exit_status == 0
        assert host.read(host.started(run).stdout, user="nobody").data == b"read\n"
    assert not list(host.tmp.iterdir())


def test_an_agent_starts_on_a_full_disk_and_still_kills_and_reports(host):
    host.data.mkdir()
    mount = 'mount -t tmpfs -o size=4m,mode=755 disk "$0" && echo && exec sleep 1000'
    holder = subprocess.Popen(["unshare", "--mount", "sh", "-c", mount, host.data], stdout=subprocess.PIPE)
    host.processes.append(holder)
    holder.stdout.readline()
    inside, filler = ["nsenter", "-m", "-t", str(holder.pid)], Path(f"/proc/{holder.pid}/root{host.data}/filler")
    host.start(under=inside)
    host.started(running := host.submit("sleep 100"))
    host.stop()
    with pytest.raises(OSError, match="No space"):
        filler.write_bytes(bytes(2**23))
    host.start(under=inside)
    assert "No space" in host.ended(host.submit("true")).reason
    host.order(running, "kill")
    assert host.ended(running).failure == "killed"
    filler.unlink()
    assert host.run("echo on") == "on\n"
