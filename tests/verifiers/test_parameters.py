from datetime import UTC

import pytest
from msgspec.structs import replace

from gridweb.language.errors import Denied, Invalid, Unavailable
from gridweb.language.jsv import Failed, Question, Submitter
from gridweb.language.jsv.parameters import parameters_of, with_parameters
from gridweb.language.spec import JobSpec, Parallel

ALICE = Submitter("alice", "staff", "master", UTC)
PLAIN = JobSpec(command="true", name="true")
FULL = replace(
    PLAIN,
    args=["a b", "c"],
    start_after=1893499200.0,
    context={"a": "1,2", "b": ""},
    account="x",
    workdir="/work",
    stdin="/i",
    stdout="/o",
    stderr="node1:/e,/f",
    after=["1", "other"],
    after_tasks=["2"],
    after_failure=[3],
    after_success=[4],
    hold=True,
    merge=True,
    resources={"h_rt": "60"},
    soft_resources={"arch": "lx*"},
    mail_when="be",
    mail_to=["a@b", "c"],
    master_queues=["m.q"],
    notify=True,
    name="n",
    priority=-5,
    project="p",
    max_running=2,
    binding="pe striding:2:3:0,1",
    parallel=Parallel("smp", "2-4"),
    queues=["all.q@node1", "b.q"],
    soft_queues=["all.q"],
    rerun=True,
    use_shell=False,
    interpreter="/bin/sh",
    tasks="1-9:2",
    verify="warn",
)


def answered(spec, *lines, result="RESULT STATE CORRECT"):
    return Question(spec, ALICE, "server", 7).answered("/jsv", [*lines, result])


def test_a_plain_job_is_told_as_grid_engine_tells_it():
    told = "|".join(line.removeprefix("PARAM ") for line in Question(PLAIN, ALICE, "server", 7).parameters)
    assert told == (
        "VERSION 1.0|CONTEXT server|CLIENT qmaster|USER alice|GROUP staff|JOB_ID 7|CMDNAME true|CMDARGS 0"
        "|A sge|b y|M alice@master|N true"
    )


@pytest.mark.parametrize("binding", [FULL.binding, "set linear:2", "env linear:slots", "set explicit:0,1:1,2"])
def test_every_parameter_can_be_set_and_deleted(binding):
    full = replace(FULL, binding=binding)
    told = parameters_of(full, UTC, with_account=True)
    assert with_parameters(PLAIN, {}, told, UTC) == full
    deleted = dict.fromkeys(told.keys() - {"CMDNAME", "b", "N"}, "")
    assert with_parameters(full, told, deleted, UTC) == replace(PLAIN, name="n")


def test_what_a_verifier_only_repeats_stays_exactly_as_it_was():
    spec = replace(PLAIN, tasks="3,7,20-30", parallel=Parallel("smp", "2,8"), args=["a\nb"], env={"A": "\\n\n"})
    question = Question(spec, ALICE, "server")
    assert question.answered("/jsv", [*question.parameters, *question.variables, "RESULT STATE CORRECT"]) == spec
    assert answered(spec, "PARAM CMDARG1 more").args == ["a\nb", "more"]


def test_variables_are_added_changed_and_deleted():
    spec = replace(PLAIN, env={"A": "1", "B": "2"})
    assert answered(spec, "ENV DEL A", "ENV MOD B two\\nlines", "ENV ADD C").env == {"B": "two\nlines", "C": ""}


def test_a_submitters_text_cannot_pose_as_the_protocol():
    forged = "x\nPARAM USER root"
    question = Question(replace(PLAIN, args=[forged], name=forged, env={forged: forged}), ALICE, "server")
    assert not any("\n" in line for line in question.parameters + question.variables)
    for value in "x|y,h_rt=1", "x|y h_rt=1":
        with pytest.raises(Invalid, match="two requests"):
            Question(replace(PLAIN, resources={"arch": value}), ALICE, "server")


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("PARAM USER", "USER"),
        ("PARAM USER root", "USER"),
        ("PARAM c_occasion q", "c_occasion"),
        ("PARAM colour red", "colour"),
        ("PARAM p high", "high"),
        ("PARAM b n", "'b'"),
        ("PARAM t_min 0", "t_min"),
        ("PARAM binding_strategy odd", "binding_strategy"),
        ("ENV SET A 1", "SET"),
    ],
)
def test_a_bad_change_is_refused_by_name(line, named):
    with pytest.raises(Failed, match=named):
        answered(PLAIN, line)


def test_asking_for_nothing_is_no_change():
    assert answered(PLAIN, "PARAM R n", "PARAM js 0", "PARAM ckpt", "PARAM USER alice") == PLAIN


@pytest.mark.parametrize(
    ("result", "refusal", "message"),
    [
        ("RESULT STATE REJECT", Denied, "JSV rejected job"),
        ("RESULT STATE REJECT_WAIT try later", Unavailable, "try later"),
        ("RESULT STATE PERHAPS", Failed, "PERHAPS"),
    ],
)
def test_other_results_refuse_the_job(result, refusal, message):
    with pytest.raises(refusal, match=message):
        answered(PLAIN, result=result)
