import json
import re
from pathlib import Path

import pytest

from gridweb.cluster.current import current
from gridweb.commands.qconf import USAGE
from gridweb.commands.qconf.options import OPTIONS

SAMPLES = Path(__file__).with_name("samples")
# What Grid Engine 8.1.9 printed, in an order in which it loads: the file, how to load it, and how to show it.
EXPORT = [
    ("complexes", "-Mc", "-sc"),
    ("access-list", "-Au", "-su staff"),
    ("project", "-Aprj", "-sprj wing"),
    ("user", "-Auser", "-suser user1"),
    ("pe", "-Ap", "-sp tight"),
    ("checkpoint", "-Ackpt", "-sckpt app"),
    ("calendar", "-Acal", "-scal nights"),
    ("host-group", "-Ahgrp", "-shgrp @big"),
    ("queue", "-Aq", "-sq work.q"),
    ("quota-sets", "-Arqs", "-srqs"),
    ("share-tree", "-Astree", "-sstree"),
    ("scheduler", "-Msconf", "-ssconf"),
    ("global", "-Mconf", "-sconf"),
    ("node2", "-Aconf", "-sconf node2"),
]


def sample(name):
    return (SAMPLES / name).read_text()


def edited(text, **settings):
    for key, value in settings.items():
        text, count = re.subn(rf"(?m)^{key} .*$", f"{key} {value}", text)
        assert count == 1
    return text


@pytest.fixture
def site(qconf):
    for name, load, _ in EXPORT:
        said = qconf(load, name, file=sample(name))
        assert said.status == 0, said.err


@pytest.mark.parametrize(
    "saved",
    [
        str,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "# a note\n\n" + re.sub(r"(?m)^(.*[^\\\n])$", "  \\1\t\n", text).rstrip(),
    ],
    ids=["as written", "by Windows", "by hand"],
)
def test_grid_engines_files_load_and_are_shown_again_byte_for_byte(qconf, saved):
    for name, load, show in EXPORT:
        said = qconf(load, name, file=saved(sample(name)))
        assert said.status == 0, said.err
        assert qconf(*show.split()).out + "\n" == sample(name)


def test_a_host_loads_with_the_load_values_that_grid_engine_shows(site, qconf, setting):
    assert qconf("-Me", "f", file=sample("host")).err == 'boss@master modified "node1" in exechost list'
    assert setting("complex_values", "-se", "NODE1.example.org") == "gpu=2,scratch=100G"
    assert setting("load_values", "-se", "node1") == "NONE"


def test_an_instance_is_shown_with_its_own_values(site, qconf):
    assert qconf("-sq", "work.q@node2").out + "\n" == sample("instance")
    assert re.findall(r"hostname +(\S+)", qconf("-sq", "w*@@big").out) == ["node2", "node3"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"slots": "many"}, "many"),
        ({"slots": "[node1=2]"}, "no default value"),
        ({"slots": "1,[node1=2"}, "node1=2"),
        ({"slots": "1,[node1=2],[NODE1.example.org=3]"}, "two values"),
        ({"slots": "1,[@nowhere=2]"}, "@nowhere"),
        ({"slots": "1,[@allhosts=2],[@big=3]"}, 'ambiguous for host "node2"'),
        ({"pe_list": "absent"}, "absent"),
        ({"complex_values": "unheard=1"}, "unheard"),
        ({"complex_values": "gpu=lots"}, "lots"),
        ({"complex_values": "gpu=1,g=2"}, "shortcut"),
        ({"h_rt": "soon"}, "soon"),
        ({"shell_start_mode": "script_from_stdin"}, "script_from_stdin"),
        ({"hostlist": "global"}, "global"),
        ({"subordinate_list": "all.q"}, "itself"),
        ({"qname": "missing.q"}, "missing.q"),
        ({"shell": "/bin/sh\ncolour blue"}, "colour"),
        ({"shell": "/bin/sh\nslots 1"}, "more than once"),
        ({"shell": "/bin/\udcff"}, "shell"),
    ],
)
def test_a_bad_value_is_refused_by_name_and_changes_nothing(site, qconf, settings, cause):
    stamp = current().stamp
    said = qconf("-Mq", "f", file=edited(qconf("-sq", "all.q").out, **settings))
    assert (said.status, cause in said.err, current().stamp) == (1, True, stamp), said.err


@pytest.mark.parametrize("flag", ["-Mrqs", "-Mconf", "-Mc", "-Mstree"])
def test_an_empty_file_wipes_nothing(qconf, flag):
    assert qconf(flag, "global", file="\n").err == "the file is empty"


