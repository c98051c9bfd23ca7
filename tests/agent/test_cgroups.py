"""A directory stands in for a kernel with the cpu and memory controllers, which few test machines delegate."""

import os
from pathlib import Path

import pytest

from gridweb_agent.shepherd import cgroups

FILES = "cgroup.procs", "cgroup.subtree_control", "cgroup.type", "cpu.weight", "memory.events"
MEMORY = "memory.max", "memory.swap.max", "memory.oom.group"


@pytest.fixture
def mount(tmp_path, monkeypatch):
    def make_cgroup(path, *_, mkdir=os.mkdir):
        mkdir(path)
        for name in FILES + MEMORY:
            Path(path, name).touch()

    (tmp_path / "cgroup.subtree_control").write_text("cpu io memory\n")
    monkeypatch.setattr(os, "mkdir", make_cgroup)
    return tmp_path


def test_cpu_is_shared_by_slots(mount):
    cgroup, weight = cgroups.Cgroup.join(str(mount), "a"), mount / "gridweb-a" / "cpu.weight"
    for slots, expected in (1, ""), (4, "400"), (500, "10000"), (1, "100"):
        cgroup.begin(slots, None)
        assert (weight.read_text(), cgroup.limited) == (expected, None)


def test_a_memory_limit_gets_a_cgroup_that_the_shepherd_stays_out_of(mount):
    cgroup = cgroups.Cgroup.join(str(mount), "a")
    cgroup.begin(2, 2.0**30)
    limited = Path(cgroup.limited)
    values = [(limited / name).read_text() for name in (*MEMORY, "cpu.weight", "cgroup.procs")]
    assert values == [str(2**30), "0", "1", "200", ""]
    (limited / "cgroup.procs").write_text("17\n")
    assert 17 in cgroup.pids()
    for events, own_fault in ("max 9\noom 0\noom_kill 1\n", False), ("max 9\noom 1\noom_kill 3\n", True):
        (limited / "memory.events").write_text(events)
        assert cgroup.ran_out_of_memory() == own_fault


@pytest.mark.parametrize(
    ("own", "controllers", "parent"),
    [("/unit/agent", "cpu memory", "/unit"), ("/unit", "cpu memory", "/gridweb"), ("/unit", "", "/unit")],
)
def test_shepherds_go_where_controllers_can_be_handed_down(mount, monkeypatch, own, controllers, parent):
    Path(f"{mount}{own}").mkdir(parents=True)
    (mount / "cgroup.subtree_control").write_text(controllers)
    told = {"/proc/self/mounts": f"none {mount} cgroup2 rw 0 0\n", "/proc/self/cgroup": f"0::{own}\n"}
    monkeypatch.setattr(cgroups, "read", lambda path, read=cgroups.read: told.get(path, "").encode() or read(path))
    assert cgroups.find_parent() == f"{mount}{parent}"
