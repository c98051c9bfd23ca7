import pytest

from gridweb import wake
from gridweb.dispatch.runner import rest_after


@pytest.mark.parametrize(
    ("cost", "askers", "submissions", "rest"),
    [(0, 0, 0, 0), (0, 1, 1, 0), (0.002, 1, 0, 0.006), (9, 1, 0, 0.05), (0, 900, 0, 0.05), (0, 900, 900, 0.1)],
)
def test_a_lone_request_causes_no_rest_and_only_submissions_the_longest(cost, askers, submissions, rest):
    assert rest_after(cost, askers, submissions) == pytest.approx(rest)


def test_the_end_of_a_job_does_not_count_as_a_submission(played):
    before = wake.mark()
    job = played.submit()
    assert wake.missed(before, [wake.SUBMITTED])
    before = wake.mark()
    played.settle()
    played.end(job)
    assert (wake.missed(before, [wake.CYCLE]), wake.missed(before, [wake.SUBMITTED])) == (True, False)
