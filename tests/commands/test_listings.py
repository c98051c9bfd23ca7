"""qstat, qselect and qhost."""

import json
from xml.etree import ElementTree

import pytest

from gridweb.language.spec import JobSpec, Parallel
from gridweb.services import submission
from support.cluster import ALICE, BOB, ROOT
from support.commands import command
from support.statements import statements

HOSTILE = "<a>&\"'\x01\udcff\r\njob_number: 9"


@pytest.fixture
def busy(played):
    played.submit(name="wide", parallel=Parallel("mpi", 6), master_queues=["all.q@node2"])
    played.settle()
    played.submit(name="low", priority=-10, resources={"slots": 4}, queues=["all.q@node1"])
    played.submit(name="held", hold=True, tasks="1-3", resources={"h_rt": "0:1:0"})
    played.submit(name="a<b&c", resources={"slots": 4}, args=[HOSTILE], env={"SECRET": HOSTILE}, stdout="<&>")
    played.submit(name="after", after=[1])
    played.submit(BOB, name="later", start_after=2**33)
    return played


def test_running_jobs_come_first_then_the_waiting_by_priority(busy):
    assert command("qstat").rows(2, 4) == ["wide r", "a<b&c qw", "low qw", "held hqw", "after hqw"]


@pytest.mark.parametrize(
    ("options", "ids"),
    [
        ("-s r", "1"),
        ("-s hu", "3"),
        ("-s hj", "5"),
        ("-s ha", "6"),
        ("-s h", "356"),
        ("-s hd", ""),
        ("-q *@node2", "14356"),
    ],
)
def test_options_choose_jobs(busy, options, ids):
    assert command(f"qstat -u * {options}").rows(0) == list(ids)


def test_finished_jobs_are_shown_on_request(busy):
    command("qdel 3")
    assert command("qstat -s z").rows(0, 4, 8) == command("qstat -s f").rows(0, 4, 8) == ["3 z 1-3:1"]


def test_groups_are_opened_task_by_task_and_slot_by_slot(busy):
    assert command("qstat -g d -s hu").rows(8) == ["1", "2", "3"]
    listing = command("qstat -g t -s r").out
    assert (listing.count("MASTER"), listing.count("SLAVE")) == (1, 5)
    assert sum(map(int, command("qstat -f -s r").rows(7))) == 6


def test_the_command_line_wins_over_the_defaults(busy):
    files = {"~/.sge_qstat": "-u * -s r\r\n", ".sge_qstat": "# mine\n-s ha"}
    assert command("qstat", files=files).rows(0) == ["6"]
    assert command("qstat -u $user", files=files).out == ""


def test_a_queue_is_summed_up_and_explained(busy):
    command("qmod -d all.q@node1", caller=ROOT)
    (summary,) = json.loads(command("qstat -g c -json").out)
    assert (summary["used"], summary["total"], summary["manual_intervention"]) == (6, 8, 4)
    assert command("qselect -qs d").out == "all.q@node1"
    assert command("qselect -qs E")[:3] == ("", "", 1)
    assert "\thl:mem_total=16.000G" in command("qstat -F mt").out.splitlines()


def test_a_job_says_why_it_waits_or_went_where_it_did(busy):
    assert command("qstat -j low").values()["scheduling info"].startswith("It waits for room")
    assert command("qstat -j w*").values()["scheduling info"].startswith("It went to all.q@node2")
    assert command("qstat -j 9")[:3] == ("", "Following jobs do not exist: \n9", 1)


def test_a_users_text_cannot_pass_for_a_line(busy):
    assert command("qstat -j 4").values()["job_number"] == "4"


@pytest.mark.parametrize("form", ["-j 4", "-j 4 -xml", "-j 4 -json", "-r -json"])
def test_variables_are_private(busy, form):
    assert "SECRET" not in command(f"qstat -u * {form}", caller=BOB).out


FORMS = [
    "qstat",
    "qstat -r -ext -urg -pri -g dt",
    "qstat -F -explain aAE -r",
    "qstat -g c -ext",
    "qstat -j *",
    "qstat -j",
]


@pytest.mark.parametrize("form", [*FORMS, "qhost -q -j -F"])
def test_every_form_comes_as_text_xml_and_json(busy, form):
    assert command(form)[1:3] == ("", 0)
    assert len(ElementTree.fromstring(command(f"{form} -xml").out.encode()))
    assert json.loads(command(f"{form} -json").out)


def test_xml_gives_names_back_and_knows_unknown_jobs(busy):
    assert "a<b&c" in [name.text for name in ElementTree.fromstring(command("qstat -xml").out).iter("JB_name")]
    answer = command("qstat -xml -j", "<x>")
    assert (answer.status, ElementTree.fromstring(answer.out).findtext("ST_name")) == (0, "<x>")


def test_qhost_chooses_hosts(busy):
    assert [line.split()[0] for line in command("qhost -q -h NODE2.example.org").out.splitlines()[2:]] == [
        "global",
        "node2",
        "all.q",
    ]
    assert command("qhost -l mem_total=17G").out == ""
    assert command("qhost -h nowhere").status == 1


@pytest.mark.parametrize("form", ["qstat", "qstat -f -r -xml", "qstat -j"])
def test_queries_do_not_grow_with_the_listing(played, form):
    counts = []
    for jobs in 2, 200:
        submission.submit(ALICE, [JobSpec(command="true")] * jobs)
        command(form)
        with statements() as queries:
            command(form)
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_resources_are_written_as_grid_engine_does(played):
    command("qconf -mattr queue h_rt 100:0:0 all.q", caller=ROOT)
    assert "\tqf:h_rt=100:00:00" in command("qstat -F h_rt").out.splitlines()
    assert "    Host Resource(s):      hl:num_proc=4.000000" in command("qhost -F num_proc").out.splitlines()


def test_another_load_value_can_stand_for_load_avg(played):
    heading, _, first, *_ = command("qstat -f", env={"SGE_LOAD_AVG": "num_proc"}).out.splitlines()
    assert (heading.split()[3], first.split()[3]) == ("num_proc", "4.00")


def test_choosing_queues_by_state_leaves_the_waiting_jobs_listed(played):
    played.submit(hold=True)
    assert command("qstat -qs d").rows(0) == ["1"]


def test_qconf_finds_objects_by_patterns_of_names_and_values(played):
    assert command("qconf -sobjl exechost hostname node*").out.split() == ["node1", "node2"]
    assert command("qconf -sobjl queue p*list mpi").out == "all.q"
