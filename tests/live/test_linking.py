"""`gridweb-link`, and the commands that jobs are given."""

import os
import shutil
import subprocess
import sys
from functools import partial

import pytest

from gridweb_agent import launchers
from gridweb_agent.load import architecture
from gridweb_agent.wire import COMMANDS
from support.processes import BIN

OTHER_PYTHON = {"PYTHONHOME": "/opt/other", "PYTHONPATH": "."}


def test_the_commands_work_under_another_pythons_variables_and_pass_them_on(cluster):
    cluster.run("gridweb-link", "a bin")
    (cluster.work / "gridweb_client.py").write_text("raise SystemExit('not this one')")
    job, script = ("-V", "-cwd", "-sync", "y", "-N", "outer", "-o", "seen"), "$SGE_BINARY_PATH/qstat | grep -c outer"
    cluster.run(cluster.work / "a bin/qsub", *job, stdin=f"printenv PYTHONHOME; {script}", **OTHER_PYTHON)
    assert (cluster.work / "seen").read_text() == "/opt/other\n1\n"
    assert cluster.run(cluster.work / "a bin/gridweb", "token").stdout


def link(directory):
    return subprocess.run([BIN / "gridweb-link", directory], capture_output=True, text=True, check=False)


def test_links_are_replaced_and_what_they_point_to_is_not(tmp_path):
    before = (BIN / "qsub").read_bytes()
    (tmp_path / "qsub").symlink_to(BIN / "qsub")
    for name in "qstat", "gridweb":
        (tmp_path / name).symlink_to("/no/longer/there")
    (tmp_path / "gridweb-agent").symlink_to("gridweb-agent")
    assert [link(tmp_path).stderr, link(tmp_path).stderr] == ["", ""]
    assert {path.name for path in tmp_path.iterdir()} == {*COMMANDS, "gridweb", "gridweb-agent", "gridweb-link"}
    assert (tmp_path / "qsub").read_bytes() != before == (BIN / "qsub").read_bytes()
    assert (tmp_path / "gridweb").samefile(BIN / "gridweb")


@pytest.mark.parametrize("name", ["qstat", "gridweb-agent"])
@pytest.mark.parametrize("make", [partial(shutil.copy, "/bin/true"), partial(os.symlink, "/bin/true"), os.mkfifo])
def test_another_programs_command_is_left_alone(tmp_path, name, make):
    make(tmp_path / name)
    done = link(tmp_path)
    assert (done.returncode, list(tmp_path.iterdir())) == (1, [tmp_path / name])
    assert f"{tmp_path}/{name} is another program's" in done.stderr
    assert "File exists" in link(tmp_path / name).stderr


def test_an_agent_that_cannot_renew_its_commands_runs_jobs_all_the_same(unstarted):
    unstarted.start("--no-agent")
    unstarted.directory.chmod(0o755)  # so that SGE_ROOT lies in the agent's data directory
    commands = unstarted.directory / "node1/root/bin" / architecture()
    commands.mkdir(parents=True)
    (commands / "qstat").symlink_to(BIN / "qstat")
    (commands / f"{COMMANDS[0]}.new").mkdir()  # in the way of the draft
    unstarted.start_agent("node1")
    unstarted.run("qsub", "-cwd", "-sync", "y", stdin="test -L $SGE_BINARY_PATH/qstat")
    assert "cannot renew the jobs' q-commands" in (unstarted.directory / "node1/agent.log").read_text()


def test_pythons_path_may_hold_a_space(tmp_path, monkeypatch):
    (python := tmp_path / "my python").write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    python.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(python))
    launchers.write_all(tmp_path)
    env = OTHER_PYTHON | {"GRIDWEB_URL": "nonsense"}
    done = subprocess.run([tmp_path / "qstat"], env=env, capture_output=True, text=True, check=False)
    assert done.stderr.startswith("error: ")
