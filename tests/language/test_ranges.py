import random
from unittest import mock

import pytest

from gridweb.language import ranges
from gridweb.language.errors import Invalid
from gridweb.language.ranges import TaskSet, parse_ranges


def tasks(text):
    return TaskSet.covering(parse_ranges(text))


@pytest.mark.parametrize(
    ("text", "members", "shown"),
    [
        ("5", [5], "5"),
        ("2-11:4", [2, 6, 10], "2-10:4"),
        ("5-2", [2, 3, 4, 5], "2-5:1"),
        ("3,7,20-22", [3, 7, 20, 21, 22], "3,7,20-22:1"),
        ("1-4,3-6", [1, 2, 3, 4, 5, 6], "1-6:1"),
        ("10-12:2", [10, 12], "10,12"),
    ],
)
def test_ranges_are_read_and_shown(text, members, shown):
    assert (list(tasks(text)), str(tasks(text))) == (members, shown)


@pytest.mark.parametrize(
    "text", ["", "0-3", "1-", "a", "1-5:0", "1,,2", "1-99999999999", "2147483648", "1-2000000:2,2"]
)
def test_bad_ranges_are_refused(text):
    with pytest.raises(Invalid):
        tasks(text)


def test_a_huge_array_stays_a_few_numbers():
    huge = tasks("1-2000000000")
    left = huge - huge.within(parse_ranges("5-1000000000"))
    assert (len(left), str(left), left.first(6)[-2:]) == (
        1000000004,
        "1-4:1,1000000001-2000000000:1",
        [10**9 + 1, 10**9 + 2],
    )


@pytest.mark.parametrize("seed", range(200))
def test_task_sets_agree_with_plain_sets(seed):
    chance = random.Random(seed)

    def some_ranges():
        starts = [chance.randint(1, 60) for _ in range(chance.randint(1, 3))]
        return [range(start, start + chance.randint(1, 60), chance.randint(1, 6)) for start in starts]

    asked, one, other = some_ranges(), some_ranges(), some_ranges()
    everything = TaskSet.covering(asked)
    a, b = everything.within(one), everything.within(other)
    plain_a, plain_b = (set().union(*asked) & set().union(*named) for named in (one, other))
    for ours, plain in (a, plain_a), (a | b, plain_a | plain_b), (a & b, plain_a & plain_b), (a - b, plain_a - plain_b):
        assert list(ours) == sorted(plain)
        assert ours.edges == everything.of(plain).edges
        assert (len(ours), ours.first(3)) == (len(plain), sorted(plain)[:3])
        assert [task for task in range(130) if task in ours] == sorted(plain)
        assert not ours or list(tasks(str(ours))) == sorted(plain)


def test_one_task_joins_or_leaves_thousands_of_ranges_in_a_few_steps():
    everything = tasks("1-10000")
    odd, one = everything.within(parse_ranges("1-10000:2")), everything.of([5001])
    with mock.patch.object(ranges, "bisect_right", wraps=ranges.bisect_right) as steps:
        sizes = [len(each) for each in (odd - one, odd | one, one | odd, one & odd, odd & one, one - odd)]
    assert (sizes, steps.call_count) == ([4999, 5000, 5000, 1, 1, 0], 2 * len(sizes))
