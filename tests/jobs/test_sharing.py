import json
import time

import pytest

from gridweb.cluster.current import current
from gridweb.cluster.kinds.people import ACCESS_LIST, USER
from gridweb.cluster.kinds.queues import CALENDAR, QUEUE
from gridweb.cluster.kinds.settings import SCHEDULER
from gridweb.cluster.kinds.sharing import QUOTA_SET, SHARE_TREE
from gridweb.dispatch import share_usage, suspensions
from gridweb.language.errors import Invalid
from gridweb.services import configuration, control, sharing
from gridweb.services.reasons import why_waiting
from support.browsing import signed_in
from support.cluster import ALICE, BOB, ROOT, targets
from support.commands import command

HOUR = 3600


def set_scheduler(**values):
    configuration.update(ROOT, SCHEDULER, "scheduler", values)


def states():
    return command("qstat -u *").rows(0, 4)


@pytest.fixture
def with_quotas(played):
    rules = ["name boss users bob to slots=3", "users {*} hosts {@allhosts} to slots=$num_proc*0.25,h_rt=1:00:00"]
    configuration.create(ROOT, QUOTA_SET, {"cap": {"enabled": True, "limit": rules}, "off": {}})
    played.submit(tasks="1-3")
    played.submit(BOB)
    played.settle()
    return played


@pytest.mark.parametrize(
    ("options", "limits"),
    [
        ("", ["slots=1/1", "slots=1/1", "h_rt=1:00:00"]),
        ("-u * -l s", ["slots=1/3", "slots=1/1", "slots=1/1"]),
        ("-u b* -l slots", ["slots=1/3"]),
        ("-h NODE2.example.org -l slots", ["slots=1/1"]),
        ("-h @all* -P any -pe any -q all.q -l slots", ["slots=1/1", "slots=1/1"]),
        ("-h elsewhere", []),
    ],
)
def test_qquota_lists_the_quotas_asked_for(with_quotas, options, limits):
    assert [line.split()[1] for line in command(f"qquota {options}").out.splitlines()[2:]] == limits


def test_qquota_writes_text_xml_and_json(with_quotas):
    assert command("qquota").out.splitlines()[2] == "cap/2              slots=1/1            users alice hosts node1"
    assert "<users>bob</users>\n   <limit resource='slots' limit='3' value='1'/>" in command("qquota -u bob -xml").out
    assert json.loads(command("qquota -json").out)[0]["filters"] == {"users": "alice", "hosts": "node1"}
    assert [command(f"qquota {options}").status for options in ("-l nothing", "-u (", "-xml -json")] == [1, 1, 1]


def test_the_page_shows_how_near_a_user_is_to_their_own_limits(with_quotas):
    client = signed_in(ALICE)
    own, bobs = (client.get(path).text for path in ("/sharing", "/sharing?user=bob"))
    assert "1 of 1" in own and "Reached" in own and "cap/boss" not in own
    assert "1 of 3" in bobs and "cap/2" not in bobs
    assert "held back by a quota" in client.get("/jobs/1").text


def test_quota_use_is_back_at_zero_when_the_jobs_have_gone(with_quotas):
    control.delete(ROOT, targets(1, 2))
    with_quotas.settle()
    assert not command("qquota -u * -l slots").out


def test_a_superior_queue_suspends_and_resumes_without_undoing_a_users_suspension(played):
    configuration.create(ROOT, QUEUE, {"high.q": {"hostlist": "node1", "subordinate_list": "all.q"}})
    low, own = (played.submit(queues=["all.q@node1"]) for _ in range(2))
    played.settle()
    command(f"qmod -sj {own}")
    high = played.submit(queues=["high.q"])
    played.settle()
    assert states() == [f"{low} S", f"{own} s", f"{high} r"]
    assert command("qselect -qs S").out == "all.q@node1"
    played.end(high)
    played.settle()
    assert states() == [f"{low} r", f"{own} s"]


def test_a_calendar_suspends_jobs_until_it_is_taken_off(played):
    job = played.submit()
    played.settle()
    configuration.create(ROOT, CALENDAR, {"pause": {"week": "suspended"}})
    configuration.update(ROOT, QUEUE, "all.q", {"calendar": "pause"})
    waiting = played.submit()
    played.settle()
    assert states() == [f"{job} S", f"{waiting} qw"]
    assert 'suspended by the calendar "pause"' in why_waiting(played.job(waiting)).summary
    assert "Suspended by a calendar (C)" in signed_in(ALICE).get("/queues").text
    configuration.update(ROOT, QUEUE, "all.q", {"calendar": None})
    suspensions.step()
    played.settle()
    assert states() == [f"{job} r", f"{waiting} r"]