def test_a_file_that_lacks_a_line_is_refused(qconf):
    assert qconf("-Mq", "f", file="qname all.q\nslots 2").err == 'required attribute "hostlist" is missing'


@pytest.mark.parametrize(
    "argv",
    ["-dp tight", "-dul staff", "-dprj wing", "-dcal nights", "-dckpt app", "-de node1", "-dhgrp @big", "-dq all.q"],
)
def test_what_is_in_use_cannot_be_deleted(site, qconf, argv):
    said = qconf(*argv.split())
    assert said.status == 1
    assert f'"{argv.split()[1]}" is still referenced in' in said.err


@pytest.mark.parametrize(
    ("name", "line", "cause"),
    [
        ("gpu", "", "still referenced"),
        ("arch", "", "built-in"),
        ("arch", "arch a INT == YES NO 0 0", "built in"),
        ("os", "os os INT == YES NO 0 0", "debian12"),
        ("new", "new g INT == YES NO 0 0", 'both called "g"'),
        ("new", "new new STRING == YES YES NONE 0", "cannot be a consumable"),
        ("new", "new new INT >= YES YES 0 0", "only <="),
        ("new", "new new INT EXCL YES YES 0 0", "must be BOOL"),
        ("new", "new new RSMAP <= YES NO 0 0", "must be a consumable"),
        ("new", "new new INT <= NO YES 0 0", "needs a default"),
        ("new", "new new INT <= YES NO 3 0", "default"),
        ("new", "new new INT <= YES YES x 0", "default"),
        ("new", "new new INT <= YES YES 0", "columns"),
    ],
)
def test_an_unsound_list_of_complexes_is_refused(site, qconf, name, line, cause):
    said = qconf("-Mc", "f", file=re.sub(rf"(?m)^{name} .*", "", sample("complexes")) + line)
    assert (said.status, cause in said.err) == (1, True), said.err


@pytest.mark.parametrize(
    ("argv", "shown"),
    [
        ("-mattr queue slots 8 work.q", "8,[@big=8],[node3=2]"),
        ("-aattr queue slots [node1=5] work.q", "1,[@big=8],[node3=2],[node1=5]"),
        (
            "-rattr queue slots 6 work.q@node3 work.q@@allhosts work.q@node2",
            "1,[@big=8],[@allhosts=6],[node3=6],[node2=6]",
        ),
        ("-dattr queue slots [node3=2] work.q", "1,[@big=8]"),
        ("-purge queue slots work.q@@big", "1,[node3=2]"),
        ("-mattr queue priority -5 work.q", "-5"),
        ("-aattr queue pe_list smp work.q", "tight smp"),
        ("-aattr queue pe_list smp work.q@node1", "tight,[node1=smp]"),
        ("-dattr queue pe_list tight work.q", "NONE"),
        ("-mattr queue complex_values g=3 work.q", "os=debian12,gpu=3,[node2=gpu=2,os=rocky9]"),
        ("-aattr queue complex_values gpu=3 work.q", "gpu=1,os=debian12,[node2=gpu=2,os=rocky9]"),
        ("-dattr queue complex_values os work.q@node2", "gpu=1,os=debian12,[node2=gpu=2]"),
        ("-rattr queue complex_values NONE work.q", "NONE,[node2=gpu=2,os=rocky9]"),
    ],
)
def test_one_attribute_changes(site, qconf, setting, argv, shown):
    said = qconf(*argv.split())
    assert said.out.endswith('boss@master modified "work.q" in cluster queue list')
    assert setting(argv.split()[2], "-sq", "work.q") == shown


def test_attributes_come_from_a_file_and_reach_one_rule_of_a_quota_set(site, qconf, setting):
    qconf("-Mattr", "queue", "f", "all.q", file="seq_no 4\nrerun true\n")
    assert (setting("seq_no", "-sq", "all.q"), setting("rerun", "-sq", "all.q")) == ("4", "TRUE")
    qconf("-mattr", "resource_quota", "limit", "slots=9", "per_user/2")
    assert "users {*} to slots=9" in qconf("-srqs", "per_user").out


def test_leaving_the_editor_without_a_change_adds_nothing(qconf):
    assert qconf("-ap", "new", editor=str).err == "file unchanged"
    assert "new" not in qconf("-spl").out


def test_the_editor_adds_and_changes(qconf, setting):
    assert qconf("-aq", "new.q", editor=lambda text: edited(text, hostlist="node9")).status == 0
    assert qconf("-mq", "new.q", editor=lambda text: edited(text, slots=7)).status == 0
    assert setting("slots", "-sq", "new.q@node9") == "7"
    assert "node9" in qconf("-sel").out
    assert "cannot be changed" in qconf("-mq", "new.q", editor=lambda text: edited(text, qname="all.q")).err


