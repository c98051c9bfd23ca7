"""What the front end sends unasked, and how it reads an answer."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from gridweb.commands import views
from gridweb_client import connection, front, places

SCRIPT = "#!/bin/sh\ntrue\n"


@pytest.fixture
def sent(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(front, "_environment", lambda: {"HOME": "/home/alice", "COLOUR": "red"})
    for name, text in {"job": SCRIPT, "other": SCRIPT, "data": "secret"}.items():
        (tmp_path / name).write_text(text)
    os.mkfifo("pipe")

    def invocation(line):
        monkeypatch.setattr(sys, "argv", line.split())
        return front._invocation(sys.argv[0])

    return invocation


@pytest.mark.parametrize("line", ["qsub job", "qsub -cwd -N name job other", "qsub -o other -S other job data"])
def test_a_script_goes_with_the_first_request(sent, line):
    assert sent(line)["files"] == {"job": SCRIPT}


@pytest.mark.parametrize("line", ["qsub", "qsub data job", "qsub -b y cat job", "qsub pipe", "qsub .", "qdel job"])
def test_any_other_file_waits_until_it_is_asked_for(sent, line):
    assert sent(line)["files"] == {}


@pytest.mark.parametrize(("line", "whole"), [("qsub -V job", True), ("qsub job", False), ("qstat -V", False)])
def test_the_whole_environment_goes_only_with_a_job_that_exports_it(sent, line, whole):
    assert (sent(line)["whole_env"], "COLOUR" in sent(line)["env"]) == (whole, whole)


def test_each_file_of_defaults_goes_once(sent, tmp_path, monkeypatch):
    (tmp_path / ".sge_request").write_text("-N home")
    assert sent("qsub")["files"] == {"~/.sge_request": "-N home"}
    (tmp_path / "work").mkdir()
    monkeypatch.chdir("work")
    monkeypatch.setenv("HOME", f"{tmp_path}/")
    (tmp_path / "work/.sge_request").write_text("-N here")
    (tmp_path / "work/.sge_qstat").mkdir()
    assert sent("qsub")["files"] == {"~/.sge_request": "-N home", ".sge_request": "-N here"}
    assert sent("qstat")["files"] == {}


def test_without_the_variable_home_is_the_accounts(monkeypatch):
    monkeypatch.delenv("HOME", raising=False)
    assert places.at_home(".sge_request") == str(Path.home() / ".sge_request")


def test_the_zone_is_the_variables_or_else_the_hosts(sent, tmp_path, monkeypatch):
    monkeypatch.setattr(front, "ZONE_LINK", str(tmp_path / "localtime"))
    monkeypatch.setenv("TZ", ":Asia/Tokyo")
    assert sent("qstat")["zone"] == "Asia/Tokyo"
    monkeypatch.delenv("TZ")
    assert sent("qstat")["zone"] == ""
    (tmp_path / "zoneinfo/Europe").mkdir(parents=True)
    (tmp_path / "zoneinfo/Europe/Paris").touch()
    (tmp_path / "chosen").symlink_to("zoneinfo/Europe/Paris")
    (tmp_path / "localtime").symlink_to("chosen")
    assert sent("qstat")["zone"] == "Europe/Paris"


def test_it_starts_without_the_standard_librarys_wrappers():
    probe = "import sys; sys.path += sys.argv[1:]; import gridweb_client.front; print(*sys.modules)"
    command = sys.executable, "-IS", "-c", probe, Path(front.__file__).parents[1]
    assert not {"os", "socket", "json", "re"} & set(subprocess.check_output(command, text=True).split())


@pytest.mark.parametrize(
    ("lines", "printed"),
    [([], b""), ([""], b"\n"), (['{"a"', "é\udcff\r"], b'{"a"\n\xc3\xa9\xff\r\n'), (["\ud800"], b"\\ud800\n")],
)
def test_output_arrives_byte_for_byte(lines, printed):
    answer = connection._content(200, views._answer(lines, stderr="a\nb\n").content)
    assert (bytes(answer.get("stdout", b"")), answer["stderr"]) == (printed, "a\nb\n")
