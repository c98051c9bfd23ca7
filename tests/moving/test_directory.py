"""A configuration as files: export, apply, and Grid Engine's own."""

from pathlib import Path

import pytest

from gridweb.language.errors import Conflict, Denied, Invalid
from gridweb.moving import folders, grid_engine
from gridweb.services.configuration_files import ConfigurationFiles, apply, export, take_over
from support.cluster import ALICE, ROOT
from support.settings import qconf, with_values

SAMPLES = Path(__file__).parents[1] / "configuration" / "samples"
PLACES = {
    "complexes": "centry",
    "scheduler": "schedconf",
    "share-tree": "sharetree",
    "host": "execution/node1",
    "global": "configurations/global",
    "node2": "configurations/node2",
    "host-group": "hostgroups/big",
    "access-list": "usersets/staff",
    "project": "projects/wing",
    "user": "users/ann",
    "calendar": "calendars/a",
    "checkpoint": "ckpt/app",
    "pe": "pe/tight",
    "queue": "cqueues/a",
    "quota-sets": "resource_quotas/both",
}


@pytest.fixture
def files(played):
    return export().files


def applied(files, **options):
    return apply(ROOT, ConfigurationFiles(files), **options)


def told(outcome):
    return [(each.action, each.object, *each.lines) for each in outcome.differences]


def test_every_kind_survives_the_way_through_a_directory(files, tmp_path):
    samples = {path: (SAMPLES / name).read_text() for name, path in PLACES.items()}
    applied(files | samples | {"users/dot": with_values(samples["users/ann"], name="..")})
    folders.write(tmp_path, export().files)
    again, notes = folders.read(tmp_path)
    assert (again, notes) == (export().files, [])
    assert applied(again).differences == []
    saved_on_windows = {path: "\ufeff" + text.replace("\n", "\r\n\r\n") for path, text in again.items()}
    assert applied(saved_on_windows).differences == []


def test_a_dry_run_tells_the_difference_and_the_real_one_is_one_change(files):
    files["cqueues/all.q"] = with_values(files["cqueues/all.q"], h_rt="1:00:00", pe_list="smp")
    del files["pe/mpi"]
    files["operators"] = "ann\n"
    before = export()
    expected = [
        (
            "modified",
            'cluster queue "all.q"',
            "- pe_list smp mpi",
            "+ pe_list smp",
            "- h_rt INFINITY",
            "+ h_rt 1:00:00",
        ),
        ("added", 'operator "ann"'),
        ("removed", 'parallel environment "mpi"'),
    ]
    assert told(applied(files, dry_run=True)) == expected
    assert export() == before
    assert told(applied(files)) == expected
    assert (qconf("-spl"), qconf("-so")) == ("smp", "ann")
    with pytest.raises(Conflict, match="meanwhile"):
        apply(ROOT, before)
    with pytest.raises(Denied):
        apply(ALICE, ConfigurationFiles(files), dry_run=True)


def test_removing_a_host_that_has_joined_is_warned_of(files):
    del files["execution/node2"]
    files["hostgroups/@allhosts"] = "group_name @allhosts\nhostlist node1"
    (warning,) = applied(files, dry_run=True).warnings
    assert '"node2" has joined' in warning


def test_grid_engines_default_options_become_a_setting(files, tmp_path):
    folders.write(tmp_path, files)
    (tmp_path / "cell").mkdir()
    (tmp_path / "cell" / "sge_request").write_text('# ours\r\n-j y # merged\r\n\r\n-v "A=b c"\r\n')
    (tmp_path / "cell" / "sge_aliases").write_text("/tmp_mnt/ * * /\n")
    source = grid_engine.saved(tmp_path)
    taken = take_over(ROOT, ConfigurationFiles(source.files), dry_run=True)[0]
    assert told(taken) == [("modified", "the global configuration", '+ sge_request -j y -v "A=b c"')]
    assert source.notes == [f"{tmp_path}/cell/sge_aliases is not carried over"]


def test_a_kind_with_no_file_or_folder_stays(files):
    assert told(applied({"operators": "ann"})) == [("added", 'operator "ann"')]


@pytest.mark.parametrize(
    ("path", "values", "said"),
    [
        ("cqueues/all.q", {"slots": "many"}, 'cqueues/all.q: slots: "many"'),
        ("cqueues/all.q", {"colour": "red"}, 'cqueues/all.q: unknown attribute name "colour"'),
        ("cqueues/all.q", {"calendar": "absent"}, 'cqueues/all.q: calendar: calendar "absent" does not exist'),
        ("cqueues/copy", {}, "cqueues/copy: .* is also in cqueues/all.q"),
        ("queues/all.q", {}, "queues/all.q: a configuration has no such file"),
    ],
)
def test_one_bad_file_is_named_and_nothing_changes(files, path, values, said):
    before = export()
    with pytest.raises(Invalid, match=said):
        applied(files | {"operators": "ann", path: with_values(files["cqueues/all.q"], **values)})
    assert export() == before


def test_an_export_removes_its_own_stale_files_and_nothing_else(files, tmp_path):
    (tmp_path / "README").write_text("ours")
    folders.write(tmp_path, files | {"pe/old": ""})
    (tmp_path / "pe" / "smp~").write_text("a backup")
    folders.write(tmp_path, files)
    assert folders.read(tmp_path) == (files, [f"in {tmp_path}, no part of a configuration: README"])
    (tmp_path / "home" / "projects").mkdir(parents=True)
    with pytest.raises(Invalid, match="projects would be overwritten"):
        folders.write(tmp_path / "home", files)


def test_what_grid_engine_has_and_gridweb_cannot_take_is_named(files):
    odd = {"shell_start_mode": "script_from_stdin", "jc_list": "NO_JC", "seq_no": "7", "hostlist": "node1"}
    theirs = {
        "cqueues/all.q": with_values(files["cqueues/all.q"], **odd).replace("\nrerun", "\n#"),
        "resource_quotas/odd": "{\nname odd\nenabled TRUE\nlimit jcs x to slots=1\n}",
        "configurations/global": "shepherd_cmd /x\nqmaster_params ODD",
        "execution/global": files["execution/global"],
        "managers": "ann",
    }
    notes = "\n".join(take_over(ROOT, ConfigurationFiles(theirs), dry_run=False)[0].warnings)
    for named in "script_from_stdin", "jc_list", "rerun is missing", '"odd" is left out', "shepherd_cmd", "ODD":
        assert named in notes
    assert 'manager "root" stays' in notes and 'host "node2" stays' in notes
    assert "seq_no 7" in " ".join(qconf("-sq", "all.q").split())
    assert qconf("-sm").split() == ["ann", "root"]