@pytest.mark.parametrize(
    ("argv", "meanwhile"),
    [("-mq all.q", "-mattr queue slots 9 all.q"), ("-mc", "-Mc f"), ("-mstree", "-astnode /default=1")],
)
def test_an_edit_does_not_overwrite_what_changed_while_the_editor_was_open(qconf, argv, meanwhile):
    def editor(text):
        assert qconf(*meanwhile.split(), file=sample("complexes")).status == 0
        return text.replace("template", "Root") + "\n"

    assert "changed by someone else" in qconf(*argv.split(), editor=editor).err


def test_each_of_several_options_takes_effect_once_and_a_refusal_stops_only_its_own(qconf):
    said = qconf("-ao", "ann", "-dp", "absent", "-Ahgrp", "f", "-so", file="group_name @a\nhostlist NONE")
    assert (said.out, said.status) == ("ann", 1)
    assert said.err.splitlines() == [
        'boss@master added "ann" to operator list',
        'denied: parallel environment "absent" does not exist',
        'boss@master added "@a" to host group list',
    ]


def test_operators_change_only_access_lists_and_others_nothing(qconf, ann):
    assert qconf("-sql", caller=ann).out == "all.q"
    for argv in ("-dq all.q", "-am ann", "-mq all.q", "-as node9", "-dstree", "-mattr pe slots 1 smp"):
        assert qconf(*argv.split(), caller=ann).err == 'denied: "ann" must be manager for this operation'
    assert qconf("-au", "ann", "staff", caller=ann).status == 1
    qconf("-ao", "ann")
    assert qconf("-au", "ann,@wheel", "staff", caller=ann).status == 0
    assert qconf("-am", "ann", caller=ann).status == 1


def test_the_last_manager_stays(qconf):
    assert "no manager left" in qconf("-dm", "boss").err


def test_host_groups_nest_but_not_in_a_cycle(qconf):
    qconf("-Ahgrp", "f", file="group_name @room\nhostlist @allhosts node4")
    assert qconf("-shgrp_tree", "@room").out.splitlines()[:4] == ["@room", "   node4", "   @allhosts", "      node1"]
    assert qconf("-shgrp_resolved", "@room").out == "node4 node1 node2 node3"
    assert '"@room" contains' in qconf("-aattr", "hostgroup", "hostlist", "@room", "@allhosts").err


def test_share_tree_nodes_are_added_changed_and_deleted(site, qconf):
    assert qconf("-astnode", "/wing/default=4", "-mstnode", "user1=9", "-dstnode", "/default").status == 0
    assert qconf("-sst").out.splitlines() == ["Root=1", "   wing=70", "      user1=9", "      default=4"]
    assert "children" in qconf("-dstnode", "/wing").err
    assert '"nobody"' in qconf("-astnode", "/nobody=1").err
    assert "share tree" in qconf("-duser", "user1").err


def test_only_a_terminal_is_told_that_a_setting_has_no_effect(site, qconf):
    assert qconf("-mattr", "pe", "qsort_args", "a.so", "smp").err == ""
    said = qconf("-mattr", "pe", "qsort_args", "b.so", "smp", terminal=True)
    assert said.err == "warning: qsort_args of a parallel environment is stored, but has no effect"
    assert qconf("-mattr", "queue", "slots", "2", "all.q", terminal=True).err == ""


def test_every_option_that_shows_can_show_json(site, qconf):
    arguments = dict(show.partition(" ")[::2] for _, _, show in EXPORT)
    arguments |= {"-se": "node1", "-shgrp_tree": "@big", "-shgrp_resolved": "@big", "-sobjl": "queue slots 1"}
    arguments |= {"-sstnode": "/", "-rsstnode": "/"}
    for flag in (flag for flag, option in OPTIONS.items() if option.shows):
        said = qconf(flag, *arguments.get(flag, "").split(), "-json")
        assert said.status == 0
        assert [json.loads(line) for line in said.out.splitlines()]
    assert json.loads(qconf("-json", "-sq", "work.q").out)["overrides"]["slots"] == {"@big": 8, "node3": 2}


@pytest.mark.parametrize("argv", ["-km", "-tsm", "-colour", "-sp", "-json -dq all.q"])
def test_a_wrong_option_is_named_before_anything_is_done(qconf, argv):
    said = qconf("-sql", *argv.split())
    assert (said.out, said.status, argv.split()[0] in said.err) == ("", 1, True)


def test_help_lists_every_option(qconf):
    assert qconf("-help").out == USAGE
    assert all(f"[{flag}" in USAGE for flag in OPTIONS)
