"""Copying, changing and running again."""

import re
import shlex

import pytest

from gridweb.cluster.kinds.people import OPERATOR
from gridweb.cluster.kinds.queues import QUEUE
from gridweb.language.errors import Invalid
from gridweb.language.spec import JobSpec
from gridweb.services import configuration, jobs, submission, templates
from gridweb.services.slips import find_slips
from support.browsing import signed_in, words
from support.cluster import ALICE, BOB, ROOT

OVER_RSS = {"failure": "limit", "reason": "killed: over h_rss 30M, used 45M", "usage": {"ru_maxrss": 45 * 1024}}


@pytest.fixture
def alice(played):
    return signed_in(ALICE)


def spec_of(job):
    return jobs.get_job(ALICE, job).spec


def ended(played, end, **fields):
    job = played.submit(**fields)
    played.settle()
    played.end(job, **end)
    return job


def test_running_again_offers_the_limit_that_ended_it_and_each_memory_asked_for(played, alice):
    job = ended(played, OVER_RSS, resources={"mf": "500M", "h_vmem": "1G"})
    offered = re.findall(r'name="resources\.(\w+)"', alice.get(f"/jobs/{job}/rerun").content.decode())
    assert offered == ["h_rss", "mem_free", "h_vmem", "h_rt"]
    alice.post(
        f"/jobs/{job}/rerun", {"key": "k", "resources.h_rss": "60M", "resources.h_vmem": "2G", "resources.h_rt": ""}
    )
    assert spec_of(2).resources == {"mf": "500M", "h_vmem": "2G", "h_rss": "60M"}


def test_gauges_are_of_the_limits_that_were_enforced(played, alice):
    configuration.update(ROOT, QUEUE, "all.q", {"h_rss": "90M"})
    killed = ended(played, OVER_RSS, resources={"mem_free": "500M"})
    within = ended(played, {"exit_status": 0, "usage": OVER_RSS["usage"]}, resources={"mem_free": "500M"})
    assert "150% of 30 MiB h_rss" in words(alice.get(f"/jobs/{killed}"))
    assert "50% of 90 MiB h_rss" in words(alice.get(f"/jobs/{within}"))
    configuration.delete(ROOT, QUEUE, ["all.q"])
    assert "9% of 500 MiB mem_free" in words(alice.get(f"/jobs/{within}"))


def test_failed_tasks_are_offered_only_if_there_are_some(played, alice):
    for status in 0, 1:
        job = ended(played, {"exit_status": status}, tasks="1-2")
        assert ("Run the failed tasks" in words(alice.get(f"/jobs/{job}/rerun"))) == bool(status)


def test_the_form_for_changes_is_for_those_who_may_make_them(played, alice):
    job, done = played.submit(hold=True, args=["secret"]), ended(played, {})
    bob, path = signed_in(BOB), f"/jobs/{job}/change"
    assert (bob.get(path).status_code, alice.get(f"/jobs/{done}/change").status_code) == (403, 409)
    configuration.create(ROOT, OPERATOR, {"bob": {}})
    assert re.search(r'name="args"[^>]* disabled></textarea>', bob.get(path).content.decode())
    assert bob.post(path, {"edited": ["name", "args"], "name": "new", "args": ""}).status_code == 403
    bob.post(path, {"edited": "name", "name": "new", "args": ""})
    assert (spec_of(job).name, spec_of(job).args) == ("new", ["secret"])


def test_a_carried_variable_gives_way_to_its_edited_line(played, alice):
    job = played.submit(script="#$ -v A=1\ntrue", env={"A": "2", "B": "3"})
    for line, expected in ("A=1", {"A": "2", "B": "3"}), ("A=4", {"A": "4", "B": "3"}), ("B=5", {"B": "5"}):
        copy = alice.post(f"/submit?job={job}", {"script": f"#$ -v {line}\ntrue"})["Location"]
        assert spec_of(int(copy.removeprefix("/jobs/"))).env == expected
    verdict = alice.post(f"/submit/check?job={job}", {"script": "#$ -v A=4\ntrue"}).json()["parts"]["verdict"]
    assert ("B=3" in verdict, "A=2" in verdict) == (True, False)


