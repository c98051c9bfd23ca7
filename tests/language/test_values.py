import math

import pytest

from gridweb.language.errors import Invalid
from gridweb.language.paths import path_for_host
from gridweb.language.values import parse_number, parse_time


@pytest.mark.parametrize(
    ("text", "value"), [("1g", 10**9), ("1G", 2**30), ("1.5K", 1536), ("12", 12), ("1e3", 1000), ("INFINITY", math.inf)]
)
def test_numbers_count_small_units_in_thousands(text, value):
    assert parse_number(text) == value


@pytest.mark.parametrize(("text", "seconds"), [("90", 90), ("1:30:00", 5400), ("::5", 5), ("0:90:0", 5400)])
def test_times(text, seconds):
    assert parse_time(text) == seconds


@pytest.mark.parametrize("text", ["", "soon", "nan", "1_000", "1:30", "-5", "1h"])
def test_what_is_no_time_is_refused(text):
    with pytest.raises(Invalid):
        parse_time(text)


@pytest.mark.parametrize(
    ("text", "path"),
    [
        ("out", "out"),
        (":a:b", "a:b"),
        ("/logs/12:00", "/logs/12:00"),
        ("any,Node1.example.org:own", "own"),
        ("node2:x", None),
    ],
)
def test_a_path_may_be_given_for_one_host(text, path):
    assert path_for_host(text, "node1") == path