def test_a_new_cluster_reserves_and_says_so(played):
    played.submit(resources={"h_rt": 600})
    played.settle()
    assert not command("qsub -b y -R y -pe mpi 8 true").status
    behind = played.submit(BOB)
    played.settle()
    assert "reserved for job 2 from" in why_waiting(played.job(behind)).summary
    assert [(each.job, each.slots) for each in sharing.reservations()] == [(2, 8)]
    assert "8 slots" in signed_in(BOB).get("/sharing").text
    control.delete(ROOT, targets(2, behind))
    played.settle()
    assert not sharing.reservations()


@pytest.fixture
def with_usage(played):
    set_scheduler(weight_tickets_share=1000, halftime=1)
    configuration.update(ROOT, SHARE_TREE, "share-tree", {"nodes": "/=1,/default=10"})
    job = played.submit()
    played.settle()
    played.end(job, exit_status=0, usage={"cpu": 100.0, "mem": 8.0})
    return played


def alices_usage(later=0):
    return share_usage.weighted(current().settings, time.time() + later).get(("alice", None), 0)


def test_usage_is_debited_once_and_fades(with_usage):
    for _ in range(3):
        assert alices_usage() == pytest.approx(100, rel=0.01)
        share_usage.debit(current().settings)
    assert alices_usage(later=2 * HOUR) == pytest.approx(25, rel=0.01)
    set_scheduler(usage_weight_list="cpu=0.5,mem=2", halflife_decay_list="cpu=-1:mem=0")
    assert alices_usage(later=9 * HOUR) == pytest.approx(16, rel=0.01)


def test_who_has_used_less_goes_first_until_a_manager_clears_the_usage(with_usage):
    alices, bobs = with_usage.submit(), with_usage.submit(BOB)
    assert command("qstat -u *").rows(0) == [str(bobs), str(alices)]
    assert [(node.name, node.target, node.actual) for node in sharing.share_tree()[2:]] == [
        ("alice", 0.5, 1),
        ("bob", 0.5, 0),
    ]
    assert "100% actual" in signed_in(BOB).get("/sharing").text
    assert [command("qconf -clearusage", caller=caller).status for caller in (ALICE, ROOT)] == [1, 0]
    assert command("qstat -u *").rows(0) == [str(alices), str(bobs)]


def test_qstat_and_the_jobs_page_show_tickets_in_the_order_of_dispatch(played):
    set_scheduler(weight_tickets_functional=12000)
    configuration.create(ROOT, USER, {"alice": {"fshare": 1}, "bob": {"fshare": 1}})
    for caller in ALICE, ALICE, BOB:
        played.submit(caller)
    assert command("qstat -u * -ext").rows(0, 11) == ["1 1500", "3 1500", "2 750"]
    assert "functional 750" in signed_in(ALICE).get("/jobs/2").text


def test_deadlines_and_override_tickets_are_not_for_everyone(played):
    assert "not a deadline initiation user" in command("qsub -b y -dl 203001010000 true").err
    assert "operator" in command("qsub -b y -ot 5 true").err
    job = played.submit()
    assert [command(f"qalter {option} {job}").status for option in ("-ot 5", "-dl 203001010000", "-js 5")] == [1, 1, 0]
    configuration.update(ROOT, ACCESS_LIST, "deadlineusers", {"entries": "alice"})
    assert command(f"qalter -dl 203001010000 {job}").out == f"modified deadline time of job {job}"
    assert command(f"qalter -ot 5 {job}", caller=ROOT).out == f"root@master sets override tickets of job {job} to 5"
    assert "01/01/2030 00:00:00" in command("qstat -urg").out
    assert [command(f"qstat -j {job}").values()[key] for key in ("jobshare", "oticket")] == ["5", "5"]


@pytest.mark.parametrize(
    "values", [{"usage_weight_list": "gpu=1"}, {"halflife_decay_list": "cpu=soon"}, {"params": "RESERVE_AFTER=never"}]
)
def test_a_policy_setting_that_means_nothing_is_refused(played, values):
    with pytest.raises(Invalid):
        set_scheduler(**values)
