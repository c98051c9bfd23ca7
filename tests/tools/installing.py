"""Gridweb as its users install it: outside the checkout, with only what its own metadata asks for."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx
import pytest

from support import processes

CHECKOUT = Path(__file__).parents[2]
PIP = sys.executable, "-m", "pip"


def run(*command, **options):
    return subprocess.run(command, check=True, timeout=900, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def repository():
    """The checkout's files as they are now, committed."""
    with tempfile.TemporaryDirectory(prefix="gridweb-") as directory:
        for name in run("git", "ls-files", "-zco", "--exclude-standard", cwd=CHECKOUT).split("\0")[:-1]:
            if (CHECKOUT / name).is_file():
                Path(directory, name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(CHECKOUT / name, Path(directory, name))
        identity = "-c", "user.name=test", "-c", "user.email=test@localhost"
        for arguments in ("init",), ("add", "."), (*identity, "commit", "--message", "All of it"):
            run("git", *arguments, cwd=directory)
        yield directory


@pytest.fixture(params=["wheel", "git"])
def programs(request, repository, monkeypatch):
    with tempfile.TemporaryDirectory(prefix="gridweb-") as directory:
        source, programs = f"git+file://{repository}", Path(directory, "venv", "bin")
        if request.param == "wheel":
            run(*PIP, "wheel", "--quiet", "--no-deps", "--wheel-dir", directory, repository)
            (source,) = Path(directory).glob("*.whl")
        run(sys.executable, "-m", "venv", "--without-pip", programs.parent)
        pins = "--constraint", CHECKOUT / "requirements.txt"  # so that a new release cannot fail this
        run(*PIP, "--python", programs / "python", "install", "--quiet", "--no-compile", *pins, source, cwd=directory)
        monkeypatch.setattr(processes, "BIN", programs)
        yield programs


def test_an_installed_gridweb_runs_a_job_and_serves_its_pages(programs, cluster):
    where = cluster.run("python", "-c", "import gridweb; print(gridweb.__file__)").stdout
    assert where.startswith(str(programs.parent))
    cluster.run("qsub", "-cwd", "-sync", "y", "-S", "/bin/dash", "-N", "installed", stdin="qstat | grep -c installed")
    assert (cluster.work / "installed.o1").read_text() == "1\n"
    by_client = "from gridweb_client.api import Client; print(Client().output(1))"
    assert cluster.run("python", "-c", by_client).stdout == "b'1\\n'\n"
    with httpx.Client(base_url=cluster.url, follow_redirects=True, trust_env=False, timeout=90) as browser:
        browser.get(cluster.sign_in_link())
        assert "installed" in browser.get("/jobs/1").text
        assert browser.get("/static/vendor/htmx/htmx.min.js").is_success
    assert Path(cluster.run("gridweb", "drmaa", "lib").stdout.strip()).is_file()
