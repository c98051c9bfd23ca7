import os
import pwd

import pytest

from gridweb.dispatch import files
from gridweb.dispatch.models import HostState
from gridweb.language.errors import Unavailable
from gridweb_agent.wire import FileReply


def test_another_host_serves_a_file_only_if_it_has_it(played, monkeypatch):
    HostState.objects.filter(name="node1").update(heard=False)

    def ask(host, request):
        return FileReply("", host.encode(), error=None if request.path == "/shared" else "no such file")

    monkeypatch.setattr(files, "_ask", ask)
    assert files.read("node1", "alice", "/shared", 0, 10).data == b"node2"
    with pytest.raises(Unavailable, match="node1"):
        files.read("node1", "alice", "/local", 0, 10)


def test_a_listing_has_directories_alone_and_starts_from_the_home(cluster):
    for name in "b", "A", ".hidden", os.fsdecode(b"\xff"):
        (cluster.work / name).mkdir()
    (cluster.work / "file").touch()
    (cluster.work / "link").symlink_to("b")
    (cluster.work / "loop").symlink_to("loop")
    api = cluster.api()

    def listed(path):
        return api.get("directories", params={"path": str(path)}).json()

    assert listed(cluster.work)["directories"] == ["A", "b", "link", "\udcff", ".hidden"]
    assert listed("~")["path"] == listed("$HOME/.")["path"] == pwd.getpwuid(os.getuid()).pw_dir
    assert "Not a directory" in listed(cluster.work / "file")["error"]["message"]
    assert listed("a\0b")["error"]["code"] == "not_found"
