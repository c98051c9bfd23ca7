"""Submit options: reading them, and laying one source over another."""

from collections import deque
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gridweb.language.directives import changed_spec, spec_from_fields
from gridweb.language.errors import Invalid
from gridweb.language.option_sources import MAX_OPTIONS, BadOption, BadValue, Reader, gather, split_words
from gridweb.language.option_values import parse_moment
from gridweb.language.options import OPTIONS, UNSUPPORTED, Surroundings
from gridweb.language.spec import JobSpec, Parallel
from gridweb.language.validation import checked

FILES = {"more": "-N included\n-@ last", "last": "-A deep", "loop": "-@ loop"}
AROUND = Surroundings("/work", UTC, lambda: {"COLOUR": "red"}, FILES.__getitem__)
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)


def fields(*sources):
    return gather([Reader(AROUND.read_file).file(source) for source in sources], AROUND).fields


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("-l gpu,h_rt=1 -l h_rt=2", {"resources": {"gpu": "TRUE", "h_rt": "2"}}),
        ("-soft -l a=1 -q x -hard -q y", {"soft_resources": {"a": "1"}, "soft_queues": ["x"], "queues": ["y"]}),
        ("-pe mpi -8", {"parallel": Parallel("mpi", "-8")}),
        ("-p -5 -j YES -r no", {"priority": -5, "merge": True, "rerun": False}),
        ("-m e -m b,a", {"mail_when": "abe"}),
        ("-m e -m n", {"mail_when": ""}),
        ("-v COLOUR,UNSET,A=b=c,B=", {"env": {"COLOUR": "red", "UNSET": "", "A": "b=c", "B": ""}}),
        ("""-v "A='x,y',B=it's" """, {"env": {"A": "x,y", "B": "it's"}}),
        ("-ac a=1,b -dc a -ac c=3", {"context": {"b": "", "c": "3"}}),
        ("-ac a=1 -sc b=2", {"context": {"b": "2"}}),
        ("-hold_jid 1,step_* -hold_jid 07 -hold_jid_ok 3", {"after": ["1", "step_*", "7"], "after_success": [3]}),
        ("-wd /a -cwd", {"workdir": "/work"}),
        ("-wd logs", {"workdir": "/work/logs"}),
        ("-wd $HOME/logs", {"workdir": "$HOME/logs"}),
        ("-N early -h -clear -A late", {"account": "late"}),
        ("-@ more -N after", {"name": "after", "account": "deep"}),
        ("-pty no", {}),
        ("-ckpt a -c x -c n", {"checkpoint": None, "checkpoint_when": "", "checkpoint_interval": 0}),
        ("-R y -js 5 -ot 7", {"reserve": True, "job_share": 5, "override_tickets": 7}),
        ('-o "a b#c" # -N comment', {"stdout": "a b#c"}),
    ],
)
def test_options_become_fields(line, expected):
    assert fields(line) == expected


def test_a_later_source_replaces_the_queues_and_adds_to_the_predecessors():
    assert fields("-q a -soft -q s -hold_jid 1", "-q b\n-q c -hold_jid 2") == {
        "queues": ["b", "c"],
        "after": ["1", "2"],
    }


def test_soft_ends_with_its_line_unless_it_ends_the_line():
    assert fields("-soft -l a\n-l b").keys() == {"soft_resources", "resources"}
    assert fields("-soft\n-l a\n-l b\n-hard\n-l c") == fields("-soft -l a,b -hard -l c")


@pytest.mark.parametrize(
    "line", ["-j maybe", "-p 1025", "-a 13010000", "-m x", "-R x", "-js -5", "-pe a 0", "-v =1", "-w x"]
)
def test_a_bad_value_is_refused_with_its_option(line):
    with pytest.raises(BadValue, match=line):
        fields(line)


@pytest.mark.parametrize("flag", [*UNSUPPORTED, "-bogus", "-N", "stray"])
def test_a_bad_option_is_refused_by_name(flag):
    with pytest.raises(BadOption, match=flag):
        fields(flag)


def test_endless_input_is_refused():
    with pytest.raises(BadOption, match="names itself"):
        fields("-@ loop")
    with pytest.raises(BadOption, match=str(MAX_OPTIONS)):
        fields("-h\n" * (MAX_OPTIONS + 1))


def test_a_time_is_read_in_the_users_zone():
    assert (
        parse_moment("203007011200.30", ZoneInfo("Europe/Berlin"))
        == datetime(2030, 7, 1, 10, 0, 30, tzinfo=UTC).timestamp()
    )
    assert parse_moment("3007011200", UTC) == parse_moment("203007011200", UTC)


def test_given_fields_win_over_a_scripts_lines_and_lists_merge_by_name():
    script = "\ufeff#$ -N script -cwd -V -j y\r\n#$ -l h_rt=60,h=a -v A=1,B\r\ntrue\r\n"
    spec = spec_from_fields({"script": script, "merge": False, "resources": {"h_rt": 5}, "env": {"B": "2"}})
    assert (spec.name, spec.workdir, spec.merge) == ("script", None, False)
    assert (list(spec.resources.items()), spec.env) == ([("h", "a"), ("h_rt", 5)], {"A": "1", "B": "2"})


@pytest.mark.parametrize("option", ["-sync y", "-@ file", "-b y", "-verify", "-bogus"])
def test_a_line_that_needs_qsub_is_refused_elsewhere(option):
    with pytest.raises(Invalid, match=option) as refusal:
        spec_from_fields({"script": f"#$ {option}\ntrue"})
    assert refusal.value.field == "script"


def test_a_change_replaces_only_the_given_fields_and_checks_their_types():
    spec = JobSpec(command="true", hold=True, priority=-1)
    assert changed_spec(spec, {"priority": 0}) == JobSpec(command="true", hold=True)
    with pytest.raises(Invalid, match="priority"):
        changed_spec(spec, {"priority": "high"})


VALUES = st.sampled_from(["y", "n", "0", "7", "-3", "2-8", "a=1,b", "x:y", "01020304", "NONE", "e", ",", "", "²"])
WORDS = st.lists(st.sampled_from(sorted(OPTIONS.keys() - {"-@"})) | VALUES | st.text(max_size=6), max_size=8)
SOUND_LINES = st.lists(
    st.sampled_from(["-N a", "-N b", "-l x=1", "-l x=2,y", "-q a", "-v A=1", "-h", "-cwd", "-m e", "-clear", "-t 1-4"])
)


@seeded
@given(WORDS)
def test_any_words_give_a_job_or_a_refusal(words):
    try:
        request = gather([Reader(AROUND.read_file).command_line(deque(words))], AROUND)
        checked(JobSpec(command="true", **request.fields))
    except Invalid as refusal:
        assert refusal.message


@seeded
@given(SOUND_LINES, st.sampled_from(["\n", "\r\n", "\r", " \t# note\n\n"]), st.sampled_from(["", "\ufeff"]))
def test_a_script_means_what_the_same_command_line_does_however_it_was_saved(lines, ending, mark):
    reader = Reader(AROUND.read_file)
    script = reader.script(mark + "".join(f"#$ {line}{ending}" for line in lines), "#$")
    assert gather([script], AROUND) == gather([reader.command_line(deque(" ".join(lines).split()))], AROUND)


@seeded
@given(st.lists(st.text(st.characters(exclude_characters="'\n"))))
def test_quoted_words_come_back_as_they_were(words):
    assert list(split_words(" ".join(f"'{word}'" for word in words))) == words
