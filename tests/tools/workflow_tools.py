"""Real workflow tools, unmodified, on a four-host lab. `make test-tools` runs this; it needs root.

Each script in workflows/ runs in the lab as an ordinary user, on a submit host, with its tool's own Python. They mostly
wait, so they run side by side. LAB_SYSTEM=sge runs them on Grid Engine, to see what that does.
"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

HERE = Path(__file__).parent
LAB = HERE.parent / "lab" / "lab"
NAME = f"tools-{os.getpid()}"
SYSTEM = os.environ.get("LAB_SYSTEM", "gridweb")
VENVS = Path(os.environ.get("LAB_CACHE", "/tmp/gridlab/cache"), "tools")
PYTHON = "/usr/bin/python3"  # which every user may run
SECONDS = 900
QUIET = "NIPYPE_NO_ET=1", "NO_ET=1", "TOIL_HISTORY=False", "OPENBLAS_NUM_THREADS=1"
# Each script's requirements, the slowest first.
WORKFLOWS = {
    "snakemake_sge": "snakemake",
    "snakemake_generic": "snakemake",
    "toil_leader": "toil",
    "nipype_nodes": "nipype",
    "dask_workers": "dask",
    "parsl_apps": "parsl",
    "ipyparallel_engines": "ipyparallel",
    "drmaa_session": "drmaa",
    "like_nextflow": None,
    "like_cromwell": None,
    "like_ondemand": None,
}


def run(*command, **options):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=SECONDS, **options)
    assert done.returncode == 0, f"{command[-1]}\n{done.stdout.decode(errors='replace')[-20_000:]}"


def install(tool):
    venv, pins = VENVS / tool, HERE / "requirements" / f"{tool}.txt"
    stamp = venv / "installed"
    if not (stamp.exists() and stamp.read_text() == pins.read_text()):
        run(PYTHON, "-m", "venv", "--clear", "--without-pip", venv, umask=0o022)
        pip = sys.executable, "-m", "pip", "--python", venv / "bin" / "python"
        run(*pip, "install", "--quiet", "--no-deps", "--requirement", pins, umask=0o022)
        stamp.write_text(pins.read_text())
    return venv / "bin"


def boot():
    run(LAB, "up", NAME, SYSTEM, cwd=HERE.parents[1])
    scripts = subprocess.check_output(["tar", "-C", HERE, "-c", "workflows"])
    run(LAB, "run", NAME, "sh", "-c", "tar -x && chmod -R a+rX workflows && sh workflows/prepare.sh", input=scripts)


def perform(workflow, lab, programs):
    directory = programs.result() if programs else Path(PYTHON).parent
    lab.result()
    script = f'mkdir {workflow} && cd {workflow} && PATH={directory}:$PATH exec python3 "/srv/workflows/{workflow}.py"'
    as_user = LAB, "run", NAME, "-u", "user1", "-H", "node1"
    run(*as_user, "env", *QUIET, "timeout", str(SECONDS - 60), "sh", "-c", script, stdin=subprocess.DEVNULL)


@pytest.fixture(scope="module")
def outcomes(request):
    chosen = [item.callspec.params["workflow"] for item in request.session.items]
    with ThreadPoolExecutor(3) as preparers, ThreadPoolExecutor(len(chosen)) as performers:
        lab = preparers.submit(boot)
        tools = {tool: preparers.submit(install, tool) for tool in dict.fromkeys(map(WORKFLOWS.get, chosen)) if tool}
        try:
            yield {name: performers.submit(perform, name, lab, tools.get(WORKFLOWS[name])) for name in chosen}
        finally:
            run(LAB, "down", NAME)


@pytest.mark.parametrize("workflow", WORKFLOWS)
def test_it_succeeds_fails_and_is_cancelled(outcomes, workflow):
    outcomes[workflow].result()
