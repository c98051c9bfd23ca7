"""The fault test is worth no more than its judge."""

import pytest

from faults.judge import LOST, Attempt, Job, Judge, Line

FIRST = Job("a", "plain", id=1)
JOBS = [FIRST, Job("b", "dependent", after=FIRST, id=2)]
LINES = ["a 1 1 start node1 50", "a 1 1 end 3", "b 2 1 start node2 60", "b 2 1 end 0"]
ATTEMPTS = [
    Attempt(1, 1, 1, "node1", "failed", "exited with status 3", 0, 3, False),
    Attempt(2, 1, 1, "node2", "succeeded", "exited with status 0", 0, 0, False),
]
ORPHANED = ["a 1 1 start node1 1", *LINES[1:]]
LOST_FIRST = [ATTEMPTS[0]._replace(failed=LOST, exit_status=None), ATTEMPTS[1]]


def problems(lines=LINES, attempts=ATTEMPTS, accounted=((1, 1), (2, 1)), killed=()):
    return "\n".join(Judge(JOBS, list(map(Line.parse, lines)), attempts, accounted, killed).problems())


def test_what_went_well_or_was_lost_with_its_killed_shepherd_passes():
    assert problems() == ""
    assert problems(attempts=LOST_FIRST, killed=[("node1", 50)]) == ""
    assert problems(LINES[2:], LOST_FIRST, killed=[("node1", 51)]) == ""
    assert problems(ORPHANED, LOST_FIRST, killed=[("node1", 51)]) == ""


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        ({"attempts": ATTEMPTS[:1]}, "has no finished run"),
        ({"lines": LINES[:2]}, "never came to its end"),
        ({"lines": [LINES[0], *LINES]}, "started 2 times"),
        ({"lines": [*LINES, "b 3 1 start node1 50"]}, "never acknowledged"),
        ({"lines": [*LINES, "b 2 1 overlap"]}, "two copies"),
        ({"lines": LINES[2:] + LINES[:2]}, "started before job 1"),
        ({"attempts": [ATTEMPTS[0]._replace(exit_status=4), ATTEMPTS[1]]}, "is recorded on node1"),
        ({"attempts": [*ATTEMPTS, ATTEMPTS[1]._replace(attempt=2)]}, "was tried again"),
        ({"attempts": LOST_FIRST, "killed": [("node1", 51)]}, "its shepherd was not killed"),
        ({"lines": LINES[2:], "attempts": LOST_FIRST, "killed": [("node2", 51)]}, "with no shepherd killed"),
        ({"lines": ORPHANED, "attempts": LOST_FIRST, "killed": [("node2", 51)]}, "with no shepherd killed"),
        ({"accounted": [(1, 1), (1, 1), (2, 1)]}, "2 accounting records for 1"),
    ],
)
def test_each_wrong_is_named(wrong, said):
    assert said in problems(**wrong)
