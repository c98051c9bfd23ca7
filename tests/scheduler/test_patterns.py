import pytest

from gridweb.language.errors import Invalid
from gridweb.language.patterns import compile_expression, matches
from gridweb.scheduler.selection import select_instances
from support.scheduling import cluster_of, queue

NAMES = ("debian12", "rocky8", "rocky9", "a.b")


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("rocky8", "rocky8"),
        ("ROCKY8", ""),
        ("*9", "rocky9"),
        ("rocky?", "rocky8 rocky9"),
        ("rocky*&!*8", "rocky9"),
        ("(suse*|rocky[78])", "rocky8"),
        ("rocky[^8]", "rocky9"),
        ("rocky[!8]", "rocky9"),
        ("!(debian*|rocky*)", "a.b"),
        ("!!a.b", "a.b"),
        ("a.b|rocky*&*9", "rocky9 a.b"),
        ("rocky[8", ""),
        ("rocky[9-0]", ""),
        ("rocky.", ""),
    ],
)
def test_expressions_choose_names(expression, expected):
    assert list(filter(compile_expression(expression), NAMES)) == expected.split()


def test_case_is_ignored_on_request():
    assert all(map(compile_expression("ROCKY8|Deb*", ignore_case=True), ("rocky8", "DEBIAN")))


@pytest.mark.parametrize(
    "expression", ["", "(a", "a)", "a|", "&a", "a!b", "()", "(" * 33 + "a" + ")" * 33, "a" * 20000]
)
def test_a_malformed_or_oversized_expression_is_refused(expression):
    with pytest.raises(Invalid, match="expression"):
        compile_expression(expression)


def test_long_chains_neither_recurse_nor_backtrack():
    assert not compile_expression("*a" * 200 + "b")("a" * 2000)
    assert compile_expression("!" * 5000 + "a")("a")
    assert compile_expression("b|" * 5000 + "a")("a")


def test_operators_are_ordinary_characters_in_a_glob():
    assert matches("run(1)|*", "run(1)|x")
    assert not matches("a|b", "a")


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("long.q", "long.q@node2 long.q@node3"),
        ("all.q@NODE1.example.org", "all.q@node1"),
        ("all.q@node*.example.org&!node2", "all.q@node1 all.q@node3"),
        ("lo*@*3", "long.q@node3"),
        ("all.q@@late", "all.q@node2 all.q@node3"),
        ("!all.q@@*", "long.q@node2 long.q@node3"),
        ("@node3", "all.q@node3 long.q@node3"),
        ("@@late", "all.q@node2 all.q@node3 long.q@node2 long.q@node3"),
        ("ALL.Q", ""),
        ("all.q@", ""),
        ("all.q@*late", ""),
        ("", ""),
    ],
)
def test_queue_patterns_choose_instances(pattern, expected):
    late = ["node2", "node3"]
    cluster = cluster_of(queue() + queue("long.q", late), host_groups={"@late": frozenset(late)})
    assert [instance.name for instance in select_instances(cluster, pattern)] == expected.split()
