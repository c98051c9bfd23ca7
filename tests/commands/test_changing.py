"""qdel, qhold, qrls, qmod, qalter and qresub."""

from gridweb.services import jobs
from support.cluster import ALICE, BOB, ROOT
from support.commands import command


def states():
    return command("qstat -u *").rows(0, 4)


def test_qdel_speaks_of_running_and_waiting_tasks_apart(played):
    played.submit(tasks="1-9", max_running=1)
    played.settle()
    assert command("qdel 1.9 1 -t 5-7").out.splitlines() == [
        "alice has deleted job-array task 1.9",
        "alice has deleted job-array tasks 5-7:1 of job 1",
    ]
    assert command("qdel 1").out == "alice has registered the job-array task 1.1 for deletion\nalice has deleted job 1"
    assert command("qdel 1")[:3] == ("job 1 is already in deletion", "", 0)
    assert command("qdel -f 1", caller=ROOT).out == "root forced the deletion of job-array task 1.1"


def test_qdel_does_what_it_can_and_fails_if_anything_was_refused(played):
    played.submit(), played.submit(BOB)
    answer = command("qdel 1,2,3")
    assert (answer.status, states()) == (1, ["2 qw"])
    assert "necessary privileges" in answer.out and 'job "3" does not exist' in answer.out


def test_a_name_reaches_other_users_jobs_only_for_operators_and_never_in_qdel(played):
    played.submit(name="mine")
    assert [command(line, caller=ROOT).status for line in ("qdel mine", "qdel -u bob 1", "qhold mine")] == [1, 1, 0]
    assert command("qrls mine", caller=BOB).status == 3
    assert command("qdel -u alice", caller=ROOT).out == "root has deleted job 1"


def test_holds_tell_only_what_changed_and_need_their_role(played):
    played.submit(tasks="1-3")
    assert command("qhold 1.2").out == "modified hold of job-array task 1.2"
    assert command("qrls 1").out == "modified hold of job-array task 1.2"
    assert command("qrls 1")[:3] == ("", "", 0)
    assert command("qhold -h o 1")[:3] == ('denied: "alice" must be operator to set operator hold', "", 10)


def test_many_tasks_are_told_as_a_range(played):
    played.submit(tasks="1-70000")
    assert command("qhold 1").out == "modified hold of job-array task 1.1-70000:1"


def test_qmod_tells_jobs_from_queues(played):
    played.submit(name="first", queues=["all.q@node1"], rerun=True)
    played.settle()
    assert command("qmod -s first").out == "alice - suspended job 1"
    assert command("qmod -us 1").out == "alice - unsuspended job 1"
    assert command("qmod -s all.q@node2", caller=ROOT).out == 'root@master changed state of "all.q@node2" (suspended)'
    assert command("qmod -rq all.q@node1").out == "Pushed rescheduling of job 1 on host node1"


def test_qmod_has_long_options(played):
    played.submit()
    played.settle()
    assert command("qmod --suspendjob 1").out == "alice - suspended job 1"
    assert command("qmod --force --reschedule 1").out.startswith("Forced rescheduling of job 1")


def test_qmod_exits_with_0_only_if_all_is_as_asked(played):
    played.submit(), played.submit(hold=True)
    played.settle()
    lines = "-rj 1", "-sj 2", "-sj 9", "-d all.q", "-usj 1", "-cj 1", "-f -rj 1"
    assert [command(f"qmod {line}").status for line in lines] == [1, 1, 1, 1, 0, 0, 0]


def test_qalter_replaces_lists_and_edits_the_context(played):
    played.submit(resources={"h_rt": 1, "h_vmem": "1G"}, context={"a": "1", "b": "2"})
    answer = command("qalter -l h_rt=2 -dc a 1 -ac c=3 -- new")
    assert answer.out.splitlines() == [
        f"modified {what} of job 1" for what in ("hard resource list", "script arguments", "context")
    ]
    spec = jobs.get_job(ALICE, 1).spec
    assert (spec.resources, spec.context, spec.args) == ({"h_rt": "2"}, {"b": "2", "c": "3"}, ["new"])


def test_a_refused_qalter_changes_nothing(played):
    played.submit()
    assert command("qalter -h u -l nothing=1 1")[:3] == ('unknown resource "nothing"', "", 1)
    assert command("qalter -hold_jid 1 1").status == command("qalter -w e -l slots=9 1").status == 1
    assert command("qalter -w v -l slots=2 1").out == "verification: found suitable queue(s)"
    assert command("qstat").rows(4, 7) == ["qw 1"]


def test_qalter_sets_and_releases_holds_and_dependencies(played):
    played.submit(), played.submit()
    assert command("qalter -hold_jid 1,9 2").out.splitlines()[1:] == ["   blocking jobs: 1", "   exited jobs:   9"]
    command("qalter -h u 1")
    assert states() == ["1 hqw", "2 hqw"]
    command("qalter -h U -hold_jid NONE 1,2")
    assert states() == ["1 qw", "2 qw"]


def test_qresub_reruns_the_failed_tasks_with_more_memory(played):
    played.submit(tasks="1-4", resources={"h_rt": 60, "h_vmem": "1G"})
    played.settle()
    for task in 1, 2, 3, 4:
        played.end(1, task, exit_status=int(task != 2))
    assert command("qresub -failed -h u -l h_vmem=2G 1").status == 0
    assert command("qstat").rows(0, 4, 8) == ["2 hqw 1,3,4"]
    assert jobs.get_job(ALICE, 2).spec.resources == {"h_rt": 60, "h_vmem": "2G"}


def test_qresub_copies_only_ones_own_jobs_and_only_once(played):
    played.submit()
    assert command("qresub 1", caller=BOB).status == command("qresub 9").status == 4
    assert [command("qresub -terse 1", key="same").out for _ in range(2)] == ["2", "2"]