def test_the_preview_judges_predecessors_as_submitting_does(played):
    failed, array = ended(played, {"exit_status": 1}), played.submit(tasks="1-5", hold=True)
    for fields in {"after_success": [99999]}, {"after_tasks": [array], "tasks": "1-3"}:
        with pytest.raises(Invalid) as refusal:
            played.submit(**fields)
        with pytest.raises(Invalid, match=re.escape(refusal.value.message)):
            submission.preview(ALICE, JobSpec(command="true", **fields))
    lost, met = (JobSpec(command="true", **{field: [failed]}) for field in ("after_success", "after_failure"))
    assert [submission.preview(ALICE, spec).standing for spec in (lost, met)] == ["never", "runnable"]
    assert [[slip.field for slip in find_slips(ALICE, spec)] for spec in (lost, met)] == [["after_success"], []]
    assert [played.job(job.id).state for job in submission.submit(ALICE, [lost, met])] == ["deleted", "waiting"]


def test_line_breaks_in_arguments_outlast_a_copy_and_a_change(played, alice):
    args = ["a\nb", "c\rd", "\udcff"]
    job = played.submit(script="true", args=args, hold=True)
    alice.post(f"/submit?job={job}", {"script": "true", "args": shlex.join(["a\r\nb", "c\r\nd", "?"])})
    alice.post(f"/jobs/{job}/change", {"edited": "args", "args": "'a\r\nb' more"})
    assert (spec_of(2).args, spec_of(job).args) == (args, ["a\nb", "more"])


@pytest.mark.parametrize(
    ("action", "form", "changed"),
    [("rerun", {"key": "k", "resources.mem_free": "8"}, 2), ("change", {"edited": "memory", "memory": "8"}, 1)],
)
def test_a_new_slip_stops_a_rerun_or_a_change_once(played, alice, action, form, changed):
    job = played.submit(hold=True, resources={"h_rt": "5"})
    warning = alice.post(f"/jobs/{job}/{action}", form).content.decode()
    assert ("Did you mean 8G?" in warning, "h_rt" in warning, spec_of(job).resources) == (True, False, {"h_rt": "5"})
    alice.post(f"/jobs/{job}/{action}", form | {"warned": re.search(r'name="warned" value="(\w+)"', warning)[1]})
    assert spec_of(changed).resources["mem_free"] == "8"


def test_slots_are_a_resource_until_a_parallel_environment_is_chosen(played, alice):
    def check(**form):
        return alice.post("/submit/check", {"script": "#$ -l slots=2\n", **form}).json()

    assert (check()["values"]["slots"], check()["values"]["resources"]) == ("2", "")
    assert check(edited="slots", slots="4")["script"] == "#$ -l slots=4\n"
    assert check(edited="pe", pe="smp", slots="2")["script"] == "#$ -pe smp 2\n"


def test_a_scripts_start_time_wins_and_a_template_says_that_it_drops_the_fields(played, alice):
    form = {"script": "#$ -a 209001011200\ntrue", "start_after": 2**32}
    alice.post("/submit", form)
    assert spec_of(1).start_after == alice.post("/submit/check", form).json()["scripted_start"] < 2**32
    saved = alice.post("/submit/save", form | {"script": "true", "template_name": "t"}, follow=True)
    assert 'does not keep "Not before"' in words(saved)
    assert templates.get_template(ALICE, "t").start_after is None


def test_pages_show_the_command_as_it_ran_each_condition_and_why_a_run_ended(played, alice):
    failed, array = ended(played, {"exit_status": 3}), played.submit(tasks="1-2", hold=True)
    waits = {"after_success": [array], "after_failure": [failed], "after_tasks": [array]}
    page = words(alice.get(f"/jobs/{played.submit(command='echo', args=['$A > b'], tasks='1-2', **waits)}"))
    assert "echo $A > b" in page
    assert "If these succeed 2 If these fail 1 Task by task after 2" in page
    assert "Exited with status 3" in words(alice.get("/history"))
    scheduler = words(signed_in(ROOT).get("/scheduler"))
    assert scheduler.index("What waits, and why") < scheduler.index("Latest cycles")
