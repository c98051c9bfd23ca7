"""libdrmaa.so under a C program. `make test-tools` tests it under Python's `drmaa` package."""

import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

CAN_BUILD = (
    shutil.which("cc")
    and Path(
        sysconfig.get_config_var("LIBDIR"), "libpython{}.so".format(sysconfig.get_config_var("LDVERSION"))
    ).exists()
)
SAID = """\
caf: job 1 exited with 7, done: 1
its usage says 7
4 tasks sum to 10
invalid argument: drmaa_transfer_files is not supported: Gridweb copies no files between hosts
invalid argument: this template or list does not exist
"""


@pytest.mark.skipif(not CAN_BUILD, reason="needs a C compiler and Python's shared library")
def test_a_c_program_submits_and_waits(cluster):
    library = Path(cluster.run("gridweb", "drmaa", "a dir").stdout.strip())
    assert sorted(path.name for path in library.parent.iterdir()) == ["drmaa.h", "libdrmaa.so", "libdrmaa.so.1.0"]
    program, here = cluster.work / "program", library.parent
    options = "-Wall", "-Werror", "-pthread", f"-I{here}", f"-L{here}", f"-Wl,-rpath,{here}", "-ldrmaa"
    subprocess.run(["cc", Path(__file__).with_name("program.c"), "-o", program, *options], check=True)
    hostile = {"PATH": "/nowhere", "PYTHONHOME": "/nowhere", "LC_ALL": "C"}
    done = cluster.run(program, **hostile)
    assert (done.stdout, done.stderr) == (SAID, "")
    assert (cluster.work / "seen").read_text() == "set after the start\n"

    assert cluster.run(program, "session=x", check=False).stdout.startswith("invalid contact string: ")
    assert cluster.run(program, cluster.url, check=False, GRIDWEB_TOKEN="wrong").stdout.startswith("auth failure: ")


def test_a_missing_compiler_is_named(unstarted):
    done = unstarted.run("gridweb", "drmaa", "lib", check=False, CC="no-such-cc")
    assert (done.returncode, "it needs a C compiler" in done.stderr) == (1, True)
    assert not any((unstarted.work / "lib").iterdir())
