import os
import tempfile
from pathlib import Path

import pytest
from msgspec.structs import replace

from gridweb.jobs import rows
from gridweb.language.errors import Conflict, Denied, Invalid, Unavailable
from gridweb.language.spec import JobSpec
from gridweb.services import alteration
from gridweb.services.alerts import list_alerts
from gridweb.services.submission import submit
from gridweb_client.verifier import Verifier
from support.cluster import ALICE, ROOT, targets
from support.commands import command
from support.settings import set_global
from support.verifiers import write_verifier


@pytest.fixture
def use(played, tmp_path):
    def use(*parts, **options):
        write_verifier(tmp_path / "jsv", *parts, **options)

    set_global(jsv_url=f"script:{tmp_path}/jsv")
    yield use
    set_global(jsv_url="none")


def spec_of(job):
    return rows.spec_of(job)


@pytest.mark.parametrize("shell", ["/bin/sh -eu", "/bin/bash -eu"])
def test_the_include_file_edits_lists_and_variables_and_expands_nothing(played, use, shell):
    script = """
        jsv_add_env SEEN "$(jsv_sub_get_param l_hard h_rt) $(jsv_sub_is_param l_hard h_r) $(jsv_is_param P)"
        jsv_mod_env COPY "$(jsv_get_env ODD)$(jsv_get_param CMDARG0)"
        jsv_del_env GONE
        jsv_sub_add_param l_hard h_rt 30
        jsv_sub_del_param l_hard arch
        jsv_sub_add_param q_hard all.q
        jsv_del_param o
        jsv_show_params
        jsv_show_envs
        jsv_correct
    """
    use(script, "jsv_send_env", shell=shell)
    odd = "$(false) `false` '\" * \\x"
    env = {"ODD": odd, "GONE": "1", "a;false": "1"}
    resources = {"h_rt": "0:1:0", "a": "lx*", "h_vmem": "1G"}
    spec = spec_of(played.submit(args=[odd], env=env, resources=resources, stdout="/o"))
    assert spec.env == {"ODD": odd, "a;false": "1", "SEEN": "60 false false", "COPY": odd * 2}
    assert (spec.resources, spec.queues, spec.stdout) == ({"h_rt": "30", "h_vmem": "1G"}, ["all.q"], None)
    assert spec_of(played.submit()).env == {"SEEN": " false false", "COPY": ""}


@pytest.mark.skipif(os.geteuid(), reason="needs root, to run it as another user")
def test_another_users_verifier_is_not_given_the_servers_secrets(monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "secret")
    monkeypatch.setenv("SGE_CELL", "cell")
    with tempfile.TemporaryDirectory() as directory:
        Path(directory).chmod(0o755)
        (path := Path(directory, "jsv")).write_text('echo "ERROR $USER:$SGE_CELL:$PGPASSWORD:"; read line')
        path.chmod(0o755)
        verifier = Verifier(str(path), "nobody")
        answer = verifier.verify([], [], 30)
        verifier.stop(at_once=True)
    assert answer.failure.endswith(" nobody:cell::")


def test_one_process_serves_many_jobs_until_its_file_changes(played, use):
    use('jsv_set_param N "p$$-$(jsv_get_param JOB_ID)"; jsv_correct')
    made = submit(ALICE, [JobSpec(command="true")] * 2)
    process = made[0].name.partition("-")[0]
    assert [job.name for job in made] == [f"{process}-{job.id}" for job in made]
    use("jsv_reject no more")
    with pytest.raises(Denied, match="no more"):
        played.submit()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("exit 3", "ended without an answer"),
        ("sleep 60", "no answer within 1 s"),
        ("echo rubbish", "rubbish"),
        ("cat /dev/zero", "printed more than"),
        ("echo ERROR it broke", "it broke"),
        ("jsv_del_param USER", "USER"),
    ],
)
def test_a_fault_fails_that_submission_alone_and_is_an_alert(played, use, fault, message):
    set_global(qmaster_params=f"JSV_TIMEOUT={1 if 'sleep' in fault else 30}")
    use(f'if [ "$(jsv_get_param N)" = bad ]; then {fault}; fi; jsv_correct')
    with pytest.raises(Unavailable, match=message):
        played.submit(name="bad")
    assert message in list_alerts(ROOT)[0].message
    set_global(qmaster_params="none")
    played.submit()
    assert list_alerts(ROOT) == []


@pytest.mark.parametrize("afterwards", ["exit", "echo RESULT STATE REJECT stale"])
def test_what_a_verifier_does_after_its_answer_does_not_harm_the_next_job(played, use, afterwards):
    use(f"jsv_accept; {afterwards}")
    assert [played.submit(), played.submit()] == [1, 2]


def test_a_missing_verifier_lets_nothing_through(played, use):
    with pytest.raises(Unavailable, match="No such file"):
        played.submit()


def test_a_bad_name_can_be_mended_and_the_result_is_checked(played, use):
    use('jsv_set_param N "j$(jsv_get_param N)"; jsv_set_param p "$(jsv_get_param CMDARG0)"; jsv_correct')
    assert spec_of(played.submit(name="1st")).name == "j1st"
    with pytest.raises(Invalid, match="Colon"):
        played.submit(name="a:b")
    with pytest.raises(Denied, match="operator"):
        played.submit(args=["100"])


def test_a_refusal_in_a_list_names_the_job_and_makes_none(use):
    use('if [ "$(jsv_get_param N)" = bad ]; then jsv_reject; fi; jsv_accept')
    with pytest.raises(Denied) as refusal:
        submit(ALICE, [JobSpec(command="good"), JobSpec(command="bad")])
    assert (refusal.value.field, rows.jobs_where("TRUE")) == ("[1]", [])


def test_a_repeated_key_gives_the_same_job_whatever_the_verifier_would_say(use):
    use("jsv_set_param N first; jsv_correct")
    made = submit(ALICE, [JobSpec(command="true")], "key")
    use("jsv_reject")
    assert submit(ALICE, [JobSpec(command="true")], "key") == made
    with pytest.raises(Conflict):
        submit(ALICE, [JobSpec(command="false")], "key")


def test_copies_are_verified_and_alterations_are_limited(played, use):
    use("jsv_accept")
    job = played.submit()
    set_global(jsv_allowed_mod="N,l_hard")
    assert "does not allow: h" in command("qhold 1").out
    alteration.alter(ALICE, targets(job), lambda spec: replace(spec, name="new", resources={"h_rt": 5}))
    with pytest.raises(Denied, match=r"does not allow: A,o,v$"):
        alteration.alter(ALICE, targets(job), lambda spec: replace(spec, account="x", stdout="/o", env={"A": "1"}))
    use("jsv_reject no copies")
    with pytest.raises(Denied, match="no copies"):
        alteration.resubmit(ALICE, job)
