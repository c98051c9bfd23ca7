"""What a user names, links or sets gives them none of a root agent's rights."""

import os
import pwd
from pathlib import Path

import pytest

from gridweb_agent.wire import Hook

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can start a job as another user")


@pytest.fixture(scope="module")
def vault(node):
    """Open to root and its group, with a file that would be anyone's if they could reach it."""
    path = node.directory / "vault"
    path.mkdir(0o770)
    (path / "file").write_text("#!/bin/sh\necho kept\n")
    (path / "file").chmod(0o777)
    (node.work / "door").symlink_to(path)
    yield path
    assert [(each.name, each.read_text()) for each in path.iterdir()] == [("file", "#!/bin/sh\necho kept\n")]


@pytest.mark.parametrize(
    ("field", "path", "failure"),
    [
        ("workdir", "door", "workdir"),
        ("stdout", "door/", "output"),
        ("stdout", "door/new", "output"),
        ("stderr", "../vault/file", "output"),
        ("stdin", "door/file", "stdin"),
        ("interpreter", "door/file", "shell"),
    ],
)
def test_no_path_of_a_job_is_reached_as_root(node, vault, field, path, failure):
    end = node.ended(node.submit("echo spoilt", owner="nobody", merge=False, **{field: f"{node.work}/{path}"}))
    assert (end.failure, end.reason.endswith("Permission denied")) == (failure, True)


def test_output_that_is_swapped_for_a_link_is_not_read_as_root(node, vault):
    node.ended(node.submit("ln -sf door/file swapped", owner="nobody", stdout="swapped"))
    assert "Permission denied" in node.read(node.work / "swapped", user="nobody").error


@pytest.mark.parametrize("script", ["ln -s {0} $TMPDIR/inside", "rmdir $TMPDIR && ln -s {0} $TMPDIR"])
def test_a_tmpdir_is_not_removed_through_a_link(node, vault, script):
    node.run(script.format(vault), owner="nobody", tmpdir=str(node.work))
    assert (vault / "file").exists()


def test_a_tmpdir_is_not_made_through_a_link_that_waits_for_it(node, vault):
    first = Path(node.run("echo $TMPDIR", owner="nobody", tmpdir=str(node.work)).strip())
    job, _, rest = first.name.partition(".")
    for later in range(1, 5):
        first.with_name(f"{int(job) + later}.{rest}").symlink_to(vault)
    made, owner = node.run('echo $TMPDIR; stat -c %u "$TMPDIR"', owner="nobody", tmpdir=str(node.work)).split()
    assert Path(made).with_suffix("").is_symlink()
    assert (int(owner), vault.stat().st_uid) == (pwd.getpwnam("nobody").pw_uid, 0)


@pytest.mark.parametrize("step", ["prolog", "pe_start", "pe_stop", "epilog", "set_token", "clear_token"])
def test_no_variable_of_a_job_reaches_a_hook_of_root_or_its_shepherd(node, step):
    seen = node.directory / f"seen-by-{step}"
    names = "PATH", "LD_LIBRARY_PATH", "BASH_ENV", "PYTHONPATH", "IFS", "TZ", "HOME", "TMPDIR", "JOB_NAME", "SGE_ROOT"
    hook = Hook(["sh", "-c", f"id -u >{seen}; cat /proc/$$/environ /proc/$PPID/environ >>{seen}"], "root")
    node.run("true", owner="nobody", user_env=dict.fromkeys(names, "/planted"), **{step: hook})
    assert seen.read_text().startswith("0\n")
    assert "SGE_ROOT=" in seen.read_text()
    assert "planted" not in seen.read_text()
