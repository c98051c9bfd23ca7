from collections import deque

import pytest
from hypothesis import given, settings
from hypothesis import strategies as some

from gridweb.language.directives import spec_from_fields
from gridweb.language.errors import Invalid, NotFound
from gridweb.language.option_sources import Reader, gather
from gridweb.language.option_writing import WRITERS, command_line, with_field, with_resources
from gridweb.language.options import Surroundings
from gridweb.language.spec import JobSpec, Parallel
from gridweb.services import templates
from gridweb.services.slips import find_slips
from support.cluster import ALICE, BOB


@pytest.mark.parametrize(
    ("script", "field", "arguments", "expected"),
    [
        ("#!/bin/sh\ntrue", "name", ["a"], "#!/bin/sh\n#$ -N a\ntrue"),
        ("#$ -N a -j y  # why\n#$ -N b\ntrue", "name", ["c"], "#$ -N c -j y # why\ntrue"),
        ("#$   -j   y\n#$ -h\ntrue", "hold", None, "#$   -j   y\ntrue"),
        ("#$ -cwd", "workdir", ["/a b"], '#$ -wd "/a b"'),
        ("#$ -soft\n#$ -q wish", "queues", ["need"], "#$ -soft\n#$ -q wish\n#$ -hard -q need"),
        ("#$ -bogus\n#$ -N a", "name", ["b"], "#$ -bogus\n#$ -N b"),
    ],
)
def test_a_field_is_written_into_a_script_and_the_rest_is_left(script, field, arguments, expected):
    assert with_field(script, field, arguments) == expected


def test_one_resource_is_replaced_among_others():
    script = "#$ -l mf=1G,gpu=1\n#$ -soft -l mf=8G"
    assert with_resources(script, ["mf"], "mf=2G") == "#$ -l gpu=1 -l mf=2G\n#$ -soft -l mf=8G"
    assert with_resources(script, ["mf"], "", others=True) == "#$ -l mf=1G\n#$ -soft -l mf=8G"


@given(some.text(" \t'\"#$\\-aé", max_size=12))
@settings(max_examples=200, derandomize=True, deadline=None)
def test_any_text_on_one_line_reads_back_as_it_was_written(text):
    assert spec_from_fields({"script": with_field("true", "workdir", [f"/{text}"])}).workdir == f"/{text}"


def test_a_line_break_cannot_be_written_into_an_option():
    with pytest.raises(Invalid, match="line break"):
        with_field("true", "name", ["a\nreboot"])


def test_a_jobs_command_line_asks_for_the_same_job():
    spec = JobSpec(name="a", parallel=Parallel("mpi", "2-8"), resources={"h_rt": "60"}, soft_resources={"arch": "x"})
    spec.queues, spec.hold, spec.rerun, spec.priority, spec.after, spec.verify = ["q"], True, False, -5, ["b"], "warn"
    settings = Reader(str).command_line(deque(command_line(spec)))
    assert JobSpec(**gather([settings], Surroundings(None, None, dict, str)).fields) == spec


def test_a_copy_of_a_job_has_a_way_to_keep_every_field():
    kept_beside = {"script", "command", "script_name", "args", "use_shell", "env", "submit_env", "start_after"}
    kept_beside.add("deadline")
    assert set(JobSpec.__struct_fields__) - WRITERS.keys() == kept_beside | {"attachment", "error_state"}  # for scripts


def test_the_usual_slips_are_named_and_sound_requests_are_not(played):
    played.submit(name="mine")
    played.submit(BOB, name="his")
    for options, advice in {
        "-l h_vmem=4": "Did you mean 4G?",
        "-soft -l mf=4000": "Did you mean 4000M?",
        "-l h_rt=24": "24:00:00",
        "-wd $PWD/out": "Use -cwd",
        "-o log.$SGE_TASK_ID": "$SGE_TASK_ID is not replaced in -o",
        "-hold_jid his": "matches none",
        "-hold_jid 99": "names no job",
        "-h\n#SBATCH -n 4": "another scheduler's",
        "-h\n  #$ -N late": "is not read",
    }.items():
        (slip,) = find_slips(ALICE, spec_from_fields({"script": f"#$ {options}\n"}))
        assert advice in slip.message
    sound = "#$ -l h_vmem=4G,mf=4000000000,h_rt=3600,h_core=0 -o $HOME/$JOB_ID.$TASK_ID -hold_jid m*,2\necho $PWD\n"
    assert find_slips(ALICE, spec_from_fields({"script": sound})) == []


def test_templates_are_private_and_saving_again_replaces(played):
    for command in "true", "false":
        templates.save_template(ALICE, "nightly", JobSpec(command=command))
    assert templates.get_template(ALICE, "nightly").command == "false"
    assert templates.list_templates(BOB) == []
    for use in templates.get_template, templates.delete_template:
        with pytest.raises(NotFound):
            use(BOB, "nightly")
    templates.delete_template(ALICE, "nightly")
    assert templates.list_templates(ALICE) == []
