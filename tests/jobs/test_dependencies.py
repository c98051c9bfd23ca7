import pytest
from msgspec.structs import replace

from gridweb.language.errors import Invalid
from gridweb.language.spec import JobSpec
from gridweb.services import alteration, control, submission
from gridweb.services.reasons import why_waiting
from support.cluster import ALICE, BOB, targets
from support.statements import statements


def test_a_successor_is_ready_in_the_transaction_that_ends_its_last_predecessor(played):
    one, two, foreign = played.submit(name="step_a"), played.submit(name="step_b"), played.submit(BOB, name="step_c")
    job = played.submit(after=["step_*", "nobody", 99])
    played.settle()
    assert why_waiting(played.job(job)).summary == "It waits for job 1 to end, job 2 to end."
    played.end(one, exit_status=1)
    assert played.job(job).state == "held"
    played.end(two)
    assert (played.job(job).state, played.job(foreign).state) == ("waiting", "running")


@pytest.mark.parametrize("already", [False, True])
@pytest.mark.parametrize(("status", "states"), [(0, ["waiting", "deleted"]), (1, ["deleted", "waiting"])])
def test_success_and_failure_each_release_their_own(played, status, states, already):
    first = played.submit()
    played.settle()
    if already:
        played.end(first, exit_status=status)
    followers = played.submit(after_success=[first]), played.submit(after_failure=[first])
    played.end(first, exit_status=status)
    assert [played.job(job).state for job in followers] == states


def test_a_long_chain_that_can_never_run_is_deleted_whole(played):
    first = played.submit(hold=True)
    chain = submission.submit(ALICE, [JobSpec(command="true", after_success=[job]) for job in range(1, 1500)])
    control.delete(ALICE, targets(first))
    assert played.job(chain[-1].id).state == "deleted"


def test_jobs_in_one_request_can_wait_for_each_other_by_name(played):
    submission.submit(ALICE, [JobSpec(command="true", name="first"), JobSpec(command="true", after=["first"])])
    assert played.job(2).state == "held"


def test_a_task_waits_for_the_tasks_that_overlap_it(played):
    first = played.submit(tasks="1-6")
    second = played.submit(tasks="1-6:2", after_tasks=[first])
    played.settle()
    for task in 1, 3, 4:
        played.end(first, task)
    assert list(played.job(second).progress.eligible) == [3]


def test_a_job_cannot_be_made_to_wait_for_itself(played):
    first = played.submit(hold=True)
    third = played.submit(after=[played.submit(after=[first])])
    with pytest.raises(Invalid, match="itself"):
        alteration.alter(ALICE, targets(first), lambda spec: replace(spec, after=[third]))


def test_a_request_whose_dependencies_multiply_is_refused(played):
    with pytest.raises(Invalid, match="200000 times"):
        submission.submit(ALICE, [JobSpec(command="true", name="chain", after=["chain"])] * 700)


def submit_chain(first, length):
    """Of held jobs, so that none starts."""
    ids = range(first, first + length)
    submission.submit(ALICE, [JobSpec(script="true", hold=True, after_success=[job - 1][: job - first]) for job in ids])
    return ids


def reads_of_dependencies(action, *arguments):
    with statements() as run:
        action(*arguments)
    return sum("FROM jobs_dependency" in statement for statement in run)


def test_a_long_chain_is_submitted_extended_and_deleted_in_as_few_reads_as_a_short_one(played):
    def reads(length):
        first = played.submit(hold=True) + 1
        last = first + length - 1
        return (
            reads_of_dependencies(submit_chain, first, length),
            reads_of_dependencies(alteration.alter, ALICE, targets(first), lambda s: replace(s, after=[first - 1])),
            reads_of_dependencies(alteration.alter, ALICE, targets(last), lambda s: replace(s, after=[last - 1])),
            reads_of_dependencies(control.delete, ALICE, targets("*")),
        )

    assert reads(3) == reads(60)


def test_a_fan_is_released_in_as_few_reads_however_wide(played):
    def reads(width):
        hub = played.submit(hold=True)
        fan = submission.submit(ALICE, [JobSpec(script="true", after=[hub])] * width)
        count = reads_of_dependencies(control.delete, ALICE, targets(hub))
        assert {played.job(job.id).state for job in fan} == {"waiting"}
        return count

    assert reads(2) == reads(60)


def test_a_failure_runs_down_a_chain_with_one_read_of_dependencies_for_each_link(played):
    chain = submit_chain(1, 60)
    assert reads_of_dependencies(control.delete, ALICE, targets(1)) <= len(chain) + 2
    assert {played.job(job).state for job in chain} == {"deleted"}
