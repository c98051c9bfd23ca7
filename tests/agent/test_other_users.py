import os
import pwd
import signal
from pathlib import Path

import pytest

from gridweb_agent.shepherd import identity
from gridweb_agent.shepherd.failure import Failed
from gridweb_agent.wire import Hook

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can start a job as another user")


@pytest.fixture(scope="module")
def private(node):
    """A file that only root and its group may use."""
    path = node.directory / "private"
    path.write_text("kept")
    path.chmod(0o660)
    return path


def test_an_agent_without_root_acts_for_nobody_else(monkeypatch):
    monkeypatch.setattr(identity, "IS_ROOT", False)
    with pytest.raises(Failed, match="does not run as root"):
        identity.user_named("root" if os.geteuid() else "nobody")


@needs_root
@pytest.mark.parametrize("fields", [{}, {"nice": 1}], ids=["spawned", "forked"])
def test_a_job_has_the_ids_of_its_owner_and_no_others(node, fields):
    nobody = pwd.getpwnam("nobody")
    rows = node.run(command="cat", args=["/proc/self/status"], use_shell=False, owner="nobody", **fields).splitlines()
    status = {name: values for name, *values in map(str.split, rows)}
    assert status["Uid:"] == [str(nobody.pw_uid)] * 4
    assert status["Gid:"] == [str(nobody.pw_gid)] * 4
    assert set(map(int, status["Groups:"])) == set(os.getgrouplist("nobody", nobody.pw_gid))
    assert int(status["CapPrm:"][0], 16) == 0


@needs_root
@pytest.mark.parametrize(("field", "failure"), [("stdout", "output"), ("stdin", "stdin")])
def test_a_link_does_not_lend_a_job_the_rights_of_root(node, private, field, failure):
    (node.work / field).symlink_to(private)
    end = node.ended(node.submit("cat; echo spoilt", owner="nobody", **{field: field}))
    assert end.failure == failure
    assert end.reason.endswith("Permission denied")
    assert private.read_text() == "kept"


@needs_root
def test_files_are_read_with_the_rights_of_the_user(node, private):
    assert "Permission denied" in node.read(private, user="nobody").error
    (node.work / "public").write_text("shown")
    assert node.read(node.work / "public", user="nobody").data == b"shown"


@needs_root
def test_a_hook_of_root_gets_neither_the_variables_nor_the_directory_of_the_user(node):
    secrets = {"user_env": {"COLOUR": "red", "PATH": "/red"}, "submit_env": {"SGE_O_HOME": "/red"}}
    output = node.run("true", owner="nobody", epilog=Hook(["sh", "-c", "id -u; pwd -P; env"], "root"), **secrets)
    assert output.splitlines()[:2] == ["0", "/"]
    assert "JOB_NAME=job" in output
    assert "=red" not in output
    assert "/red" not in output


@needs_root
def test_a_tmpdir_is_made_and_removed_where_the_user_cannot_write(node):
    script = "mkdir -p $TMPDIR/a/b && chmod 0 $TMPDIR/a && echo $TMPDIR"
    tmpdir = node.run(script, owner="nobody", tmpdir=str(node.directory)).strip()
    assert not Path(tmpdir).exists()


@needs_root
def test_only_its_owner_reads_a_script_even_where_the_data_directory_is_closed(host):
    host.data.mkdir(0o700)
    host.start()
    sge_root, *rights = host.run('echo $SGE_ROOT; stat -c "%U %a" $JOB_SCRIPT', owner="nobody").split()
    assert rights == ["nobody", "500"]
    host.stop()
    host.eventually(lambda: not Path(sge_root).exists())


@needs_root
@pytest.mark.parametrize("busy", [False, True])
def test_a_killed_agent_leaves_nothing_outside_its_data_directory_once_its_jobs_have_ended(host, busy):
    host.data.mkdir(0o700)
    host.start()
    run = host.submit("echo $SGE_ROOT; until [ -e go ]; do sleep 0.02; done" if busy else "echo $SGE_ROOT")
    sge_root = Path(host.printed(run, "\n").strip())
    host.stop(signal.SIGKILL)
    assert sge_root.exists() or not busy
    (host.work / "go").touch()
    host.eventually(lambda: not list(sge_root.parent.glob(f"{sge_root.name}*")))


def test_another_name_for_root_is_refused(monkeypatch):
    monkeypatch.setattr(pwd, "getpwnam", lambda name: pwd.getpwuid(0))
    with pytest.raises(Failed, match="another name for root"):
        identity.user_named("toor")


@needs_root
@pytest.mark.parametrize(
    ("fields", "lacks"),
    [
        ({"owner": "no-such-user"}, True),
        ({"workdir": None}, True),
        ({"stdout": "~/log"}, True),
        ({"queue_shell": "/no/such/shell"}, True),
        ({"workdir": "/no/such/directory"}, False),
        ({"interpreter": "/no/such/shell"}, False),
        ({"refusal": "that account is another user's"}, False),
    ],
)
def test_what_the_host_lacks_is_told_from_what_the_user_got_wrong(node, fields, lacks):
    end = node.ended(node.submit("true", **{"owner": "nobody", **fields}))
    assert (bool(end.failure), end.host_lacks) == (True, lacks)
